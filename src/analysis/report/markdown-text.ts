// Other people's text goes in code spans. Backslashes would stop the markup, but GitHub finds mentions, references
// and emoji in the rendered text, everywhere but in code.
import { oneLine } from "./text.js";

function codeSpan(text: string): string {
  if (text.trim() === "") return text;
  const fence = "`".repeat(1 + Math.max(0, ...(text.match(/`+/g) ?? []).map((run) => run.length)));
  // A renderer takes one space off each end.
  const pad = /^[` ]|[` ]$/.test(text) ? " " : "";
  return `${fence}${pad}${text}${pad}${fence}`;
}

export function code(text: string, maxLength?: number): string {
  return codeSpan(oneLine(text, maxLength));
}

/** Bars stay outside the spans, since renderers disagree about one that follows a backslash. */
export function codeInCell(text: string, maxLength?: number): string {
  return oneLine(text, maxLength).split("|").map(codeSpan).join("\\|");
}

/** Matches a plain word or number with its punctuation, unless GitHub could take it for the hash of a commit. */
const HARMLESS = /^(?![\da-f]{7})([a-z]+('s)?|-?\d+([.,]\d+)*)[.,:;]?$/i;

/** Makes a one-line sentence safe. It must start with our own words, and may hold other people's after that. */
export function prose(line: string): string {
  return line.replace(/[^ ]+/g, (word) => (HARMLESS.test(word) ? word : word.replace(/^(.+?)([.,;]?)$/s, wordAsCode)));
}

function wordAsCode(_word: string, body: string, punctuation: string): string {
  return codeSpan(body) + punctuation;
}
