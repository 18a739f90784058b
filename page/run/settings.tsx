import type { Metadata } from "../../src/records/metadata.js";
import { Facts } from "../transcript/text.js";

/** The summary shows these. */
const SHOWN = /^(avg_.*|pass_at_k|pass_all_k|pass_examples|sources|stop_conditions|errors|warnings|reward_histogram)$/;

export function Settings({ metadata }: { metadata: Metadata }) {
  return (
    <div class="card">
      <Facts of={Object.fromEntries(Object.entries(metadata).filter(([name]) => !SHOWN.test(name)))} />
    </div>
  );
}
