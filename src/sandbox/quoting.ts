/** Makes one bash word of any text that has no NUL. */
export function quote(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}

const BACKSLASH = 0x5c;
const NAMED_ESCAPES: Record<string, number> = { a: 7, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13, E: 27 };

/** Returns the bytes that bash's `printf %q` wrote as this word, in the C locale. */
export function unquote(word: string): Buffer {
  if (word === "''") return Buffer.alloc(0);
  const hasEscapes = word.startsWith("$'");
  const text = hasEscapes ? word.slice(2, -1) : word;
  const bytes = Buffer.allocUnsafe(text.length);
  let length = 0;
  for (let at = 0; at < text.length; at++) {
    let byte = text.charCodeAt(at);
    if (byte === BACKSLASH) {
      const next = text.charAt(++at);
      byte = (hasEscapes && NAMED_ESCAPES[next]) || next.charCodeAt(0);
      if (hasEscapes && next >= "0" && next <= "3") {
        byte = Number.parseInt(text.slice(at, at + 3), 8);
        at += 2;
      }
    }
    bytes[length++] = byte;
  }
  return bytes.subarray(0, length);
}

/** Makes one bash word of bytes that need not be UTF-8. */
export function quoteBytes(bytes: Buffer): string {
  const escaped = (character: string): string => `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}`;
  return `$'${bytes.toString("latin1").replace(/[^\w./ -]/g, escaped)}'`;
}
