const QUOTES = "\"'`“”„‘’«»「」";
const LEADING = new RegExp(`[\\s${QUOTES}¿¡]`);
const TRAILING = new RegExp(`[\\s${QUOTES}.,;:!?…。，、；：！？؟।]`);
const PAIRS = new Set(["**", "__", "()", "[]"]);

/** Characters that look like plainer ones, and those that cannot be seen, with what each is compared as. */
const LOOK_ALIKES: [RegExp, string][] = [
  [/[\u00ad\u200b\u200e\u200f\u2060\ufeff]/g, ""],
  [/[‘’ʼ]/g, "'"],
  [/[“”]/g, '"'],
  [/[\u2010-\u2013−]/g, "-"],
];
const FULL_WIDTH = /[\uff01-\uff5e]/g;
/** Normalising sorts each run of combining marks, in quadratic time. Unicode's remedy is a joiner after 30 of them. */
const LONG_RUN_OF_MARKS = /\p{M}{30}(?=\p{M})/gu;

/** One spelling for texts that differ only in letter case, in spaces within a line, or in look-alike characters. */
export function foldText(text: string): string {
  let folded = text;
  if (/\P{ASCII}/u.test(text)) {
    for (const [pattern, plain] of LOOK_ALIKES) folded = folded.replace(pattern, plain);
    folded = folded.replace(FULL_WIDTH, (wide) => wide.normalize("NFKC"));
    folded = folded.replace(LONG_RUN_OF_MARKS, "$&\u034f").normalize("NFC");
  }
  return folded.toLowerCase().replace(/[\p{Zs}\t]+/gu, " ");
}

/** Trims space and punctuation. Marks that carry meaning stay, as in -5, .5, 5%, C#, A* and (0, 1). */
export function trimPunctuation(text: string): string {
  let start = 0;
  let end = text.length;
  const comma = text.indexOf(",");
  while (start < end) {
    const first = text.charAt(start);
    const last = text.charAt(end - 1);
    const isTuple = first !== last && comma > start && comma < end;
    if (LEADING.test(first)) {
      start++;
    } else if (TRAILING.test(last)) {
      end--;
    } else if (PAIRS.has(first + last) && !isTuple) {
      start++;
      end--;
    } else {
      return text.slice(start, end);
    }
  }
  // An answer may be nothing but punctuation.
  return text.trim();
}

/** Scripts that put no space between words. */
const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]`;
const WORD = String.raw`(?:(?!${UNSPACED})[\p{L}\p{M}\p{N}])`;

/** Finds a phrase, but not as part of a longer word or number: 7 is not in 17, 7.5 or -7. */
export function wholePhrase(phrase: string): RegExp {
  const literal = phrase.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const before = new RegExp(`^${WORD}`, "u").test(phrase) ? `(?<!${WORD})` : "";
  const after = new RegExp(`${WORD}$`, "u").test(phrase) ? `(?!${WORD}|[+#](?!${WORD}))` : "";
  const numberBefore = /^[\d.-]/.test(phrase) ? String.raw`(?<!\d[.,]?|(?<!${WORD})[-−.])` : "";
  const numberAfter = /\d$/.test(phrase) ? String.raw`(?![.,]\d)` : "";
  return new RegExp(before + numberBefore + literal + after + numberAfter, "u");
}

/** Words in lower case, without punctuation or English articles. A number keeps its sign and its decimal point. */
export function tokensOf(text: string): string[] {
  const words = foldText(text)
    .replace(new RegExp(UNSPACED, "gu"), " $& ")
    .replace(/(?!(?<=\d)\.\d|(?<!\S)[-.]\d)\p{P}/gu, "")
    .split(/\s+/)
    .filter(Boolean);
  const withoutArticles = words.filter((word) => !/^(a|an|the)$/.test(word));
  return withoutArticles.length > 0 ? withoutArticles : words;
}

export function tokenF1(given: readonly string[], expected: readonly string[]): number {
  const unmatched = new Map<string, number>();
  for (const token of expected) unmatched.set(token, (unmatched.get(token) ?? 0) + 1);
  let shared = 0;
  for (const token of given) {
    const count = unmatched.get(token) ?? 0;
    if (count === 0) continue;
    unmatched.set(token, count - 1);
    shared++;
  }
  return (2 * shared) / (given.length + expected.length);
}
