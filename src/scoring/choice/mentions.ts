// Finds the letters in a reply that could name an option, and leaves out variables, units, initials and words.

/** A letter alone: not part of a word, of "U.S." or "e.g.", of "I'm", of "B-cell" or of "N/A". */
const LETTER =
  /(?<![\p{sc=Latin}\p{sc=Greek}\p{N}°\\_^]|\p{sc=Latin}['’.-]|\b[Nn]\/)[A-Za-z](?![\p{sc=Latin}\p{N}]|['’.-]\p{sc=Latin})/gu;
/** How far on each side of a letter its meaning is looked for. */
export const WINDOW = 60;

const DENIED_BEFORE =
  /(?:\bnot|n['’]t|\bneither|\bnor|\brules? out|\beliminates?|\bexcludes?|\brather than|\binstead of|\bnever|\banything but) (?:be |choose |pick )?(?:option |choice |answer )?[([]?$/i;
const DENIED_AFTER = /^[)\]]? (?:is (?:also |clearly )?(?:not|wrong|incorrect|ruled out|eliminated)|isn['’]t)\b/i;
/** After "(C)" alone, these may be the option's own text, as in "(C) does not change". */
const REJECTED_AFTER =
  /^\)? (?:fails|does not|doesn['’]t|can(?:not|['’]t)(?! be determined)|can be (?:ruled out|eliminated))\b/;
/** Nouns whose letter is part of a name. */
const NAMED_BEFORE = /\b(?:vitamin|hepatitis|type|group|class|point|protein|influenza|plan) $|\bunits? \($/i;
/** Words that follow a label, and never the article or the pronoun. */
const AFTER_LABEL = /^ (?:is|because|since|as|or|and|but|seems|fits|matches)\b/;
/** What makes a letter a variable, as in "E = mc^2", "C_p" or "F(x)". */
const VARIABLE_AFTER = /^(?: ?[=≈<>≤≥+×·^_](?!\/)|\([\p{L}\p{N}]{1,3}[,)]|\/[a-z(]| ?\\(?:cdot|times|approx|propto))/u;
/** What makes it a term or a unit, as in "x + C", "25 J" or "\Delta H". */
const VARIABLE_BEFORE = /(?:[+×·^_]\{? ?|[\d°}] ?|\\(?!boxed)[a-zA-Z]+[ {]|[a-z\d)]\/)$/;
/** An initial in the name of a species that exam questions often have, as in "E. coli". */
const SPECIES =
  /^\. ?(?:coli|elegans|aureus|subtilis|difficile|albicans|melanogaster|thaliana|influenzae|pylori|sapiens|erectus)\b/;

export interface Mention {
  /** In upper case. */
  letter: string;
  isLowerCase: boolean;
  at: number;
  before: string;
  after: string;
}

/** Takes out the Markdown, HTML and LaTeX that only style a letter or set it apart. */
export function withoutStyling(reply: string): string {
  return reply
    .replace(/[\uff01-\uff5e\u00a0\u202f]/g, (wide) => wide.normalize("NFKC"))
    .replace(/\\(?:text\w{0,6}|math(?:bf|rm|it|sf))\s?\{([^{}]{0,200})\}/g, "$1")
    .replace(/<\|begin_of_box\|>|\\fbox\{/g, "\\boxed{")
    .replaceAll("<|end_of_box|>", "}")
    .replace(/<\/?(?:b|strong|i|em|u|code|p)>|[✅✔✓👉]\ufe0f?/gu, "")
    .replace(/(?<!\S)_(\(?[A-Z]\)?)_(?!\w)/g, "$1")
    .replace(/\\[()[\]]|\\(?:left|right)(?=[()])|[*$`]|__/g, "")
    .replace(/\\[,;! ]|~/g, " ")
    .replace(/[ \t\r]+/g, " ");
}

function isLabel({ letter, isLowerCase, before, after }: Mention): boolean {
  if (DENIED_BEFORE.test(before) || DENIED_AFTER.test(after)) return false;
  const isSubject = /\b(?:option|choice) \(?$/i.test(before) || (after[0] !== ")" && /(?:^|[.\n] ?)$/.test(before));
  if (isSubject && REJECTED_AFTER.test(after)) return false;
  if (NAMED_BEFORE.test(before) || VARIABLE_AFTER.test(after) || SPECIES.test(after)) return false;
  // In "A) 5 B) 6", B follows a number and is no unit.
  if (VARIABLE_BEFORE.test(before) && !(after[0] === ")" && !before.includes("("))) return false;
  if (isLowerCase) return true;
  const isWord = /[AI]/.test(letter) && /^ +["'“]?[\p{sc=Latin}\p{N}]/u.test(after);
  return !isWord || AFTER_LABEL.test(after);
}

/** Each place where the text puts one of these letters forward, and does not deny it. */
export function mentionsIn(text: string, letters: string): Mention[] {
  const mentions: Mention[] = [];
  for (const { 0: written, index: at } of text.matchAll(LETTER)) {
    const letter = written.toUpperCase();
    if (!letters.includes(letter)) continue;
    const isLowerCase = letter !== written;
    const after = text.slice(at + 1, at + WINDOW);
    if (isLowerCase && !/^(?:[).}]|\s*$)/.test(after)) continue;
    const mention = { letter, isLowerCase, at, before: text.slice(Math.max(0, at - WINDOW), at), after };
    if (isLabel(mention)) mentions.push(mention);
  }
  return mentions;
}
