import { statSync } from "node:fs";
import { resolve } from "node:path";
import { z } from "zod";
import { RollpoolError } from "../../core/errors.js";
import { isObject } from "../../core/json.js";
import { durationMs, functionOf, validate, wholeNumber } from "../../core/validation.js";
import type { AnyRow, RunContext } from "../../records/context.js";
import type { RolloutInput } from "../../records/input.js";
import { define, type EnvDefinition, envOptionsSchema, specOf } from "../definition.js";
import { ToolEnv } from "../kinds/tool.js";
import { turnOptions } from "../kinds/turns.js";
import type { ShellEpisode } from "./episode.js";
import type { ShellEnvOptions } from "./options.js";
import { chooseSandbox, shellSandboxSchema } from "./sandbox-option.js";

/** The schema is built on use, and most of this folder is imported on use, to keep importing the package quick. */
const optionsSchema = () =>
  envOptionsSchema.extend({
    ...turnOptions,
    maxTurns: wholeNumber(0).default(100),
    tasks: z.union(
      [z.string().min(1), functionOf<(context: RunContext) => unknown>()],
      "must be the path of a folder of tasks, or a function that returns a row's task",
    ),
    commandTimeoutMs: durationMs.default(60_000),
    verifierTimeoutMs: durationMs.default(120_000),
    maxOutputBytes: wholeNumber(64, 2 * 2 ** 20).default(16_384),
    sandbox: shellSandboxSchema(),
    unconfined: z.boolean().default(false),
  });

/** The model works in a sandboxed folder with `bash` and `edit`, and a verifier then checks what it left. */
export class ShellEnv<S = never, R extends object = AnyRow, M extends string = never> implements EnvDefinition {
  readonly kind = "shell";

  constructor(options: ShellEnvOptions<S, R, M>) {
    const checked = validate(optionsSchema(), options, "INVALID_ENV", "ShellEnv");
    const { tasks: given, commandTimeoutMs, verifierTimeoutMs, maxOutputBytes, maxTurns, ...rest } = checked;
    const { sandbox, unconfined, ...own } = rest;
    const tasks = typeof given === "string" ? existingFolder(given) : given;
    const settings = {
      sandbox: chooseSandbox(sandbox, unconfined),
      tasks,
      command: { timeoutMs: commandTimeoutMs, maxOutputBytes },
      verifier: { timeoutMs: verifierTimeoutMs, maxOutputBytes },
    };
    // Episodes are looked up by context, because `state` belongs to the environment's author.
    const episodes = new WeakMap<object, ShellEpisode>();
    const episodeOf = (context: object): ShellEpisode => {
      const episode = episodes.get(context);
      if (episode) return episode;
      throw new RollpoolError("INTERNAL", "The rollout has no workspace.");
    };
    const rewards = {
      async passed(context: RunContext) {
        const verdict = await episodeOf(context).verdict();
        if (isObject(context.state)) Reflect.set(context.state, "verdict", { ...verdict });
        return verdict.passed;
      },
      verifier_timed_out: {
        weight: 0,
        score: async (context: RunContext) => (await episodeOf(context).verdict()).timed_out,
      },
    };
    const hooks = {
      async setup(context: RunContext) {
        context.state = (await own.setup?.(context)) ?? context.state;
        const { openShellEpisode } = await import("./shell-episode.js");
        episodes.set(context, await openShellEpisode(settings, context));
      },
      async cleanup(context: RunContext) {
        try {
          await own.cleanup?.(context);
        } finally {
          await episodes.get(context)?.close();
        }
      },
    };
    const rows = typeof tasks === "string" ? () => readTaskRows(tasks) : undefined;
    const { tools, step } = specOf(shellTools(episodeOf, commandTimeoutMs, "lasting" in settings.sandbox), "ShellEnv");
    const common = { ...own, ...hooks, dataset: own.dataset ?? rows, rubric: [rewards, own.rubric ?? {}] };
    // The score is in the folder and not in the transcript, so `score` has to run the tool calls again.
    define(this, common, { maxTurns, tools, step, replays: true, scoresWorkspace: true });
  }
}

async function readTaskRows(folder: string): Promise<RolloutInput[]> {
  const { readTasks } = await import("./task-folder.js");
  return readTasks(folder);
}

function existingFolder(path: string): string {
  const folder = resolve(path);
  if (statSync(folder, { throwIfNoEntry: false })?.isDirectory()) return folder;
  throw new RollpoolError("INVALID_ENV", `ShellEnv: tasks must be a folder, and there is none at ${folder}.`);
}

function shellTools(
  episodeOf: (context: object) => ShellEpisode,
  timeoutMs: number,
  isLasting: boolean,
): EnvDefinition {
  const description = isLasting
    ? `Runs a command in a bash shell that starts in the workspace, for up to ${timeoutMs / 1000} s, and returns its output. Files, variables, the current folder and background processes stay between calls.`
    : `Runs a command in a new bash shell in the workspace, for up to ${timeoutMs / 1000} s, and returns its output. Files stay between calls; variables, the current folder and background processes do not.`;
  return new ToolEnv({
    tools: {
      bash: {
        description,
        inputSchema: z.object({ command: z.string() }),
        execute: ({ command }, context) => episodeOf(context).bash(command),
      },
      edit: {
        description:
          "Changes a file in the workspace: replaces old_text, which must be in it exactly once, with new_text. Without old_text, writes new_text as the whole file, creating it and its folders if needed.",
        // Strict, since a misspelt old_text would otherwise overwrite the file.
        inputSchema: z.strictObject({ path: z.string(), old_text: z.string().nullish(), new_text: z.string() }),
        execute: (change, context) => episodeOf(context).edit(change),
      },
    },
  });
}
