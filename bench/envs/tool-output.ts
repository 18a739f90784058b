const LINE = 'src/store/journal.ts:42:  const header = readHeader(bytes, "latin1"); // a line of a tool\'s output\n';

/** What the tool `add` returns: the total, and then lines of text up to `bytes`. */
export function toolOutput(total: number, bytes: number): string {
  return bytes === 0 ? String(total) : `${total}\n`.padEnd(bytes, LINE);
}
