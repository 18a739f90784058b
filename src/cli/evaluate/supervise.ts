// What surrounds a command's runs: loading, signals, errors, the advice to resume, and closing.
import { Abort } from "../../core/abort.js";
import { cancelled, RollpoolError } from "../../core/errors.js";
import { redactText, secretsIn } from "../../core/redact.js";
import { CLIENT_KEY_ADVICE } from "../../model/model-error.js";
import { DEFAULT_KEY_VARIABLES } from "../../model/providers/built-in.js";
import { explain } from "../explain.js";
import type { ModelFlags } from "../flags/model.js";
import { type Interruption, onInterruption, statusOf } from "../process.js";
import { divertOutput, log } from "../terminal.js";
import { closeInTime, type OpenEnvironment, type OpenFlags, openEnvironment } from "./open-environment.js";
import { resumeAdvice, type TypedFlag } from "./resume-command.js";

const SLOW_LOAD_MS = 5000;
const NO_KEY_ADVICE =
  "No key was sent, because the entry has a base_url of its own and no api_key_var. Give the entry an api_key_var that names the key's variable.";

/** What was typed, for the command that resumes. */
export interface Invocation {
  name: string;
  argument: string | undefined;
  typed: readonly TypedFlag[];
}

type SupervisedFlags = OpenFlags & Pick<ModelFlags, "apiKeyVar" | "header" | "sendsNoKey">;

export interface Job {
  invocation: Invocation;
  id: string | undefined;
  flags: SupervisedFlags;
  /** The variables that hold keys, beside the one in `flags`. */
  keyVariables?: readonly string[];
  progress: { readonly runDir: string | undefined; stop(): void };
}

export interface Supervision {
  /** Aborts when the command is interrupted. */
  signal: AbortSignal;
  /** Opens the environment, which is closed when the command ends. */
  open(): Promise<OpenEnvironment>;
  /** Words an error for a person, with no key in it. `entry` has the flags of the matrix's entry that it stopped. */
  explain(error: unknown, entry?: SupervisedFlags): string;
  /** Says that no more will run. Given a folder, it prints the command that resumes there. Only the first call counts. */
  settle(resumableDir?: string): void;
}

/** Resolves to the exit status, which is that of `work` unless it throws. */
export async function supervise(job: Job, work: (supervision: Supervision) => Promise<number>): Promise<number> {
  const { invocation, id, flags, progress } = job;
  divertOutput();
  const run = new AbortController();
  const loading = new Abort();
  const explainSafely = (error: unknown, { sendsNoKey } = flags): string => {
    const text = redactText(explain(error, flags.verbose === true), secretsOf(job));
    const lacksKey = sendsNoKey && RollpoolError.is(error) && error.code === "MODEL_AUTH";
    return lacksKey ? text.replace(CLIENT_KEY_ADVICE, NO_KEY_ADVICE) : text;
  };
  let interruption: Interruption | undefined;
  let isSettled = false;
  const settle = (dir?: string): void => {
    if (!isSettled && dir !== undefined) log(resumeAdvice(invocation.name, invocation.argument, invocation.typed, dir));
    isSettled = true;
  };
  onInterruption(
    (given) => {
      interruption = given;
      progress.stop();
      if ("signal" in given) log(`Interrupted by ${given.signal}. Stopping; press Ctrl-C again to exit at once.`);
      else log(`error: The environment left an exception uncaught.\n${explainSafely(given.uncaught)}`);
      run.abort();
      loading.abort(cancelled());
    },
    () => settle(progress.runDir),
  );

  const opened: OpenEnvironment[] = [];
  const open = async (): Promise<OpenEnvironment> => {
    const environment = await sayIfSlow(flags, loading.race(openEnvironment(id, flags)));
    opened.push(environment);
    return environment;
  };
  try {
    const status = await work({ signal: run.signal, open, explain: explainSafely, settle });
    // A signal that came too late to stop anything changes nothing, but a stray exception is still a fault.
    return interruption && "uncaught" in interruption ? 2 : status;
  } catch (error) {
    progress.stop();
    const known = RollpoolError.is(error) ? error : undefined;
    if (!interruption || known?.code !== "CANCELLED") log(`error: ${explainSafely(error)}`);
    settle(known?.runDir);
    return interruption ? statusOf(interruption) : 2;
  } finally {
    const warn = (error: unknown): void => log(`warning: ${explainSafely(error)}`);
    await Promise.all(opened.map(({ env }) => closeInTime(env).catch(warn)));
  }
}

/** A client that waits for a cluster's first node says so itself. */
function sayIfSlow<T>({ connect }: OpenFlags, opening: Promise<T>): Promise<T> {
  if (connect !== undefined) return opening;
  const timer = setTimeout(() => log("note: Loading the environment."), SLOW_LOAD_MS).unref();
  return opening.finally(() => clearTimeout(timer));
}

/** An exception that the library never saw has not had these taken out. */
function secretsOf({ flags: { envArgs, apiKeyVar, header }, keyVariables = [] }: Job): string[] {
  const headers = Object.values(header ?? {}).map((value) => value.replace(/^\S+ /, ""));
  const variables = [...(apiKeyVar ? [apiKeyVar] : DEFAULT_KEY_VARIABLES), ...keyVariables];
  return [...variables.map((name) => process.env[name] ?? ""), ...headers, ...secretsIn(envArgs ?? {})];
}
