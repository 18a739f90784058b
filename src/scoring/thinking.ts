// Each search here passes over the text a fixed number of times, whatever a model wrote.

/** Tags that models' chat templates use. Wherever one stands, it marks thinking. */
const MODEL_TAGS = ["think", "thinking", "seed:think"];
/** Tags that a prompt may ask for, also after the answer. They mark thinking only in a reply that opens with one. */
const PROMPTED_TAG = /^\s*<(reasoning|thoughts?|scratchpad)>/i;

/** The marks that open and close thinking, where they are no pair of XML tags. Letter case counts in these. */
const OTHER_MARKS: [open: string, close: string][] = [
  ["[THINK]", "[/THINK]"],
  ["◁think▷", "◁/think▷"],
  ["<|begin_of_thought|>", "<|end_of_thought|>"],
  ["<|START_THINKING|>", "<|END_THINKING|>"],
  ["<|channel|>analysis", "<|channel|>final<|message|>"],
  ["<|channel>thought", "<channel|>"],
];
/** What some of those templates put around the text that follows the thinking. */
const AROUND_ANSWER = /<\|(?:(?:begin|end)_of_solution|(?:START|END)_RESPONSE|return|end)\|>/g;

const literal = (text: string): string => text.replace(/[[\]|]/g, "\\$&");
const CLOSING_MARKS = new Set(OTHER_MARKS.map(([, close]) => close));
const MARK = new RegExp(`<(/?)([A-Za-z:]{5,10})>|${OTHER_MARKS.flat().map(literal).join("|")}`, "g");

/**
 * What a reply says once it has stopped thinking. A chat template may have opened the thinking, so a closing tag is
 * enough; and thinking that was cut off runs to the end. The tag `kept` is left in, for a caller that wants to read it.
 */
export function afterThinking(text: string, kept?: string): string {
  if (!/[<[◁]/.test(text)) return text;
  const prompted = PROMPTED_TAG.exec(text)?.[1]?.toLowerCase();
  const isThinking = (tag: string): boolean =>
    tag !== kept && (MODEL_TAGS.includes(tag.toLowerCase()) || tag.toLowerCase() === prompted);
  const startsThinking = /^\s*\[THINK\]\s*\S/.test(text);
  let start = 0;
  let end: number | undefined;
  for (const { 0: mark, 1: slash, 2: tag, index } of text.matchAll(MARK)) {
    if (tag !== undefined && !isThinking(tag)) continue;
    // In a word game, [THINK] is a guess. As a mark it starts a reply, and has the thinking after it.
    if (mark === "[THINK]" && !startsThinking) continue;
    if (slash || CLOSING_MARKS.has(mark)) {
      start = index + mark.length;
      end = undefined;
    } else {
      end ??= index;
    }
  }
  const rest = text.slice(start, end);
  return start === 0 ? rest : rest.replace(AROUND_ANSWER, "");
}
