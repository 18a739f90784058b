import { AsyncLocalStorage } from "node:async_hooks";
import type { Abort } from "../../core/abort.js";
import { messageOf, RollpoolError, textProperty } from "../../core/errors.js";
import { isOwnFrame } from "../../core/own-frames.js";
import { cutBeforeRedacting, redactText, secretVariables } from "../../core/redact.js";
import { type Call, type Caller, secretsOf } from "../../records/call.js";
import { describeStray, faultOf, type StrayError } from "../../records/stray-error.js";
import { type HookOwner, HookTimer } from "../hook-timer.js";
import { DeadEnds } from "./dead-ends.js";

const MAX_MESSAGE_LENGTH = 1000;
const MAX_STACK_LENGTH = 3000;
/** An interval that throws would otherwise send notices, and print, without end. */
const MAX_NOTICES_PER_CALL = 1000;
const MAX_PRINTED_FAULTS = 20;
const MAX_SECRETS = 1000;

/** What Node hands to a process's last handlers. A rejection comes with its promise. */
export interface Uncaught {
  thrown: unknown;
  promise?: Promise<unknown>;
}

interface WatchedEnv {
  /** The credentials among its arguments. */
  secrets: readonly string[];
  /** Whether it is building a dataset, and running no rollout. */
  isOnlyBuilding(): boolean;
}

/**
 * Reports the rejections and exceptions that an environment leaves uncaught, so that its rollouts can go on. Only the
 * owner of a process makes one and feeds it: a worker, or the command. The library installs no handlers.
 */
export class StrayErrors {
  readonly #print: (text: string) => void;
  /** The calls that have run code here and have not ended, each with the number of notices that it has had. */
  readonly #calls = new Map<Call, number>();
  /** The keys of calls outlast them, newest last, since a timer may too. */
  readonly #callSecrets = new Set<string>();
  #env: WatchedEnv | undefined;
  readonly #printed = new Set<string>();
  /** This follows a hook into its timers and events. It slows every promise, so it is used only after a first stray. */
  readonly #owners = new AsyncLocalStorage<HookOwner>();
  readonly #deadEnds = new DeadEnds();
  #latest: StrayError | undefined;

  constructor(print: (text: string) => void) {
    this.#print = print;
  }

  get hasSeenAny(): boolean {
    return this.#latest !== undefined;
  }

  /** Is called once the environment has loaded. */
  watch(env: WatchedEnv): void {
    this.#env = env;
  }

  addCall(call: Call): void {
    if (this.#calls.has(call)) return;
    this.#calls.set(call, 0);
    for (const secret of secretsOf(call.settings)) {
      this.#callSecrets.delete(secret);
      this.#callSecrets.add(secret);
    }
    for (const oldest of this.#callSecrets) {
      if (this.#callSecrets.size <= MAX_SECRETS) break;
      this.#callSecrets.delete(oldest);
    }
  }

  removeCall(call: Call): void {
    this.#calls.delete(call);
  }

  /** Runs a hook, so that what it leaves behind can be traced to its owner. */
  runHook<T>(owner: HookOwner, code: () => T): T {
    return this.#owners.run(owner, code);
  }

  /** Like `abort.race(start())`, but also aborts if a stray error has left the work unable to end. */
  async race<T>(abort: Abort, owner: HookOwner, start: () => Promise<T>): Promise<T> {
    const { settled, forget } = this.#deadEnds.watch(start(), () => abort.abort(this.#deadEndError(owner)));
    try {
      return await abort.race(settled);
    } finally {
      forget();
    }
  }

  /**
   * Returns false if the process must not go on: for a fault in rollpool's own code, and while the environment loads or
   * builds a dataset, which might otherwise never end.
   */
  report({ thrown, promise }: Uncaught): boolean {
    if (!this.#env || this.#env.isOnlyBuilding()) return false;
    const frames = framesOf(thrown);
    if (isOwnFault(thrown, frames)) return false;
    const stray: StrayError = {
      name: promise ? "unhandled rejection" : "uncaught exception",
      message: this.#clean(readMessage(thrown), MAX_MESSAGE_LENGTH),
      stack: this.#clean(frames.filter((frame) => !isOwnFrame(frame)).join("\n"), MAX_STACK_LENGTH),
    };
    const owner = this.#owners.getStore() ?? (promise && HookTimer.ownerOf(promise));
    if (owner) owner.stray ??= stray;
    this.#latest = stray;
    this.#printOnce(stray);
    this.#notify(stray, owner?.caller);
    this.#deadEnds.searchSoon();
    return true;
  }

  /** Without the caller whose rollout it came from, every call that it may have come from is told. */
  #notify(stray: StrayError, caller: Caller | undefined): void {
    for (const [call, notices] of this.#calls) {
      if (notices >= MAX_NOTICES_PER_CALL || (caller !== undefined && call.caller !== caller)) continue;
      this.#calls.set(call, notices + 1);
      call.caller.notify({ kind: "stray", stray });
    }
  }

  #printOnce(stray: StrayError): void {
    if (this.#printed.size >= MAX_PRINTED_FAULTS || this.#printed.has(faultOf(stray))) return;
    this.#printed.add(faultOf(stray));
    this.#print(`The environment left an ${stray.name}: ${describeStray(stray)}`);
  }

  #deadEndError(owner: HookOwner): RollpoolError {
    const stray = owner.stray ?? this.#latest;
    const cause = stray ? ` The likely cause is an ${stray.name}: ${describeStray(stray)}` : "";
    return new RollpoolError("ENV_ERROR", `A hook waits for a promise that nothing can settle any more.${cause}`);
  }

  #clean(text: string, maxLength: number): string {
    // The longest keys are replaced first. Otherwise a key that is part of another would leave the rest of it showing.
    const secrets = [...(this.#env?.secrets ?? []), ...this.#callSecrets, ...secretVariables()];
    secrets.sort((one, other) => other.length - one.length);
    const redacted = redactText(cutBeforeRedacting(text, 10 * maxLength), secrets);
    return redacted.length > maxLength ? `${redacted.slice(0, maxLength)}…` : redacted;
  }
}

/**
 * Two kinds of error are made in rollpool's frames and are still the environment's to catch: rollpool's own, and the
 * one with which Node ends a timer, a stream or a child process that was given a hook's `signal`.
 */
function isOwnFault(thrown: unknown, frames: readonly string[]): boolean {
  if (frames.length === 0 || !frames.every(isOwnFrame)) return false;
  return !RollpoolError.is(thrown) && textProperty(thrown, "name") !== "AbortError";
}

/** Anything can be thrown, even an object whose getters throw. */
function readMessage(thrown: unknown): string {
  try {
    const message = messageOf(thrown);
    return thrown instanceof Error ? `${thrown.name}: ${message}` : message;
  } catch {
    return "A value that cannot be read";
  }
}

/** The lines of a stack that name a file, without Node's own. */
function framesOf(thrown: unknown): string[] {
  try {
    const lines = (textProperty(thrown, "stack") ?? "").split("\n");
    return lines.filter((line) => /^\s+at .*:\d+:\d+\)?$/.test(line) && !/[ (]node:/.test(line));
  } catch {
    return [];
  }
}
