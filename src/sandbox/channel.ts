import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { RollpoolError } from "../core/errors.js";
import type { CommandResult } from "./contract.js";
import { Output } from "./output.js";
import { quote } from "./quoting.js";
import { type CommandBounds, RunningCommand } from "./running-command.js";
import { READ_SCRIPT, SERVER_SCRIPT } from "./server-script.js";

export interface ChannelCommand extends CommandBounds {
  /** What goes before bash, to give it a user and variables. */
  prefix: readonly string[];
  script: string;
  input?: string | Uint8Array;
  signal?: AbortSignal;
}

/** What a driver runs as the sandbox's first process. */
export const SERVER_COMMAND = ["bash", "--norc", "-c", READ_SCRIPT];

const CHECK_MS = 200;
/** A command that outlives this many checks after it was killed has escaped its tag, and all processes are killed. */
const CHECKS_BEFORE_KILLING_ALL = 50;
/** Two minutes, counted in checks so that a blocked caller does not blame the sandbox. */
const CHECKS_OF_SILENCE = 600;
const MAX_LINE_LENGTH = 8192;
const ANSWER = /^(\d+) ([poOeExc]) (.*)$/;

export function destroyed(how: string): RollpoolError {
  return new RollpoolError("SANDBOX_DESTROYED", `The sandbox was destroyed by its own commands: ${how}.`);
}

interface Waiting {
  command: RunningCommand;
  checksSinceKilled: number;
  settle(failure?: RollpoolError): void;
}

/** Runs any number of commands at once, over the standard streams of a process that runs `SERVER_COMMAND`. */
export class Channel {
  /** Resolves when the process has ended. */
  readonly ended: Promise<void>;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #complaints = new Output(2048);
  readonly #waiting = new Map<number, Waiting>();
  #nextId = 1;
  #partLine = "";
  #silentChecks = 0;
  #checker: NodeJS.Timeout | undefined;
  #failure: RollpoolError | undefined;

  constructor(child: ChildProcessWithoutNullStreams) {
    this.#child = child;
    child.stdin.on("error", () => {}).write(`${SERVER_SCRIPT}\0`);
    child.stdout.setEncoding("latin1").on("data", (text: string) => this.#hear(text));
    child.stderr.on("data", (chunk: Buffer) => this.#complaints.add(chunk));
    this.ended = new Promise((resolve) => {
      const end = (how: string): void => {
        this.#lose(how);
        resolve();
      };
      child.on("error", (error) => end(`did not start (${error.message})`));
      child.on("close", (status, signal) => end(`ended with ${signal ?? `status ${status}`}`));
    });
  }

  async run({ prefix, script, input = "", signal, ...bounds }: ChannelCommand): Promise<CommandResult> {
    signal?.throwIfAborted();
    if (this.#failure) throw this.#failure;
    const id = this.#nextId++;
    const command = new RunningCommand(bounds);
    const launch = [...prefix, ...SERVER_COMMAND].map(quote).join(" ");
    const texts = [launch, script, Buffer.from(input).toString("base64")];
    const lengths = texts.map((text) => Buffer.byteLength(text));
    this.#child.stdin.write(`run ${id} ${lengths.join(" ")} ${command.mark}\n${texts.join("")}`);

    const kill = (): void => {
      command.limit ??= "time";
      this.#send(`end ${id}`);
    };
    const timer = setTimeout(kill, bounds.timeoutMs);
    signal?.addEventListener("abort", kill);
    this.#checker ??= setInterval(() => this.#check(), CHECK_MS);
    const failure = await new Promise<RollpoolError | undefined>((settle) => {
      this.#waiting.set(id, { command, checksSinceKilled: 0, settle });
    });
    clearTimeout(timer);
    signal?.removeEventListener("abort", kill);

    signal?.throwIfAborted();
    if (failure) throw failure;
    if (command.status === "broken") throw destroyed("bash no longer starts");
    if (command.status === undefined) this.#send(`end ${id}`);
    return command.result();
  }

  /** Kills a process by its number in the sandbox, or with -1 all but the first. */
  kill(pid: number): void {
    this.#send(`kill 0 ${pid}`);
  }

  /** Rejects every command, now and later, and tells the sandbox to end. The first reason stands. */
  close(reason: RollpoolError): void {
    this.#failure ??= reason;
    for (const id of this.#waiting.keys()) this.#settle(id, this.#failure);
    this.#child.stdin.end();
  }

  #send(request: string): void {
    if (!this.#failure) this.#child.stdin.write(`${request}\n`);
  }

  #hear(text: string): void {
    this.#silentChecks = 0;
    const lines = (this.#partLine + text).split("\n");
    this.#partLine = (lines.pop() ?? "").slice(0, MAX_LINE_LENGTH);
    for (const line of lines) {
      const [, id, kind = "", rest = ""] = ANSWER.exec(line) ?? [];
      const command = this.#waiting.get(Number(id))?.command;
      command?.hear(kind, rest);
      if (command?.isOver) this.#settle(Number(id));
    }
  }

  #check(): void {
    if (++this.#silentChecks > CHECKS_OF_SILENCE) this.#lose("stopped answering");
    for (const [id, waiting] of this.#waiting) {
      const { limit, waiter } = waiting.command;
      // The kill is repeated, since the first may have come before the command had its tag.
      if (limit) this.#send(`end ${id}`);
      if (limit && ++waiting.checksSinceKilled % CHECKS_BEFORE_KILLING_ALL === 0) this.kill(-1);
      if (waiter) this.#send(`check ${id} ${waiter}`);
    }
  }

  #settle(id: number, failure?: RollpoolError): void {
    this.#waiting.get(id)?.settle(failure);
    this.#waiting.delete(id);
    if (this.#waiting.size > 0) return;
    clearInterval(this.#checker);
    this.#checker = undefined;
  }

  #lose(how: string): void {
    const complaints = this.#complaints.text().trim();
    const hadNoRoom = this.#nextId > 2 && /bash: fork: /.test(complaints);
    if (hadNoRoom) this.close(destroyed("they left no room for another process"));
    else this.close(new RollpoolError("SANDBOX_FAILED", `The sandbox ${how}. ${complaints}`.trim()));
  }
}
