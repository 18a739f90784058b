import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { closed, messageOf, RollpoolError, textProperty } from "../../core/errors.js";
import { redactText, secretVariables } from "../../core/redact.js";
import type { RolloutAccess } from "../rollout-access.js";
import { type Child, startChild } from "./child.js";
import { type FromPython, type ToPython, toError } from "./messages.js";
import { extendStretch, hasStalled, type Stretch } from "./stall.js";
import { type Status, StatusFile } from "./status.js";
import { type PythonLoss, supervision } from "./supervision.js";

const TICK_MS = 50;
/** The limit where no worker sets one. It is the default of `stallTimeoutMs`. */
const DEFAULT_STALL_MS = 60_000;
/** The time that a stalled process gets to print where it is. */
const TRACEBACK_MS = 200;
/** The time that a process gets to exit, once its environment has closed. */
const EXIT_MS = 5000;

export interface CallOptions {
  /** The rollout that the call is for. It is charged for the time that the call blocks the process. */
  rollout?: RolloutAccess;
  /** Set for a call that must run even though its rollout has been aborted, such as a clean-up. */
  outlastsAbort?: boolean;
  /** Answers the questions that the call asks. What they hold is up to the two halves of an adapter. */
  onQuestion?: (question: never) => Promise<unknown>;
}

/** A call stays here until Python answers it, also after it was cancelled, since its code may still be running. */
interface PendingCall extends CallOptions {
  trace: number | undefined;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

/** A process only moves down this list. */
type Lifecycle =
  | { state: "loading" }
  | { state: "running"; stretch: Stretch }
  | { state: "stalled"; runningCall: number; limitMs: number }
  | { state: "closing" }
  | { state: "ended"; error: RollpoolError };

/** One Python process: its calls, its clock, and how it ended. */
export class PythonProcess {
  memoryBytes = 0;
  readonly #child: Child;
  readonly #status: StatusFile;
  readonly #pending = new Map<number, PendingCall>();
  readonly #timer: NodeJS.Timeout;
  readonly #ended: Promise<void>;
  #lifecycle: Lifecycle = { state: "loading" };
  #lastCallId = 0;
  #lastTickAt = performance.now();
  /** How many calls someone is still waiting for. They keep the program alive. */
  #awaitedCalls = 0;

  /** Resolves once the environment has loaded, with what its adapter says of it. */
  static async start<Description>(interpreter: string, load: object): Promise<[PythonProcess, Description]> {
    const status = new StatusFile();
    const child = await startChild(interpreter, status.descriptor).catch((error: unknown) => {
      status.close();
      throw error;
    });
    const python = new PythonProcess(child, status);
    try {
      const description = await python.call<Description>("load", load);
      if (python.isAlive) python.#lifecycle = { state: "running", stretch: { start: status.read(), ms: 0 } };
      return [python, description];
    } catch (error) {
      await python.#exit(0);
      throw error;
    }
  }

  private constructor(child: Child, status: StatusFile) {
    this.#child = child;
    this.#status = status;
    this.#timer = setInterval(() => this.#tick(), TICK_MS).unref();
    createInterface({ input: child.channel })
      .on("line", (line) => this.#receive(line))
      .on("error", () => {});
    this.#ended = child.ended.then((how) => this.#onEnded(how));
    supervision.processes.add(this);
  }

  get isAlive(): boolean {
    return this.#lifecycle.state !== "ended";
  }

  /** Runs a method of the Python adapter. The adapter is our own code, so its answer is taken to be a `T`. */
  async call<T>(method: string, args: object, options: CallOptions = {}): Promise<T> {
    if (this.#lifecycle.state === "ended") throw this.#lifecycle.error;
    this.#lastCallId++;
    const id = this.#lastCallId;
    let stopListening: (() => void) | undefined;
    this.#countAwaited(1);
    try {
      return await new Promise<T>((resolve, reject) => {
        this.#send({ op: "call", id, method, args });
        const trace = supervision.supervisor?.currentTrace();
        this.#pending.set(id, { ...options, trace, resolve: (value) => resolve(value as T), reject });
        if (options.outlastsAbort) return;
        stopListening = options.rollout?.onAbort((reason) => {
          this.#send({ op: "cancel", id });
          reject(reason);
        });
      });
    } finally {
      stopListening?.();
      this.#countAwaited(-1);
    }
  }

  /** Closes the environment, and resolves once the process has ended. */
  async close(): Promise<void> {
    if (this.#lifecycle.state !== "running") return this.#exit(0);
    // A process that is still blocked by an abandoned rollout would never get to the call.
    const isBlocked = this.#lifecycle.stretch.ms > 1000;
    this.#lifecycle = { state: "closing" };
    try {
      if (!isBlocked) await this.call("close", {});
    } finally {
      await this.#exit(isBlocked ? 0 : EXIT_MS);
    }
  }

  async #exit(graceMs: number): Promise<void> {
    if (this.isAlive) this.#lifecycle = { state: "closing" };
    this.#countAwaited(1);
    this.#child.channel.end();
    const timer = setTimeout(() => this.#child.signal("SIGKILL"), graceMs);
    await this.#ended;
    clearTimeout(timer);
  }

  #countAwaited(change: number): void {
    this.#awaitedCalls += change;
    if (this.#awaitedCalls > 0) this.#timer.ref();
    else this.#timer.unref();
  }

  #send(message: ToPython): void {
    const { channel } = this.#child;
    // The messages of one turn of the event loop go out in one write.
    if (channel.writableCorked === 0) {
      channel.cork();
      setImmediate(() => channel.uncork());
    }
    channel.write(`${JSON.stringify(message)}\n`);
  }

  #receive(line: string): void {
    let message: FromPython;
    try {
      message = JSON.parse(line);
    } catch {
      // The process died in the middle of a line, or something else in it wrote to the channel.
      this.#child.signal("SIGKILL");
      return;
    }
    if (message.op === "ask") {
      void this.#answer(message);
      return;
    }
    const call = this.#pending.get(message.id);
    this.#pending.delete(message.id);
    if (message.op === "result") call?.resolve(message.value);
    else call?.reject(toError(message.error));
  }

  async #answer({ id, call, value }: Extract<FromPython, { op: "ask" }>): Promise<void> {
    try {
      const onQuestion = this.#pending.get(call)?.onQuestion;
      if (!onQuestion) throw new RollpoolError("CANCELLED", "The rollout has ended.");
      this.#send({ op: "answer", id, value: await onQuestion(value as never) });
    } catch (thrown) {
      this.#send({ op: "refusal", id, code: textProperty(thrown, "code") ?? "ENV_ERROR", message: messageOf(thrown) });
    }
  }

  /** A stall is counted in ticks, so that a blocked worker or a sleeping machine blames no Python code. */
  #tick(): void {
    const now = performance.now();
    const elapsedMs = now - this.#lastTickAt;
    this.#lastTickAt = now;
    const lifecycle = this.#lifecycle;
    if (lifecycle.state !== "running") return;
    const status = this.#status.read();
    this.memoryBytes = status.memoryBytes;
    this.#pending.get(status.runningCall)?.rollout?.blockedOthers(elapsedMs);
    lifecycle.stretch = extendStretch(lifecycle.stretch, status, TICK_MS, this.#awaitedCalls > 0);
    const limitMs = supervision.supervisor?.stallMs ?? DEFAULT_STALL_MS;
    if (hasStalled(lifecycle.stretch, status, limitMs)) void this.#endStalled(status, limitMs);
  }

  async #endStalled({ runningCall }: Status, limitMs: number): Promise<void> {
    this.#lifecycle = { state: "stalled", runningCall, limitMs };
    this.#child.signal("SIGUSR2");
    await sleep(TRACEBACK_MS);
    this.#child.signal("SIGKILL");
  }

  #onEnded(how: string): void {
    const lifecycle = this.#lifecycle;
    const runningCall = lifecycle.state === "stalled" ? lifecycle.runningCall : this.#status.read().runningCall;
    clearInterval(this.#timer);
    this.#status.close();
    supervision.processes.delete(this);
    const error = this.#errorOfEnd(lifecycle, how);
    this.#lifecycle = { state: "ended", error };

    const { supervisor } = supervision;
    if (supervisor && (lifecycle.state === "running" || lifecycle.state === "stalled")) {
      const reason: PythonLoss["reason"] = lifecycle.state === "stalled" ? "stalled" : "crashed";
      if (reason === "crashed") process.stderr.write(`The Python process ${how}.\n`);
      // The calls stay unanswered, since their groups will run again on another worker.
      supervisor.onLoss({ reason, trace: this.#pending.get(runningCall)?.trace });
      return;
    }
    for (const call of this.#pending.values()) call.reject(error);
    this.#pending.clear();
  }

  #errorOfEnd(lifecycle: Lifecycle, how: string): RollpoolError {
    if (lifecycle.state === "closing") return closed();
    const output = redactText(this.#child.lastOutput(), secretVariables());
    const error = (code: string, what: string): RollpoolError =>
      new RollpoolError(code, `The Python process ${what}.${output ? ` Its last output:\n${output}` : ""}`);
    if (lifecycle.state === "loading") return error("ENV_LOAD_FAILED", `${how} while loading the environment`);
    if (lifecycle.state === "stalled") return error("WORKER_STALLED", `was blocked for over ${lifecycle.limitMs} ms`);
    return error("WORKER_CRASHED", how);
  }
}
