// The process has one stdout and one stderr, so this module is their one owner.
import { plainText } from "../analysis/report/text.js";

type Done = (error?: Error | null) => void;

const writeOut = process.stdout.write.bind(process.stdout);
const writeErr = process.stderr.write.bind(process.stderr);
const ERASE_LINE = "\r\x1b[2K";
const ERASE_LINE_ABOVE = "\x1b[1A\x1b[2K";

export const isLive = process.stderr.isTTY === true && process.env.TERM !== "dumb";

let status = "";
let shownLines = 0;
/** The status is drawn only at the start of a line, since drawing it erases that line. */
let midLine = false;

function eraseStatus(): string {
  return ERASE_LINE + ERASE_LINE_ABOVE.repeat(Math.max(0, shownLines - 1));
}

function writeAboveStatus(chunk: string | Uint8Array, encoding?: BufferEncoding | Done, done?: Done): boolean {
  if (shownLines > 0) writeErr(eraseStatus());
  shownLines = 0;
  if (chunk.length > 0) midLine = chunk.at(-1) !== (typeof chunk === "string" ? "\n" : 10);
  const room = typeof encoding === "function" ? writeErr(chunk, encoding) : writeErr(chunk, encoding, done);
  if (status !== "" && !midLine) showStatus(status);
  return room;
}

/** From here on only `print` reaches stdout. What an environment writes there goes to stderr, above the status. */
export function divertOutput(): void {
  process.stdout.write = writeAboveStatus;
  process.stderr.write = writeAboveStatus;
  // A stream that is piped into stdout waits for its drain.
  process.stderr.on("drain", () => process.stdout.emit("drain"));
}

/** As `divertOutput`, and control characters in what an environment writes are shown as escapes. */
export function escapeOutput(): void {
  divertOutput();
  const write: typeof writeAboveStatus = (chunk, encoding, done) =>
    writeAboveStatus(plainText(Buffer.from(chunk).toString()), typeof encoding === "function" ? encoding : done);
  process.stdout.write = write;
  process.stderr.write = write;
}

/** Asks for a line, on stderr. The Enter that ends it is echoed by the terminal. */
export function showPrompt(prompt: string): void {
  writeErr(`${midLine ? "\n" : ""}${prompt}`);
  midLine = false;
}

/** Keeps a line, or a few, at the bottom of a terminal. `""` takes them away. */
export function showStatus(lines: string): void {
  status = lines;
  if (lines === "" && shownLines === 0) return;
  writeErr(`${midLine ? "\n" : ""}${eraseStatus()}${lines}`);
  midLine = false;
  shownLines = lines === "" ? 0 : lines.split("\n").length;
}

/** A command's result, on stdout. */
export function print(text: string): void {
  if (midLine) writeAboveStatus("\n");
  writeOut(`${plainText(text)}\n`);
}

/** One JSON document on stdout. `JSON.stringify` leaves some control characters as they are. */
export function printJson(value: unknown): void {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  print(JSON.stringify(value, null, 2).replace(/[\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, escaped));
}

/** A message for a person, on stderr. */
export function log(text: string): void {
  writeAboveStatus(`${midLine ? "\n" : ""}${plainText(text)}\n`);
}

/** Resolves once both streams have taken all that was written, or have broken. */
export async function flush(): Promise<void> {
  await Promise.all([writeOut, writeErr].map((write) => new Promise((done) => write("", done))));
}
