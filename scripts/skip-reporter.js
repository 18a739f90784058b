// Ends a test run with why tests were skipped, and which passed only on a retry. vitest's own reporter says neither.
export default class SkipReporter {
  onTestRunEnd(modules) {
    const counts = new Map();
    for (const test of modules.flatMap((module) => [...module.children.allTests("skipped")])) {
      // A test that a filter left out has no note.
      const { note } = test.result();
      if (note) counts.set(note, (counts.get(note) ?? 0) + 1);
    }
    for (const [note, count] of counts) console.log(`Skipped ${count}: ${note}`);
    // A retry is meant for a slow machine. A test that often needs one is hiding a race.
    for (const test of modules.flatMap((module) => [...module.children.allTests("passed")])) {
      if (test.diagnostic()?.flaky) console.log(`Passed only on a retry: ${test.fullName}`);
    }
  }
}
