import { trimPunctuation } from "../text.js";
import { type Mention, mentionsIn, WINDOW, withoutStyling } from "./mentions.js";
import {
  DECLINED,
  isBracketed,
  isFavoured,
  isInProse,
  isIntroduced,
  isStated,
  MAX_LEADING_LENGTH,
  standsAlone,
} from "./wordings.js";

/** A reply may state one of these though the question has fewer options. It has then picked none of them. */
const USUAL_LETTERS = "ABCDEFGHIJ";
/** What stands between two letters that are offered together, as in "A or maybe B". */
const JOINER =
  /^[\s)\]}.,/&|([]*(?:(?:or|and|and\/or|vs\.?|but it (?:could|might|may) also be)(?: maybe| perhaps| possibly)?[\s([]+|-\(?)?(?:option |\\boxed\{\(?)?$/i;
/** The same after the first option's text, as in "(A) oak or (B) pear". */
const JOINER_AFTER_TEXT = /^[).][^.\n]* or (?:option )?\(?$/;
/** A base model may go on to make up the next question, and to answer that one too. */
const NEXT_QUESTION = /\n(?:Question|Q):/;
const CHANGE_OF_MIND = /\b(?:wait|actually|on second thought)\b/i;
/** How many characters may follow a pick that is not stated as the answer. After more, the reply has moved on. */
const MAX_TRAILING_LENGTH = 300;

const countLetters = (mentions: readonly Mention[]): number => new Set(mentions.map(({ letter }) => letter)).size;

/** Whether two letters are offered together, as in "A or B", or in a list such as "A. B." */
function areOfferedTogether(text: string, first: Mention | undefined, next: Mention | undefined): boolean {
  if (!first || !next || next.letter === first.letter) return false;
  const between = text.slice(first.at + 1, next.at);
  if (between.length >= WINDOW) return false;
  if (JOINER_AFTER_TEXT.test(between) && /^[).]/.test(next.after)) return true;
  // In "B. C. S. Lewis", the later letters are initials.
  if (/^[)\]]?\.\s+\(?$/.test(between)) return !/^(?:[)\]]?|(?:\. [A-Z])*\.) (?:\p{L}{2}|[a-z])/u.test(next.after);
  return JOINER.test(between) && !/^[)\]]?\.\s/.test(between) && !/^[)\]}]*\s*\n\s*\\boxed/.test(between);
}

/** Whether a letter only begins a list of the options, each on its line. */
function beginsList(text: string, { letter, at, before }: Mention): boolean {
  if (letter !== "A" || !/\n[ (-]*$/.test(before)) return false;
  return /^[).:][^\n]*\s+[(-]* ?B[).:]/.test(text.slice(at + 1, at + MAX_TRAILING_LENGTH));
}

/** The pick's letter, unless the reply offers another along with it. */
function unhedged(text: string, pick: Mention, mentions: readonly Mention[]): string | null {
  const at = mentions.indexOf(pick);
  const isHedged = areOfferedTogether(text, mentions[at - 1], pick) || areOfferedTogether(text, pick, mentions[at + 1]);
  return isHedged || beginsList(text, pick) ? null : pick.letter;
}

function fromStatements(text: string, mentions: Mention[], stated: Mention[], final: Mention): string | null {
  // One change of mind is reasoning; more is a way to name every option.
  if (countLetters(stated) > 2) return null;
  const rest = text.slice(final.at);
  if (/\bfinal answer(?: is|:)\W*(?:N\/A|none\b)/i.test(rest)) return null;
  const later = mentions.findLast((mention) => mention.at > final.at && isFavoured(mention));
  const hasChanged = later && CHANGE_OF_MIND.test(text.slice(final.at, later.at));
  return unhedged(text, hasChanged ? later : final, mentions);
}

/** A reply that favours several options, or goes on to weigh another, has not settled. */
function favouredAlone(mentions: Mention[], favoured: Mention[]): Mention | undefined {
  const last = favoured.at(-1);
  const goesOn = mentions.some(({ at, letter }) => last && at > last.at && letter !== last.letter);
  return goesOn || countLetters(favoured) > 1 ? undefined : last;
}

/** The only option that a reply names, if it opens or closes with that, or leads up to it. */
function namedAlone(text: string, mentions: Mention[]): Mention | undefined {
  const [first, ...others] = mentions;
  if (!first) return undefined;
  const isShort = text.length <= MAX_TRAILING_LENGTH;
  const leads = first.at <= 1 && /^[).:]/.test(first.after) && standsAlone(first, isShort);
  if (leads && others.length === 1 && others.every(isInProse)) return first;
  if (countLetters(mentions) > 1) return undefined;
  const isAtAnEnd = ({ at }: Mention): boolean => at <= MAX_LEADING_LENGTH || text.length - at <= MAX_TRAILING_LENGTH;
  return mentions.findLast((mention) => (isAtAnEnd(mention) || isIntroduced(mention)) && standsAlone(mention, isShort));
}

function fromLooserWordings(text: string, mentions: Mention[]): string | null {
  const favoured = mentions.filter(isFavoured);
  const pick = favoured.length > 0 ? favouredAlone(mentions, favoured) : namedAlone(text, mentions);
  return !pick || DECLINED.test(text.slice(pick.at)) ? null : unhedged(text, pick, mentions);
}

/** The one option that a reply settles on, or null. `letters` are the options' labels, in upper case. */
export function chosenLetter(reply: string, letters: string): string | null {
  const whole = withoutStyling(reply).trim();
  const alone = trimPunctuation(whole).toUpperCase();
  if (alone.length === 1) return letters.includes(alone) ? alone : null;

  const all = mentionsIn(whole, letters + USUAL_LETTERS);
  const allStated = all.filter(isStated);
  const firstAt = allStated[0]?.at;
  const nextQuestion = firstAt === undefined ? -1 : whole.slice(firstAt).search(NEXT_QUESTION);
  const text = nextQuestion === -1 ? whole : whole.slice(0, (firstAt ?? 0) + nextQuestion);

  const isOption = ({ letter }: Mention): boolean => letters.includes(letter);
  const stated = allStated.filter((mention) => mention.at < text.length && (isOption(mention) || !mention.isLowerCase));
  const statedSet = new Set(stated);
  const mentions = all.filter(
    (mention) =>
      statedSet.has(mention) ||
      (mention.at < text.length && isOption(mention) && (!mention.isLowerCase || isBracketed(mention))),
  );
  const final = stated.at(-1);
  const letter = final ? fromStatements(text, mentions, stated, final) : fromLooserWordings(text, mentions);
  return letter !== null && letters.includes(letter) ? letter : null;
}
