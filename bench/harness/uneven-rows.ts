// Made-up sums whose sizes and reply times are uneven, but the same in every run.
import { createHash } from "node:crypto";

const CHARACTERS_PER_TOKEN = 4;
export const REPLY_TOKENS = 20;

/** Returns a number from `least` to `most` that only `key` decides. Small ones are commoner, as among real requests. */
function logUniform(key: string, least: number, most: number): number {
  const fraction = createHash("sha256").update(key).digest().readUInt32BE() / 2 ** 32;
  return Math.round(least * (most / least) ** fraction);
}

export function unevenRow(row: number): { question: string; answer: string } {
  const length = logUniform(`size ${row}`, 100, 4000) * CHARACTERS_PER_TOKEN;
  const question = `What is ${row} plus 7? `.padEnd(length, "The rest of this text only gives it its length. ");
  return { question, answer: `#### ${row + 7}` };
}

export function promptTokensOf(question: string): number {
  return Math.ceil(question.length / CHARACTERS_PER_TOKEN);
}

export function replyTo(question: string): { content: string; delayMs: number } {
  const row = Number(/\d+/.exec(question)?.[0]);
  return { content: `The answer is ${row + 7}.`, delayMs: logUniform(`delay ${row}`, 100, 1500) };
}
