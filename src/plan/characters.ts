// Text that is pasted from a web page or a chat brings characters that are invisible, or that look like TOML's own.
// A parser's message does not show them, so these functions name them. They only explain a plan that was refused.

/** The first pattern that matches gives a character's name, and the advice for it. */
const KINDS: readonly (readonly [pattern: RegExp, name: string, advice: string])[] = [
  [/[\u00a0\u2007\u202f]/, "a no-break space", "Use a plain space, or delete it."],
  [/\u200b/, "a zero-width space", "Delete it."],
  [/\ufeff/, "a byte order mark", "Delete it."],
  [/\u00ad/, "a soft hyphen", "Delete it."],
  [/[\u0085\u2028\u2029]/, "a Unicode line separator", "Use a plain line break."],
  [/\r/, "a carriage return without a line feed", "Save the file with LF or CRLF line endings."],
  [/`/, "a backtick", "Delete any Markdown fence, and use straight quotes."],
  [/\u3000/, "a full-width space", "Use a plain space, or delete it."],
  [/\p{Zs}/u, "a typographic space", "Use a plain space, or delete it."],
  [/[\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}]/u, "an invisible character", "Delete it."],
  [/[\u2018-\u201f]/, "a curly quote", "Use a straight quote."],
  [/[\u00ab\u00bb\u00b4\u2032\u2033]/, "a look-alike of a quote", "Use a straight quote."],
  [/[\u2010-\u2015\u2212]/, "a typographic dash", "Use a plain hyphen."],
  [/[\uff01-\uff5e]/, "a full-width character", "Use its ASCII form."],
];
const OTHER_KIND = ["a character that is not ASCII", "Retype it, or put the text in straight quotes."] as const;

const STRAY = /[^\t\n\r -~]|`|\r(?!\n)/u;
const WORD_NOT_PLAIN = /[\w-]*([^\t\n\r -~])[\w-]*/gu;

/** The parts of TOML or JSON in which any character may stand. */
const FREE_TEXT = new RegExp(
  [
    /"""(?:[^\\]|\\[\s\S])*?"{3,5}/,
    /'''[\s\S]*?'{3,5}/,
    /"(?:[^"\\\n]|\\.)*"/,
    /'[^'\n]*'/,
    /#[^\r\n]*/,
    // A string that is never closed ends at the look-alike quote that was meant to close it, if it has one.
    /["'][^\n\u2018-\u201f\u00bb\u00b4\u2032\u2033\uff02\uff07]*/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);

interface FoundCharacter {
  line: number;
  /** Where it is, what it is, and what to do, as in `line 2, column 6: there is a no-break space (U+00A0). Use…`. */
  description: string;
}

/** The first character outside strings and comments that is not plain ASCII, or is a backtick or a lone CR. */
export function findStrayCharacter(text: string): FoundCharacter | undefined {
  const syntax = text.replace(FREE_TEXT, (free) => " ".repeat(free.length));
  const index = syntax.search(STRAY);
  return index === -1 ? undefined : describeAt(text, index);
}

/**
 * A message that quotes a name from the plan may seem to refuse a correct name. If such a name holds an invisible or
 * look-alike character, this returns the message with a sentence that says so.
 */
export function withCharacterNamed(message: string, planText: string): string {
  for (const [word, character = ""] of message.matchAll(WORD_NOT_PLAIN)) {
    const wordIndex = planText.indexOf(word);
    if (wordIndex === -1 || !KINDS.some(([pattern]) => pattern.test(character))) continue;
    return `${message} On ${describeAt(planText, wordIndex + word.indexOf(character)).description}`;
  }
  return message;
}

function describeAt(text: string, index: number): FoundCharacter {
  const codePoint = text.codePointAt(index) ?? 0;
  const character = String.fromCodePoint(codePoint);
  const [name, advice] = KINDS.find(([pattern]) => pattern.test(character))?.slice(1) ?? OTHER_KIND;
  const code = `U+${codePoint.toString(16).toUpperCase().padStart(4, "0")}`;
  const before = text.slice(0, index);
  const line = before.split("\n").length;
  const column = index - before.lastIndexOf("\n");
  return { line, description: `line ${line}, column ${column}: there is ${name} (${code}). ${advice}` };
}
