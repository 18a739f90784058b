import { causeOf, messageOf, RollpoolError, textProperty } from "../core/errors.js";
import { UsageError } from "./usage-error.js";

/** The library names its options; someone at a shell typed flags. */
const AS_TYPED: [RegExp, string][] = [
  [/^The options of [\w.]+: (?=.*\blimits\b)/, "--limits: "],
  [/^The options of [\w.]+: (?=.*\bmodels\b)|^(?=models\.)/, "--models: "],
  [/\bneeds a queue\b/, "needs --queue"],
  [/\bset openToAll\b/, "add --open-to-all"],
  [/^allowModels\b|(?<=The key of )allowModels\b/, "--allow-model"],
  [/^cache(?= cannot)/, "--cache"],
  [/^client\.headers\b/, "--header"],
  [/^The key of client\b/, "The key"],
  [/^samplingArgs\b/, "-S/--sampling-args"],
  [/^The arguments of /, "-a/--env-args of "],
  [/\bUse the model option\b/, "Use -m"],
  [/\bGive it in models\b/, "Give it in --models"],
  [/\bName a model and its server\b/, "Name a model with -m, and its server with -b"],
  [/\bResume it, or choose another directory\b/, "Add -R to resume it, or choose another --run-dir"],
  [/^The model "baseline" at .* was not found: .*/s, "$& For the scripted policy, leave out -b."],
  [/\bThe columns option can rename them\b/, '$&, as in "columns": {"question": "Problem"}'],
  [/ is not a manifest: expected object, received array\./, `$& If it is a dataset, use qa -a '{"dataset": "FILE"}'.`],
  [/(?<![\w."])rolloutsPerExample\b/g, "-r"],
  [/(?<![\w."])maxConcurrent\b/g, "-c"],
  [/(?<![\w."])(min|initial|max)Inflight\b/g, "--$1-inflight"],
  [/(?<![\w."])apiKeyVar\b/g, "-k"],
  [/(?<![\w."])baseUrl\b/g, "-b"],
  [/(?<![\w."])returnTokens\b/g, "--return-tokens"],
  [/(?<![\w."])startupTimeoutMs\b/g, "--startup-timeout"],
  [/(?<![\w."])stallTimeoutMs\b/g, "--stall-timeout"],
];

export function withFlagNames(message: string): string {
  // The rest of this one names the environment's own arguments.
  const rules = message.startsWith("The arguments of ") ? AS_TYPED.filter(([from]) => !from.global) : AS_TYPED;
  return rules.reduce((text, [from, to]) => text.replace(from, to), message);
}

const THROWN_BY_ENVIRONMENT = new Set(["ENV_LOAD_FAILED", "DATASET_FAILED"]);
const OWN_CODE = new URL("../../", import.meta.url).pathname;

/** One message for a failure. Where the environment's code threw, it ends with that code's frames. */
export function explain(error: unknown, verbose: boolean): string {
  if (error instanceof UsageError) return error.message;
  if (!RollpoolError.is(error)) return textProperty(error, "stack") ?? messageOf(error);
  const stack = error.stack?.includes("\nCaused by: ") ? error.stack : textProperty(causeOf(error), "stack");
  const frames = (stack ?? error.stack ?? "").split("\n").filter((line) => /^\s+at /.test(line));
  const theirs = (frame: string): boolean =>
    THROWN_BY_ENVIRONMENT.has(error.code) &&
    !frame.includes(OWN_CODE) &&
    !/\bnode:|node_modules[\\/]jiti[\\/]|\((<anonymous>|index \d+)\)/.test(frame);
  const shown = verbose || error.code === "INTERNAL" ? frames : frames.filter(theirs);
  return [`${withFlagNames(error.message)}${verbose ? ` (${error.code})` : ""}`, ...shown].join("\n");
}
