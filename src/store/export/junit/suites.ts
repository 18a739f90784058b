import { entryOf } from "../../../core/maps.js";
import type { AtomicFile } from "../../files.js";
import { seconds, type TestCase } from "./test-case.js";
import { startTag } from "./xml.js";

/** A suite's start tag counts its cases, so they wait in memory. Past this much, a suite is written in several parts. */
const MAX_WAITING_LENGTH = 2 ** 25;

/** Sorts test cases into suites, and writes the document. */
export class Suites {
  readonly #file: AtomicFile;
  readonly #waiting = new Map<string, TestCase[]>();
  #waitingLength = 0;
  #hasStarted = false;

  constructor(file: AtomicFile) {
    this.#file = file;
  }

  add(suite: string, testCase: TestCase): void {
    entryOf(this.#waiting, suite, () => []).push(testCase);
    this.#waitingLength += testCase.xml.length;
    // The totals of the whole document are optional, and not known yet.
    if (this.#waitingLength > MAX_WAITING_LENGTH) this.#flush({});
  }

  end(): void {
    this.#flush(totalsOf([...this.#waiting.values()].flat()));
    this.#write("</testsuites>\n");
  }

  #flush(totals: Record<string, string | number>): void {
    if (!this.#hasStarted) {
      this.#write(
        `<?xml version="1.0" encoding="UTF-8"?>\n${startTag("testsuites", { name: "rollpool", ...totals })}\n`,
      );
    }
    this.#hasStarted = true;
    for (const [name, cases] of this.#waiting) {
      const skipped = cases.filter(({ outcome }) => outcome === "skipped").length;
      this.#write(`  ${startTag("testsuite", { name, ...totalsOf(cases), skipped })}\n`);
      for (const { xml } of cases) this.#write(xml);
      this.#write("  </testsuite>\n");
    }
    this.#waiting.clear();
    this.#waitingLength = 0;
  }

  #write(text: string): void {
    this.#file.write(Buffer.from(text));
  }
}

function totalsOf(cases: readonly TestCase[]): Record<string, string | number> {
  return {
    tests: cases.length,
    failures: cases.filter(({ outcome }) => outcome === "failure").length,
    errors: cases.filter(({ outcome }) => outcome === "error").length,
    time: seconds(cases.reduce((sum, { ms }) => sum + ms, 0)),
  };
}
