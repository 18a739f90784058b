import { messageOf } from "../../core/errors.js";
import type { RunHeader } from "../../records/metadata.js";
import type { StoredResult } from "../../records/result.js";
import { disagreements, type Problems } from "../audit-problems.js";
import { BATCHES, RESULTS } from "../files.js";
import { readResults } from "../results.js";
import { groupsOf, summariseBatch } from "../statistics/batch-summary.js";
import type { Saved } from "./commit.js";
import { savedBatches } from "./read.js";

/** Checks each line of batches.jsonl against its rollouts. It holds one batch at a time. */
export async function auditBatches(dir: string, header: RunHeader, saved: Saved, problems: Problems): Promise<void> {
  const lines = readResults(dir, false, saved.rollouts);
  let before = { index: -1, rollouts: 0 };
  try {
    for await (const [{ index, policy_version, summary, end }] of savedBatches(dir, saved)) {
      const report = (what: string): void => problems.ofLine(BATCHES, undefined, `batch ${index} ${what}`);
      if (index <= before.index) report(`follows batch ${before.index}`);
      const rollouts: StoredResult[] = [];
      for (let count = before.rollouts; count < end.rollouts; count++) {
        const next = await lines.next();
        if (next.done) break;
        const { written, number } = next.value;
        if (!written) continue;
        if (written.batch !== index) problems.ofLine(RESULTS, number, `has batch ${written.batch}, and not ${index}`);
        rollouts.push(written);
      }
      const actual = summariseBatch(groupsOf(rollouts), {
        policyVersion: policy_version,
        passThreshold: header.pass_threshold,
        numDropped: summary.num_dropped,
      });
      for (const { path, said, found } of disagreements(summary, actual)) {
        report(`has ${path} ${said}, but its results give ${found}`);
      }
      before = { index, rollouts: end.rollouts };
    }
  } catch (thrown) {
    problems.ofRun(messageOf(thrown));
  } finally {
    await lines.return(false);
  }
}
