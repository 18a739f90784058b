// The ways in which a reply puts an option forward, from the firmest to the loosest.
import type { Mention } from "./mentions.js";

/** Brackets, quotes and the like, between a phrase and its letter. */
const LEAD_IN = String.raw`[\s:(["'“{<>-]*(?:(?:option|choice|letter|选项) ?[(["']*)?$`;
const IS =
  "(?:is|(?:would|must|should|will|has to|seems to|appears to) be)(?: (?:therefore|thus|clearly|indeed|likely|most likely|probably))?";

const STATED = new RegExp(
  [
    String.raw`\b(?:answer|choice|(?:correct|best) option)(?: to (?:the|this) question)?(?: ${IS}|["']? ?[:=])`,
    String.raw`\banswer [-–—]`,
    String.raw`(?:^|\n)[# ]*(?:final |correct )?answer ?\n`,
    String.raw`\\boxed ?\{`,
    "<answer>",
    "答案(?:是|为|:)",
  ]
    .map((phrase) => phrase + LEAD_IN)
    .join("|"),
  "i",
);
/** A sentence that only supposes, doubts or asks. */
const UNASSERTED =
  /\b(?:if|whether|unless|suppose|assume|assuming|doubt|unlikely|(?:\w+n['’]t|not) (?:think|believe|say|sure|mean))(?: that)? (?:the |our |my )?(?:\w+ )?(?:(?:answer|choice|option)(?: \w+){0,2}\W*)?\(?$|\b(?:wrong|tempting) (?:answer|choice)[^.\n]*$|\b(?:an)?other (?:answer|choice): \(?$/i;

const isAsserted = ({ before, after }: Mention): boolean => !UNASSERTED.test(before) && !/^[)\]]?\?/.test(after);

/** As in "The answer is B", "Answer: B" or a box. */
export function isStated(mention: Mention): boolean {
  return STATED.test(mention.before) && isAsserted(mention);
}

const FAVOURED_BEFORE = new RegExp(
  String.raw`(?:(?<!in)\b(?:correct|right|best|closest|nearest|most (?:accurate|appropriate|likely))(?: (?:option|statement|response|one|match))? ${IS}|\b(?:corresponds to|matches|(?:this|which) is) (?=option|choice)|\bI(?:['’](?:d|ll)| would| will)? (?:choose|pick|select|go with))${LEAD_IN}`,
  "i",
);
const FAVOURED_AFTER =
  /^[)\]]? (?:is|must be) (?:(?:therefore|thus|indeed|clearly) )?(?:the (?:only )?(?:(?:correct|right|best|closest) (?:answer|option|choice|one|match)|answer)\b|(?:correct|right)(?= ?(?:[.!\n]|$|,? (?:because|since|as)\b)))/i;

/** As in "So option B is correct" or "The closest option is B". A reply may say this of several options in turn. */
export function isFavoured(mention: Mention): boolean {
  if (!isAsserted(mention)) return false;
  if (FAVOURED_BEFORE.test(mention.before)) return true;
  return (
    FAVOURED_AFTER.test(mention.after) &&
    !followsNoun(mention) &&
    !/\b(?:or|and|nor) (?:option )?\(?$/i.test(mention.before)
  );
}

/** Words that can come just before an option's letter. After any other, it is part of a name, as in "Appendix C". */
const CUE =
  /(?:\b(?:option|choice|answer|letter|is|are|was|be|so|thus|hence|therefore|then|but|or|and|that|think|believe|say|guess|choose|pick|select|with|as|prefer|leaves|leaving|only|probably|likely|definitely|clearly|maybe|perhaps)|['’]s) $/i;

function followsNoun({ before }: Mention): boolean {
  return /\p{sc=Latin} $/u.test(before) && !CUE.test(before);
}

/** Whether a letter is part of a phrase, as C is in "B) Appendix C". */
export function isInProse(mention: Mention): boolean {
  return followsNoun(mention) && !/^(?:\)|[.:]\s*\S)/.test(mention.after);
}

/** As in "(B)" or "[B]" after a space, or "B)" at the start of a line. */
export function isBracketed({ before, after }: Mention): boolean {
  if (/(?:^|[\s\p{Lo}])[([]$/u.test(before)) return /^[)\]]/.test(after);
  return /(?:^|\n ?|\bis |: )$/.test(before) && after[0] === ")";
}

/** What can follow a letter that ends its clause, or is followed by its option's text or by its grounds. */
const ENDS_CLAUSE =
  /^[)\]]?(?:["'”]?(?:[.:!,;\n。]| [-–—(]| \n)| (?:because|since|as|seems|fits|matches|best|is (?:the |correct|right|best))|\p{Lo})/u;

/** How many characters may come before a pick that opens a reply. */
export const MAX_LEADING_LENGTH = 20;

/** Whether a letter reads as a pick with no phrase to say so, as in "(B)", "B. Lima" or "It is B, because". */
export function standsAlone(mention: Mention, isShortReply: boolean): boolean {
  const { before, after, at } = mention;
  if (!isAsserted(mention)) return false;
  // In long working, "(a)" numbers a part and "[A]" is a concentration.
  if (!isShortReply && (mention.isLowerCase || before.endsWith("["))) return false;
  // "Option B gives 5" only weighs that option.
  const opensSentence = /(?:^|[.\n] ?)(?:- )?(?:option|choice) \(?$/i.test(before);
  if (opensSentence)
    return ENDS_CLAUSE.test(after) || (at === before.length && !/[.\n]/.test(before) && !/^\)? [a-z]/.test(after));
  if (isBracketed(mention) || /\b(?:option|choice) $/i.test(before)) return true;
  // The option's text may finish the sentence, as in "It is a result of B. erosion".
  if (/^\. [a-z]{2}/.test(after) && !mention.isLowerCase) return true;
  const startsLine = /(?:^|\n)[ #>"'“-]*$/.test(before);
  if (!startsLine && !CUE.test(before) && !/(?:[.,:;!—→] ?|\p{Lo} ?| ["'“])$/u.test(before)) return false;
  if (startsLine || isShortReply) return after === "" || ENDS_CLAUSE.test(after);
  // Within long working a bare letter is most likely a variable, unless the reply begins or ends on it.
  return at <= MAX_LEADING_LENGTH ? ENDS_CLAUSE.test(after) : /^[.!。]$/.test(after);
}

/** Whether a sentence leads up to the letter, as in "The cause is (B)", or in "The cause is:" and then its line. */
export function isIntroduced({ before }: Mention): boolean {
  return /\b(?:is|are|be)(?: \(|:\s*\(?)$/.test(before) && !/\b(?:options|choices) are/i.test(before);
}

/** A reply that says that it has no answer, or that no option has it. */
export const DECLINED =
  /\banswer(?: is|:)\W*(?:N\/A|none\b|not (?:listed|among|in the|one of))|\b(?:none of the (?:\w+ )?(?:options|choices|answers)|no (?:\w+ )?(?:option|choice)) (?:\w+ )?(?:is correct|are correct|fits?|match|matches)\b|\bnot among the (?:options|choices)|\bcan(?:not|['’]t) (?:answer|decide|choose|tell)\b/i;
