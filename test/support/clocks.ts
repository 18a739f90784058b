// Some tests need a limit that ends a hang, and that healthy work beside the hang must meet. No one value is both
// quick to wait for and safe on a loaded machine, so such a test starts short and is tried again with longer times.
import { TestRunner } from "vitest";

const GROWTH = 4;

/** The options of a test that takes its times from `scaled`. */
export const LONGER_ON_RETRY = { retry: 2, timeout: 240_000 };

/** `ms` on a test's first try, and four times as long on each try after it. */
export function scaled(ms: number) {
  const retries = TestRunner.getCurrentTest()?.result?.retryCount ?? 0;
  return ms * GROWTH ** retries;
}
