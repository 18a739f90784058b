import { plainDigits } from "../digits.js";

const PLAIN: Record<string, string> = {
  "−": "-",
  "–": "-",
  "×": "*",
  "·": "*",
  "⋅": "*",
  "÷": "/",
  π: "\\pi ",
  "∞": "\\infty ",
  "√": "\\sqrt ",
  "≤": "\\le ",
  "≥": "\\ge ",
  "≠": "\\ne ",
  "±": "\\pm ",
  "∪": "\\cup ",
  "∈": "\\in ",
  "∅": "\\emptyset ",
  "½": "\\frac{1}{2}",
  "¼": "\\frac{1}{4}",
  "¾": "\\frac{3}{4}",
};
const SUPERSCRIPT_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹";

/** These replacements are made in order, and each leaves the meaning as it was. */
const SPELLINGS: [RegExp, string][] = [
  [/\\\\(?:\[\d+(?:pt|ex|em|mm)\])?/g, "¶"],
  [/(?<!\\)\$(?=[\d.,]+$)/g, "\\$"],
  [/(?<!\\)\$|\\[()[\]]/g, ""],
  [/(?<=\d)(?:,\\!\s*|\{,\}|\\,|[\u2009\u202f])(?=\d{3}(?!\d))/g, ""],
  [/\\(?:left|right|[bB]igg?[lr]?|displaystyle|textstyle|boxed|fbox|rm)(?![a-zA-Z])|\\!/g, ""],
  [/\\[,;:\s]|\\q?quad|~|\s/g, " "],
  [/\\(begin|end)\{array\}(?:\{[lcr]+\})?/g, "\\$1{matrix}"],
  [/\\[dtc](frac|binom)/g, "\\$1"],
  [/\\(?:text(?:bf|it|rm|normal)?|math(?:rm|bf|it)|mbox)\s*\{/g, "\\text{"],
  [/\\operatorname\{([a-z]+)\}/g, "\\$1 "],
  [/\\text\{ *\}/g, " "],
  [/\\text\{ *(,?) *(or|and) *\}/g, "$1 $2 "],
  [/\\text\{ *(\(?[a-zA-Z]\)?) *\}(?<=^ *\\text\{[^{}]*\})|\\text\{([ei]|[-\d., ]+)\}/g, "$1$2"],
  [/\^ *\\circ|\^ *\{ *\\circ *\}|\\degree/g, "°"],
  [/° *(?:\\text\{ *([CF])\}|([CF])\b)/g, "\\text{°$1$2}"],
  [/\\%/g, "%"],
  [/\\(?:cdot|times)(?![a-z])/g, "*"],
  [/\\div(?![a-z])/g, "/"],
  [/\\le(?:q|qslant)?(?![a-z])|<=/g, "≤"],
  [/\\ge(?:q|qslant)?(?![a-z])|>=/g, "≥"],
  [/\\neq?(?![a-z])/g, "≠"],
  [/\\lt(?![a-z])/g, "<"],
  [/\\gt(?![a-z])/g, ">"],
  [/\\in(?![a-z])/g, "∈"],
  [/\\[lr]?vert/g, "|"],
  [/\\lbrace/g, "\\{"],
  [/\\rbrace/g, "\\}"],
  [/ +/g, " "],
  [/^ | $/g, ""],
  [/(?<!\.) ?\.$/, ""],
];

const WITH_THOUSANDS_SEPARATORS = /(?<![\d.]|\d[, ])[1-9]\d{0,2}([, ])\d{3}(?:\1\d{3})*(?!,?\d)/g;

/** Rewrites LaTeX so that each piece has one spelling. A matrix's row break becomes "¶". */
export function tidy(latex: string): string {
  const plain = plainDigits(latex)
    .trim()
    .replace(/[^ -~]/g, (character) => PLAIN[character] ?? character)
    .replace(/[⁰¹²³⁴-⁹]+/g, (digits) => `^{${[...digits].map((digit) => SUPERSCRIPT_DIGITS.indexOf(digit)).join("")}}`);
  const text = SPELLINGS.reduce((soFar, [pattern, spelling]) => soFar.replace(pattern, spelling), plain);
  // Between brackets a comma separates items: (1,200) is a point.
  return /[([]|\\\{/.test(text) ? text : text.replace(WITH_THOUSANDS_SEPARATORS, (digits) => digits.replace(/\D/g, ""));
}
