import { parsers } from "../../index.js";

const box = parsers.boxed();
const tagged = parsers.xml();
const afterThinking = parsers.think();

/** In characters. Only the end of a reply is searched, which bounds the time that the patterns take. */
const TAIL_LENGTH = 2000;
const STATED = /\banswer(?:\*\*)?(?: is\b:?|:)(?:\*\*)?|^[#* ]*(?:final )?answer[* ]*$/gim;
/** Only as the last line, since anywhere else it is a Markdown heading. */
const HASHED = /(?:^|\n)#### +([^\n]+)$/;
const TAKEN_BACK = /\b(?:actually\b|wait\b|no,)/i;
const SPAN = String.raw`(?:\$\$[^$]+\$\$|(?<![\\$])\$(?:\\.|[^$\\\n])+\$|\\\((?:(?!\\\)).)+\\\)|\\\[(?:(?!\\\])[^])+\\\])`;
/** Spans that are offered together stay together, so "$1$ or $2$" is neither 1 nor 2. */
const SPANS = new RegExp(String.raw`${SPAN}(?:[\s,]*(?:(?:or|and)\s*)?${SPAN})*`, "g");
/** Bold and code marks. Between two terms, as in 2**3, the stars are a power. */
const MARKDOWN = /(?<![\w)}])\*\*|\*\*(?![\w({-])|`/g;
const MAX_BOXES = 50;
const MAX_JOIN_LENGTH = 60;
/** What follows a box's contents when the next box is offered with it, as in "$\boxed{1}$ or $x = \boxed{2}$". */
const JOINS_NEXT = /^\s*\}(?:[ $,;]|\\[()[\], ]|\\q?quad|\\text\{|\}|[a-z](?:_\d)? ?=)*$/;
const CONJUNCTION = /[\s$]*(?:\\[)\]]\s*)?\b(?:or|and)\b\s*/;
const NAME_BEFORE_BOX = /(?<![a-z])([a-z](?:_\d)?) ?= ?$/i;

export interface Offered {
  /** One answer, several that are given together, or none. */
  answers: string[];
  /** The same as equations that all hold, if each gives a variable its value, as in "k = 12, n = 3". */
  system?: string;
}

function statedAnswer(text: string): string | undefined {
  const last = [...text.matchAll(STATED)].at(-1);
  if (!last) return undefined;
  const rest = text.slice(last.index + last[0].length).trim();
  if (TAKEN_BACK.test(rest)) return undefined;
  const [maths] = rest.matchAll(SPANS);
  const fillsItsLines = maths?.index === 0 && /^[ .*\r]*(?:\n|$)/.test(rest.slice(maths[0].length));
  return fillsItsLines ? maths[0] : rest.split(/\n|\.\s/, 1)[0];
}

function closingMaths(text: string): string | undefined {
  const last = [...text.matchAll(SPANS)].at(-1);
  if (!last || !/^[\s.*]*$/.test(text.slice(last.index + last[0].length))) return undefined;
  const sentence =
    text
      .slice(0, last.index)
      .split(/\n|\.\s/)
      .at(-1) ?? "";
  return /\b(?:not|cannot|never|or|maybe|perhaps)\b|n't/i.test(sentence) ? undefined : last[0];
}

/** The last box, after those that are offered together with it. */
function lastBoxes(text: string): Offered {
  const pieces = text
    .split(/(?=\\boxed\s*\{)/)
    .slice(-MAX_BOXES)
    .reverse();
  const found: string[] = [];
  const named: string[] = [];
  let hasOr = false;
  for (const [at, piece] of pieces.entries()) {
    const inside = box.parse(piece);
    if (inside === null) break;
    const after = piece.slice(piece.indexOf(inside, piece.indexOf("{") + 1) + inside.length);
    const isJoined = (): boolean => after.length < MAX_JOIN_LENGTH && JOINS_NEXT.test(after.replace(CONJUNCTION, ""));
    if (found.length > 0 && !isJoined()) break;
    hasOr ||= found.length > 0 && /\bor\b/.test(after);
    const name = NAME_BEFORE_BOX.exec(pieces[at + 1]?.slice(-MAX_JOIN_LENGTH) ?? "")?.[1];
    found.unshift(inside);
    named.unshift(name && !inside.includes("=") ? `${name} = ${inside}` : inside);
  }
  const isSystem = found.length > 1 && !hasOr && named.every((part) => part.includes("="));
  return { answers: [...new Set(found)], system: isSystem ? named.join(", ") : undefined };
}

/** The answer that a reply gives, or those that it gives together. The choice never looks at the expected answer. */
export function finalAnswers(reply: string): Offered {
  const text = afterThinking.parse(reply) ?? "";
  // A last box that is empty or cut off is no answer, and nothing earlier stands in for it.
  if (/\\(?:boxed|fbox)/.test(text)) return lastBoxes(text);
  const tail = text.slice(-TAIL_LENGTH);
  const isAlone = tail === text && !text.includes("\n");
  const marked = tagged.parse(tail) ?? statedAnswer(tail) ?? HASHED.exec(tail.trimEnd())?.[1];
  const found = marked ?? closingMaths(tail) ?? (isAlone ? text : "");
  return { answers: [found.replace(MARKDOWN, "").trim()].filter(Boolean) };
}
