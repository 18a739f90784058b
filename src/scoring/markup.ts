// Each search here passes over the text a fixed number of times, whatever a model wrote.

export function occurrences(text: string, part: string): number {
  let count = 0;
  for (let at = text.indexOf(part); at !== -1; at = text.indexOf(part, at + part.length)) count++;
  return count;
}

/** The contents of the last `<name>`, or null if that is never closed: an earlier one may have been taken back. */
export function lastField(text: string, name: string): string | null {
  const start = text.lastIndexOf(`<${name}>`);
  const end = start === -1 ? -1 : text.indexOf(`</${name}>`, start);
  return end === -1 ? null : text.slice(start + name.length + 2, end);
}

/** The contents of the last `\boxed{}`, or null if its braces never balance. */
export function lastBox(text: string): string | null {
  let start = -1;
  for (const match of text.matchAll(/\\boxed\s*\{/g)) start = match.index + match[0].length;
  if (start === -1) return null;
  let depth = 1;
  for (let at = start; at < text.length; at++) {
    // An escaped brace is a character, and need not be paired, as in \left\{ x \right.
    if (text[at] === "\\") at++;
    else if (text[at] === "{") depth++;
    else if (text[at] === "}") depth--;
    if (depth === 0) return text.slice(start, at);
  }
  return null;
}

/** The first line of text after the last `####`. */
export function afterHashes(text: string): string | null {
  const at = text.lastIndexOf("####");
  if (at === -1) return null;
  const rest = text.slice(at + "####".length).trimStart();
  return rest.split("\n", 1)[0] ?? null;
}
