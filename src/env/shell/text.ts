import { failedBecause, RollpoolError } from "../../core/errors.js";
import { openBytes } from "../../dataset/read/bytes.js";
import { ContentFault } from "../../dataset/read/fault.js";
import { decodeText } from "../../dataset/read/text.js";

const WAY_OUT = "Save the file as UTF-8.";

/** Reads a prompt or a script, with LF line ends. An empty file is refused, since an empty verifier passes anything. */
export async function readText(path: string): Promise<string> {
  let text = "";
  try {
    const { all, start, close } = await openBytes(path);
    try {
      for await (const piece of decodeText(all, { start, wayOut: WAY_OUT })) {
        text += piece;
      }
    } finally {
      await close();
    }
  } catch (thrown) {
    const place = thrown instanceof ContentFault ? ` at line ${thrown.line}` : "";
    throw failedBecause("INVALID_INPUT", `${path} could not be read${place}`, thrown);
  }
  if (text.trim() === "") throw new RollpoolError("INVALID_INPUT", `${path} is empty.`);
  if (text.includes("\0")) {
    throw new RollpoolError("INVALID_INPUT", `${path} has NUL bytes, as a binary or UTF-16 file would. ${WAY_OUT}`);
  }
  return text.replace(/\r\n?/g, "\n");
}
