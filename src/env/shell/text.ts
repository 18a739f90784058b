import { failedBecause, RollpoolError } from "../../core/errors.js";
import { openBytes } from "../../dataset/read/bytes.js";
import { decodeText } from "../../dataset/read/text.js";

/** A prompt or a script, whichever editor saved it. An empty one is refused: an empty verifier would pass anything. */
export async function readText(path: string): Promise<string> {
  let text = "";
  try {
    const { all, magic, close } = await openBytes(path);
    try {
      for await (const piece of decodeText(all, magic)) text += piece;
    } finally {
      await close();
    }
  } catch (thrown) {
    throw failedBecause("INVALID_INPUT", `${path} could not be read`, thrown);
  }
  text = text.replace(/^\ufeff/, "");
  if (text.trim() === "") throw new RollpoolError("INVALID_INPUT", `${path} is empty.`);
  return text.replace(/\r\n?/g, "\n");
}
