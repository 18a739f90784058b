/** A JSON number, or its text if it is an integer that a double would round, or is beyond a double's range. */
export function exactNumber(text: string): number | string {
  const number = Number(text);
  return Number.isSafeInteger(number) || (Number.isFinite(number) && /[.e]/i.test(text)) ? number : text;
}

const MAX_WALKED_DEPTH = 500;

function mayBeRounded(value: unknown, depth: number): boolean {
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  if (typeof value !== "object" || value === null) return false;
  if (depth > MAX_WALKED_DEPTH) return true;
  for (const item of Object.values(value)) {
    if (mayBeRounded(item, depth + 1)) return true;
  }
  return false;
}

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.e+-]*/gi;

/**
 * Parses JSON, and gives each number as `exactNumber` would. It quotes the long ones and parses again, because a
 * reviver on Node 20 cannot see a number's text.
 */
export function parseExactly(source: string): unknown {
  const value: unknown = JSON.parse(source);
  if (!mayBeRounded(value, 0)) return value;
  const quote = (token: string): string =>
    token.startsWith('"') || typeof exactNumber(token) === "number" ? token : `"${token}"`;
  return JSON.parse(source.replace(STRING_OR_NUMBER, quote));
}
