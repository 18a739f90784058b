import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { toChart } from "./chart.js";
import { type Results, toManualMarkdown } from "./markdown.js";

/** The latest results of each scenario. A ratio never spans two of them. */
export type Saved = Record<string, Results>;

const BLOCK = /(?<=<!-- results: ([\w -]+) -->\n).*?(?=<!-- \/results -->)/gs;

export function readSaved(file: string): Saved {
  return existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {};
}

export function combine(saved: Saved, scenarios: readonly string[]): Results {
  const all = scenarios.flatMap((name) => saved[name] ?? []);
  const distinct = (key: "machine" | "data"): string => [...new Set(all.map((one) => one[key]))].join(" and ");
  return {
    machine: distinct("machine"),
    data: distinct("data"),
    contestants: Object.assign({}, ...all.map((one) => one.contestants)),
    tables: all.flatMap((one) => one.tables),
    targets: all.flatMap((one) => one.targets),
  };
}

/** Rewrites each `<!-- results: SCENARIO... -->` block in the docs whose scenarios have all been run. */
export function publish(saved: Saved): void {
  for (const name of readdirSync("docs").filter((file) => file.endsWith(".md"))) {
    const page = readFileSync(`docs/${name}`, "utf8").replace(BLOCK, (before, list: string) => {
      const scenarios = list.split(" ");
      return scenarios.every((scenario) => saved[scenario]) ? toManualMarkdown(combine(saved, scenarios)) : before;
    });
    writeFileSync(`docs/${name}`, page);
  }
  if (saved.gsm8k && saved.tools) writeFileSync("docs/performance.svg", toChart(combine(saved, ["gsm8k", "tools"])));
}
