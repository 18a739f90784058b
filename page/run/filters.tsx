import { valueLabel } from "../../src/analysis/report/comparison.js";
import { oneLine } from "../../src/analysis/report/text.js";
import { FILTERS } from "../../src/analysis/view/portable/select.js";
import { SIEVES } from "../../src/analysis/view/portable/sieve.js";
import { type Changes, linkWith } from "../address.js";
import { Choice, Field } from "../field.js";
import { useKeys } from "../keys.js";
import type { RunProps } from "./props.js";

const NO_FILTERS = Object.fromEntries([...FILTERS, ...SIEVES].map((name) => [name, null]));
/** Another list starts at its top. */
export const RELISTED = { from: null };

/** A link to exactly the rollouts that a figure counts. */
export function linkToOnly(filter: Changes): string {
  return linkWith({ ...NO_FILTERS, ...RELISTED, tab: null, ...filter });
}

export function Filters({ run: { metadata }, params }: RunProps) {
  const outcome = params.get("outcome");
  const outcomes = [
    [null, "All", "Every rollout"],
    ["passed", "Passed", `A reward of ${metadata.pass_threshold} or more`],
    ["low", "Not passed", `A reward under ${metadata.pass_threshold}`],
    ["failed", "Failures", "Could not be run or scored, and has no reward"],
    ["truncated", "Truncated", "Ran out of tokens or context"],
  ] as const;
  useKeys({
    "/": () => document.getElementById("search")?.focus(),
    f: () => location.assign(linkWith({ ...RELISTED, outcome: outcome === "failed" ? null : "failed" })),
  });
  return (
    <div class="toolbar">
      <nav class="segments" aria-label="Outcome">
        {outcomes.map(([value, label, title]) => (
          <a
            key={label}
            href={linkWith({ ...RELISTED, outcome: value })}
            title={title}
            aria-current={value === outcome}
          >
            {label}
          </a>
        ))}
      </nav>
      {metadata.method === "batches" && <Field name="batch" label="Batch" type="number" resets={RELISTED} />}
      <Choice name="source" label="Source" options={Object.keys(metadata.sources)} resets={RELISTED} />
      <Choice name="stop" label="Stop condition" options={Object.keys(metadata.stop_conditions)} resets={RELISTED} />
      <Choice name="error" label="Error" options={Object.keys(metadata.errors)} resets={RELISTED} />
      <Field name="min" label="Min reward" type="number" resets={RELISTED} />
      {params.has("below") ? (
        <Field key="below" name="below" label="Reward under" type="number" resets={RELISTED} />
      ) : (
        <Field key="max" name="max" label="Max reward" type="number" resets={RELISTED} />
      )}
      <Field name="search" label="Search transcripts" type="search" resets={RELISTED} />
      {params.has("cause") && <Chosen label="One cause" without={{ cause: null }} />}
      {(params.has("value") || params.has("no_value")) && (
        <Chosen
          label={`${params.get("by") ?? "task"}: ${valueLabel(params.get("value"), oneLine)}`}
          without={{ value: null, no_value: null }}
        />
      )}
      {Object.keys(NO_FILTERS).some((name) => params.has(name)) && (
        <a href={linkWith({ ...NO_FILTERS, ...RELISTED })}>Clear</a>
      )}
    </div>
  );
}

/** A filter that a link has set, and that has no field of its own. */
function Chosen({ label, without }: { label: string; without: Changes }) {
  return (
    <a class="button primary" href={linkWith({ ...RELISTED, ...without })} title="Take this filter away">
      {label} ×
    </a>
  );
}
