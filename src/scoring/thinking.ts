// Each search here passes over the text a fixed number of times, whatever a model wrote.

/** Tags that models' chat templates use, such as <think> or <seed:think>. Wherever one stands, it marks thinking. */
const MODEL_TAG = /^(?:[a-z]+:|longcat_)?think(?:ing)?$/i;
/** Tags that a prompt may ask for, also after the answer. They mark thinking only in a reply that opens with one. */
const PROMPTED_TAG = /^\s*<(reasoning|thoughts?|scratchpad|inner_monologue)>/i;

/** The marks that open and close thinking, where they are no pair of XML tags. Letter case counts in these. */
const OTHER_MARKS: [open: string, close: string][] = [
  ["[THINK]", "[/THINK]"],
  ["[THINKING]", "[/THINKING]"],
  ["<|thinking|>", "<|/thinking|>"],
  ["<|inner_prefix|>", "<|inner_suffix|>"],
  ["<unused94>thought", "<unused95>"],
  ["◁think▷", "◁/think▷"],
  ["<|begin_of_thought|>", "<|end_of_thought|>"],
  ["<|START_THINKING|>", "<|END_THINKING|>"],
  ["<|channel|>analysis", "<|channel|>final<|message|>"],
  ["<|channel>thought", "<channel|>"],
];
/** What some of those templates put around the text that follows the thinking. */
const AROUND_ANSWER = /<\|(?:(?:begin|end)_of_solution|(?:START|END)_RESPONSE|return|end)\|>/g;

const literal = (text: string): string => text.replace(/[[\]|]/g, "\\$&");
/** In lower case, "[think]" is too likely a guess in a word game, but its closing mark can be nothing else. */
const CLOSING_MARKS = new Set([...OTHER_MARKS.map(([, close]) => close), "[/think]"]);
const ALL_MARKS = [...OTHER_MARKS.map(([open]) => open), ...CLOSING_MARKS];
const MARK = new RegExp(`<(/?)([A-Za-z:_]{5,20}) ?>|${ALL_MARKS.map(literal).join("|")}`, "g");

/**
 * What a reply says once it has stopped thinking. A chat template may have opened the thinking, so a closing tag is
 * enough; and thinking that was cut off runs to the end. The tag `kept` is left in, for a caller that wants to read it.
 */
export function afterThinking(text: string, kept?: string): string {
  if (text.search(MARK) === -1) return text;
  // EXAONE's template opens <thought>, so its replies have only the closing tag.
  const wasOpened = text.includes("</thought>") && !text.includes("<thought>");
  const prompted = wasOpened ? "thought" : PROMPTED_TAG.exec(text)?.[1]?.toLowerCase();
  const isThinking = (tag: string): boolean => tag !== kept && (MODEL_TAG.test(tag) || tag.toLowerCase() === prompted);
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
