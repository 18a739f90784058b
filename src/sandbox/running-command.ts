import { randomBytes } from "node:crypto";
import type { CommandResult } from "./contract.js";
import { FLOOD_BYTES, Output } from "./output.js";
import { unquote } from "./quoting.js";

export interface CommandBounds {
  timeoutMs: number;
  maxOutputBytes: number;
  maxErrorBytes: number;
}

const NUL = Buffer.alloc(1);
const KILLED = 137;

/** One stream of a command, up to the mark that ends it. */
class MarkedStream {
  readonly #kept: Output;
  readonly #floodBytes: number;
  readonly #mark: string;
  /** The last bytes are held back, since they may be the start of the mark. */
  #held = Buffer.alloc(0);
  hasEnded = false;

  constructor(maxBytes: number, mark: string) {
    this.#kept = new Output(maxBytes);
    this.#floodBytes = maxBytes + FLOOD_BYTES;
    this.#mark = mark;
  }

  get isFlooded(): boolean {
    return this.#kept.totalBytes > this.#floodBytes;
  }

  add(...chunks: Buffer[]): void {
    if (this.hasEnded) return;
    const bytes = Buffer.concat([this.#held, ...chunks]);
    const markAt = bytes.indexOf(this.#mark);
    this.hasEnded = markAt !== -1;
    const end = this.hasEnded ? markAt : Math.max(0, bytes.length - this.#mark.length);
    this.#kept.add(bytes.subarray(0, end));
    this.#held = bytes.subarray(this.hasEnded ? bytes.length : end);
  }

  finish(): string {
    this.#kept.add(this.#held);
    return this.#kept.text();
  }
}

/** What is known of one command, from the answers that server-script.ts lists. It has no clock, and sends nothing. */
export class RunningCommand {
  readonly mark = randomBytes(12).toString("hex");
  /** The process group in the sandbox that reports on the command. */
  waiter: string | undefined;
  /** Why it is being killed. */
  limit: "time" | "output" | undefined;
  status: number | "broken" | undefined;
  readonly #stdout: MarkedStream;
  readonly #stderr: MarkedStream;
  /** The whole group has ended, so all that it wrote came before this answer. */
  #isGone = false;

  constructor({ maxOutputBytes, maxErrorBytes }: CommandBounds) {
    this.#stdout = new MarkedStream(maxOutputBytes, this.mark);
    this.#stderr = new MarkedStream(maxErrorBytes, this.mark);
  }

  hear(kind: string, text: string): void {
    if (kind === "p") this.waiter = text;
    else if (kind === "x") this.status = text === "broken" ? text : Number(text);
    else if (kind === "c") this.#isGone = text === "gone";
    else this.#addOutput(kind, text);
  }

  #addOutput(kind: string, text: string): void {
    const stream = kind.toLowerCase() === "o" ? this.#stdout : this.#stderr;
    if (kind === "O" || kind === "E") stream.add(unquote(text), NUL);
    else stream.add(unquote(text));
    if (stream.isFlooded) this.limit ??= "output";
  }

  /** A command can kill the processes that report on it, as `kill -9 -1` does. Only checks reveal that. */
  get isOver(): boolean {
    const isReported = this.status !== undefined && this.#stdout.hasEnded && this.#stderr.hasEnded;
    return isReported || this.status === "broken" || this.#isGone;
  }

  result(): CommandResult {
    const end = this.limit ?? (typeof this.status === "number" ? this.status : KILLED);
    return { end, stdout: this.#stdout.finish(), stderr: this.#stderr.finish() };
  }
}
