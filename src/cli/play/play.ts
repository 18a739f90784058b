import { counted } from "../../analysis/report/text.js";
import type { Environment } from "../../client/environment.js";
import { loadInProcess } from "../../client/load-environment.js";
import { Abort } from "../../core/abort.js";
import { cancelled } from "../../core/errors.js";
import { redactText, secretsIn } from "../../core/redact.js";
import type { DatasetRow } from "../../records/input.js";
import { closeInTime } from "../evaluate/open-environment.js";
import { explain } from "../explain.js";
import type { EnvironmentFlags } from "../flags/environment.js";
import type { ModelFlags } from "../flags/model.js";
import { type Interruption, onInterruption, statusOf } from "../process.js";
import { escapeOutput, log, print } from "../terminal.js";
import { UsageError } from "../usage-error.js";
import { Person } from "./person.js";
import { renderOutcome, renderTurn } from "./render.js";

export interface PlayFlags extends EnvironmentFlags, Pick<ModelFlags, "models"> {
  row?: number;
  envSeed?: number;
  split?: "eval" | "train";
}

/** A person may think for as long as a timer can run. */
const TIMEOUT_MS = 2_147_483_000;

/** Runs `rollpool play`, and returns its exit status. */
export async function play(id: string, flags: PlayFlags): Promise<number> {
  escapeOutput();
  const [rollout, loading] = [new AbortController(), new Abort()];
  const say = (lead: string, error: unknown): void =>
    log(redactText(`${lead}${explain(error, false)}`, secretsIn(flags.envArgs ?? {})));
  let stopped: Interruption | "no input" | undefined;
  const stop = (why: typeof stopped): void => {
    stopped ??= why;
    rollout.abort();
    loading.abort(cancelled());
  };
  onInterruption(stop);

  let env: Environment | undefined;
  try {
    env = await loading.race(loadInProcess(id, flags.envArgs, { limits: flags.limits, python: flags.python }));
    const row = await loading.race(rowOf(env, flags));
    if (process.stdin.isTTY)
      log('You are the model. Enter sends a line, """ opens and closes several, Ctrl-D quits.\n');
    const result = await env.runRollout(row, {
      client: new Person(() => stop("no input")),
      model: "person",
      models: flags.models,
      envSeed: flags.envSeed,
      timeoutMs: TIMEOUT_MS,
      signal: rollout.signal,
    });
    const { completion } = result;
    const lastWords = completion.slice(completion.findLastIndex(({ role }) => role === "assistant") + 1);
    print([...lastWords.map(renderTurn), renderOutcome(result)].join("\n"));
    return result.error ? 1 : 0;
  } catch (error) {
    if (stopped === "no input") {
      log("The input ended before the episode did, so nothing was scored.");
      return 0;
    }
    if (!stopped) say("error: ", error);
    else if ("signal" in stopped) log("Interrupted, so nothing was scored.");
    else say("error: The environment left an exception uncaught.\n", stopped.uncaught);
    return stopped ? statusOf(stopped) : 2;
  } finally {
    await closeInTime(env).catch((error) => say("warning: ", error));
  }
}

async function rowOf(env: Environment, { row = 0, split }: PlayFlags): Promise<DatasetRow> {
  const rows = await env.getDataset({ split, numExamples: row + 1 });
  const found = rows[row];
  if (found) return found;
  throw new UsageError(`--row must be from 0 to ${rows.length - 1}: the dataset has ${counted(rows.length, "row")}.`);
}
