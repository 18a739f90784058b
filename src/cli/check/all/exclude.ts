// The list of tasks to leave out, as the lines of a plan.
import type { PlanSettings } from "../../../plan/schema.js";
import type { Exclusion, TaskReport } from "./report.js";

export function exclusionsOf(tasks: readonly TaskReport[], withErrors: boolean): Exclusion[] {
  const lists = new Map<string, Exclusion>();
  for (const { source, split, example_id, status } of tasks) {
    if (status !== "suspect" && !(withErrors && status === "error")) continue;
    const key = JSON.stringify([source, split]);
    const list = lists.get(key) ?? { source, split, ids: [] };
    list.ids.push(example_id);
    lists.set(key, list);
  }
  return [...lists.values()];
}

/** A list takes the place of the one that its source has, so it keeps what the plan leaves out already. */
export function renderExclusions(exclusions: readonly Exclusion[], plan: PlanSettings | undefined): string {
  const blocks = exclusions.map(({ source, split, ids }) => {
    const heading = split === null ? [] : [`# For split = "${split}"`];
    if (source === null) return [...heading, `select.exclude = ${tomlList(ids)}`];
    const own = plan?.sources[source]?.select?.exclude;
    const lists = Object.entries({ ...own, ids: [...(own?.ids ?? []), ...ids] });
    return [
      ...heading,
      `[sources.${/^[\w-]+$/.test(source) ? source : tomlValue(source)}.select.exclude]`,
      ...lists.flatMap(([key, values]) => (values.length > 0 ? `${key} = ${tomlList(values)}` : [])),
    ];
  });
  return blocks.map((lines) => lines.join("\n")).join("\n\n");
}

const MAX_LINE_LENGTH = 100;

function tomlList(values: readonly (number | string)[]): string {
  const items = [...new Set(values)].map(tomlValue);
  const line = `[${items.join(", ")}]`;
  return line.length <= MAX_LINE_LENGTH ? line : `[\n${items.map((item) => `  ${item},\n`).join("")}]`;
}

/** TOML reads JSON's strings. What a terminal would not show as it is gets an escape too. */
function tomlValue(value: number | string): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value).replace(/[\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, escaped);
}
