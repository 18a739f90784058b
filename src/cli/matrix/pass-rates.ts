import { passCell } from "../../analysis/report/pass-rates.js";
import { oneLine, table } from "../../analysis/report/text.js";
import type { Metadata } from "../../records/metadata.js";
import { hasLabelSources } from "../../store/statistics/label-sources.js";

/** A line for each entry in each source. With one rollout a row there is only pass@1, and so no table. */
export function renderPassRates(entries: readonly { name: string; metadata: Metadata | null }[]): string[] {
  const finished = entries.flatMap(({ name, metadata }) => (metadata ? { name, metadata } : []));
  const grouped = finished.find(({ metadata }) => metadata.num_rollouts > metadata.num_examples);
  if (!grouped) return [];
  const rows = finished.flatMap(({ name, metadata }) => {
    const sources = hasLabelSources(metadata) ? [] : Object.entries(metadata.sources);
    if (sources.length === 0) return [[oneLine(name), passCell(metadata) || "none"]];
    return sources.map(([source, figures]) => [oneLine(name), oneLine(source), passCell(figures) || "none"]);
  });
  const heading = `Pass rates, where a reward of ${grouped.metadata.pass_threshold} or more passes`;
  return [[heading, ...table(rows)].join("\n")];
}
