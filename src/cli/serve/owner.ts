// The program that started `rollpool serve --owned`. It writes one line of JSON to stdin, and keeps stdin open.
import { createInterface } from "node:readline";

export interface Owner {
  /** Its first line, or undefined if it left without writing one. */
  request: Promise<string | undefined>;
  /** Resolves at a second line, or when stdin closes, which the system sees to however the owner ends. */
  left: Promise<void>;
}

export function listenToOwner(): Owner {
  const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
  const nextLine = (): Promise<string | undefined> =>
    lines.next().then(
      ({ value }) => value,
      () => undefined,
    );
  const request = nextLine();
  const left = request.then(nextLine).then(() => {});
  return { request, left };
}
