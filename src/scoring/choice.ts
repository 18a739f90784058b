import { trimPunctuation } from "./text.js";

/** A letter alone: not part of a word, of "U.S." or "e.g.", of "I'm" or of "B-cell". */
const LETTER = /(?<![\p{L}\p{N}°\\]|\p{L}['’.-])[A-Za-z](?![\p{L}\p{N}]|['’.-]\p{L})/gu;
/** How far on each side of a letter its meaning is looked for. */
const WINDOW = 40;
/** What comes before a letter that is stated to be the answer. */
const STATED =
  /\b(?:answer|choice|(?:correct|best) option)(?: is| would be| must be|:)[\s:(["']*(?:option |choice )?[(["']*$|\\boxed\{(?:\\text\w*\{)?\(?$/i;
const DENIED_BEFORE = /(?:\bnot|n['’]t|\bneither|\bnor) (?:be )?(?:option )?[([]?$/i;
const DENIED_AFTER = /^[)\]]? (?:is not|isn['’]t|is wrong|is incorrect)\b/i;
/** Words that follow a label, and never the article or the pronoun. */
const AFTER_LABEL = /^ (?:is|because|since|as|or|and|but|seems|fits)\b/;
/** What stands between two letters that are offered together, as in "A or maybe B". */
const JOINER = /^[\s)\].,/&([]*(?:(?:or|and|and\/or)(?: maybe| perhaps| possibly)?[\s([]+)?(?:option )?$/i;

interface Mention {
  letter: string;
  at: number;
  before: string;
  after: string;
}

/** Whether a letter names an option that the reply puts forward, and is neither denied nor a word such as "A". */
function isLabel({ letter, before, after }: Mention): boolean {
  if (DENIED_BEFORE.test(before) || DENIED_AFTER.test(after)) return false;
  if (/[a-z]/.test(letter)) {
    const endsPhrase = /^(?:[).}]|\s*$)/.test(after);
    const isBracketed = /(?:^|\s)\(?$/.test(before) && after[0] === ")";
    return endsPhrase && (STATED.test(before) || isBracketed);
  }
  const isWord = /[AI]/.test(letter) && /^ +["'“]?[\p{L}\p{N}]/u.test(after);
  return !isWord || AFTER_LABEL.test(after);
}

function mentionsIn(text: string, letters: string): Mention[] {
  const mentions: Mention[] = [];
  for (const { 0: letter, index: at } of text.matchAll(LETTER)) {
    if (!letters.includes(letter.toUpperCase())) continue;
    const mention = {
      letter,
      at,
      before: text.slice(Math.max(0, at - WINDOW), at),
      after: text.slice(at + 1, at + WINDOW),
    };
    if (isLabel(mention)) mentions.push({ ...mention, letter: letter.toUpperCase() });
  }
  return mentions;
}

/** Whether a letter is part of a phrase, as C is in "B) Vitamin C". */
const isInProse = ({ before, after }: Mention): boolean =>
  /\p{L} $/u.test(before) && !/\b(?:or|and|maybe|perhaps|option) $/i.test(before) && !/^(?:\)|[.:]\s*\S)/.test(after);

const countLetters = (mentions: readonly Mention[]): number => new Set(mentions.map(({ letter }) => letter)).size;

/** Whether the next letter is offered along with the stated one, as in "A or B", or in a list such as "A. B." */
function offersAnother(text: string, stated: Mention, next: Mention | undefined): boolean {
  if (!next || next.letter === stated.letter) return false;
  const between = text.slice(stated.at + 1, next.at);
  const hedges = between.length < WINDOW && JOINER.test(between) && !/^[)\]]?\.\s/.test(between);
  const lists = /^[)\]]?\.\s+\(?$/.test(between) && !/^[)\]]? \p{L}/u.test(next.after);
  return hedges || lists;
}

/** The one option that a reply settles on, or null. `letters` are the options' labels, in upper case. */
export function chosenLetter(reply: string, letters: string): string | null {
  const alone = trimPunctuation(reply).toUpperCase();
  if (alone.length === 1) return letters.includes(alone) ? alone : null;
  const text = reply.replace(/[*$`]/g, "");
  const mentions = mentionsIn(text, letters);

  const stated = mentions.filter(({ before }) => STATED.test(before));
  const final = stated.at(-1);
  if (final) {
    const next = mentions.find(({ at }) => at > final.at);
    // One change of mind is reasoning; more is a way to name every option.
    return offersAnother(text, final, next) || countLetters(stated) > 2 ? null : final.letter;
  }

  const [first, ...others] = mentions;
  if (!first) return null;
  const leads = first.at <= 1 && /^[).:]/.test(first.after);
  return countLetters(mentions) === 1 || (leads && others.length === 1 && others.every(isInProse))
    ? first.letter
    : null;
}
