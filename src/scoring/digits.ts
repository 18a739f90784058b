const DIGIT = /\p{Nd}/u;
const OTHER_DIGIT = /[^\P{Nd}0-9]/gu;
/** Full-width and Arabic marks count only between their own digits: after "18", a "，" is a sentence's comma. */
const OTHER_MARK = /(?<=[^\P{Nd}0-9])[．，／٫٬](?=\p{Nd})|－(?=\p{Nd})/gu;
const PLAIN_MARKS: Record<string, string> = { "．": ".", "，": ",", "／": "/", "٫": ".", "٬": ",", "－": "-" };

/** Unicode gives each script ten digits in a row, from zero. Some of those rows follow one another with no gap. */
function valueOfDigit(digit: string): string {
  const code = digit.codePointAt(0) ?? 0;
  let first = code;
  while (DIGIT.test(String.fromCodePoint(first - 1))) first--;
  return String((code - first) % 10);
}

/** Writes the digits of any script, such as １８ or ১৮, as 0 to 9. */
export function plainDigits(text: string): string {
  if (!/[\u0660-\uffff]/.test(text)) return text;
  return text.replace(OTHER_MARK, (mark) => PLAIN_MARKS[mark] ?? mark).replace(OTHER_DIGIT, valueOfDigit);
}
