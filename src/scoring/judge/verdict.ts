// Finds the verdict in what a judge said. Doubt costs one more model call, and a wrong reading costs a wrong score.
import type { Grade, Grading } from "./grading.js";

/** As in `VERDICT: `, `Final grade: `, `The verdict is ` and JSON's `"verdict": `. */
const LABEL =
  /(?:\b(?:the|my) )?(?:\b(?:final|overall) )?"?\b(?:(?:verdict|grade)"? ?[:：]|verdict (?:is\b:?|[-–—=] ))\s*/gi;
/** The same, in a policy's text, where it may be dressed in Markdown or escaped as JSON. */
const PLANTED_LABEL = /(?:verdict|grade)[\\"*`_ ]{0,6}[:：]|verdict[\\"*`_ ]{1,6}(?:is\b|[-–—=])/i;
const FENCE = /^\s*(?:```|~~~)\w*\s*$/;
/** Where a verdict ends and a remark on the same line begins. */
const VERDICT_END = /[.!;,](?:\s|$)| [-–—(]|["}\n]|$/;
/** What comes before a verdict that the judge states itself: the start of a line or a sentence, or JSON's marks. */
const STATEMENT_START = /(?:^|\n|[.!?。:;,{)]|[.!?]["”']|[-–—]|\b(?:so|therefore|thus|hence))[ \t]*$/i;
/** What comes before a verdict that the judge only reports. */
const QUOTATION_START =
  /(?:\b(?:says?|said|writes?|wrote|states?|claims?|reads?|contains?|includes?|ends with|quote)[:,]?\s*|(?:^|\n)>[^\n]*)$/i;
/** How a closing remark may take a verdict back, or make a range of it. */
const DOUBT =
  /\b(?:or|but|however|actually|wait|unless|maybe|perhaps|cannot|can't|unable|unsure|correction|I mean)\b|^\W{0,4}(?:out of )?\d/i;
/** This many characters on either side of a label are enough to tell what it is. */
const NEAR = 200;

interface Statement {
  /** Undefined if what follows the label is no verdict. */
  grade: Grade | undefined;
  /** Where the verdict ends in the text. */
  end: number;
}

/**
 * A verdict that ends the text counts. One that a remark follows counts if nothing speaks against it. If `graded`,
 * the policy's text, has a verdict of its own, the judge may be quoting that, so only a last line of its own counts.
 */
export function readVerdict(said: string, grading: Grading, graded: string): Grade | undefined {
  const lines = said.split("\n");
  const text = withoutMarkdown(lines.filter((line) => !FENCE.test(line)).join("\n"));
  const lastLineAt = text.lastIndexOf("\n") + 1;
  const isQuoted = QUOTATION_START.test(textBefore(text, lastLineAt));
  const lastLine = isQuoted ? undefined : grading.read(bare(text.slice(lastLineAt).replace(LABEL, "")));
  if (PLANTED_LABEL.test(graded)) return FENCE.test(lines.at(-1) ?? "") && text.includes("\n") ? undefined : lastLine;
  if (lastLine) return lastLine;

  const statements = statementsIn(text, grading);
  const last = statements.at(-1);
  if (!last) return undefined;
  const remark = text.slice(last.end);
  if (!/[\p{L}\p{N}]/u.test(remark)) return last.grade;
  const agree = statements.every(({ grade }) => grade?.verdict === last.grade?.verdict);
  const offersAnother = grading.read(bare(remark.slice(1))) !== undefined;
  return agree && !offersAnother && !DOUBT.test(remark) ? last.grade : undefined;
}

function statementsIn(text: string, grading: Grading): Statement[] {
  const [firstLine = ""] = text.split("\n", 1);
  const opening = grading.read(bare(firstLine));
  const statements: Statement[] = opening ? [{ grade: opening, end: firstLine.length }] : [];
  for (const label of text.matchAll(LABEL)) {
    const before = textBefore(text, label.index);
    const opensQuote = label[0].startsWith('"') && !label[0].slice(1).includes('"');
    if (opensQuote || !STATEMENT_START.test(before) || QUOTATION_START.test(before)) continue;
    const afterLabel = label.index + label[0].length;
    const start = text[afterLabel] === '"' ? afterLabel + 1 : afterLabel;
    const end = start + text.slice(start, start + NEAR).search(VERDICT_END);
    statements.push({ grade: grading.read(bare(text.slice(start, end))), end });
  }
  return statements;
}

function textBefore(text: string, position: number): string {
  return text.slice(Math.max(0, position - NEAR), position);
}

function withoutMarkdown(text: string): string {
  return text.replace(/[*`#\r]|__|[✅❌✔✓✗]\ufe0f?/g, "").trim();
}

/** Takes off the brackets, the quotes and the full stop around a verdict. */
function bare(text: string): string {
  return text.trim().replace(/^(?:\\boxed\{|["'“[(<]{1,2})|[.!。"'”\])>}]{1,3}$/g, "");
}
