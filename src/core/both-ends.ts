/** Puts `gap` in place of the middle of a text that is longer than `maxLength`. No character is cut in two. */
export function bothEnds(text: string, maxLength: number, gap = " … "): string {
  if (text.length <= maxLength) return text;
  const start = text.slice(0, maxLength / 2).replace(/\p{Surrogate}$/u, "");
  const end = text.slice(-maxLength / 2).replace(/^\p{Surrogate}/u, "");
  return start + gap + end;
}
