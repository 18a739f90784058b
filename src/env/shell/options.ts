import type { Context, MaybePromise } from "../../records/context.js";
import type { SandboxDriver, SandboxFactory, SandboxOptions } from "../../sandbox/contract.js";
import type { EnvOptions } from "../definition.js";
import type { TurnOptions } from "../kinds/turns.js";

/** Each part is the path of a folder to copy, or texts by their relative paths. */
export interface ShellTask {
  /** What the workspace starts with. */
  files?: string | Record<string, string>;
  /** Its `verify.sh` runs after the last turn, and passes the rollout by exiting with 0. */
  verifier: string | Record<string, string>;
}

export interface ShellSandbox extends Omit<SandboxOptions, "cwd" | "signal"> {
  /**
   * Keeps files anywhere, background processes and the shell's state for the whole rollout. Containers and factories
   * always do. Without it, bubblewrap takes only `limits`.
   */
  lasting?: boolean;
}

export interface ShellEnvOptions<S, R, M extends string> extends EnvOptions<S, R, M>, TurnOptions<S, R, M> {
  /** A folder of tasks, which is also the default dataset, or a function that gives a row's task after `setup`. */
  tasks: string | ((context: Context<NoInfer<S>, NoInfer<R>, NoInfer<M>>) => MaybePromise<ShellTask>);
  /** The time limit of one tool call. Default 60,000. */
  commandTimeoutMs?: number;
  /** The time limit of the verifier. A rollout whose verifier reaches it does not pass. Default 120,000. */
  verifierTimeoutMs?: number;
  /** How much of a command's output is kept, half from each end. From 64 to 2 MiB; default 16 KiB. */
  maxOutputBytes?: number;
  /** Where commands run. By default, each has a new bubblewrap sandbox around the rollout's folder. */
  sandbox?: SandboxDriver | SandboxFactory | ShellSandbox;
  /** Runs the model's commands with no sandbox, and with all the caller's permissions. Default false. */
  unconfined?: boolean;
}
