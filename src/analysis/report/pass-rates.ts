// Words pass@k and pass^k so that rates over different examples never stand together. The page uses it too.

import type { Figures } from "../../records/metadata.js";
import { count, counted, figure } from "./text.js";

type Rated = Pick<Figures, "num_examples" | "num_rollouts" | "pass_at_k" | "pass_all_k" | "pass_examples">;

export interface PassRate {
  /** Such as "pass@2" or "pass^2". */
  name: string;
  rate: number;
  /** Such as "over 2 of 100 examples". It is empty for a rate that covers them all. */
  cover: string;
}

/** pass^1 equals pass@1, so it is given only beside other values of pass^k. */
export function passRates(figures: Rated): { any: PassRate[]; all: PassRate[] } {
  const named = (sign: string, rates: Record<string, number>): PassRate[] =>
    Object.entries(rates).map(([k, rate]) => ({ name: `pass${sign}${k}`, rate, cover: coverOf(figures, k) }));
  const all = named("^", figures.pass_all_k);
  return { any: named("@", figures.pass_at_k), all: all.length > 1 ? all : [] };
}

function coverOf({ pass_examples, num_examples, num_rollouts }: Rated, k: string): string {
  const examples = Object.hasOwn(pass_examples, k) ? pass_examples[k] : undefined;
  // Release 0.1.0 did not count them, but too few rollouts show that some groups are smaller than k.
  if (examples === undefined) return num_rollouts < Number(k) * num_examples ? `over the groups of ${k} or more` : "";
  return examples === num_examples ? "" : `over ${count(examples)} of ${counted(num_examples, "example")}`;
}

const RATES_PER_LINE = 4;

/** Each line has rates over the same examples, and says which unless it is all of them. */
export function passLines(figures: Rated, quote = (name: string): string => name): string[] {
  const { any, all } = passRates(figures);
  return [any, all].flatMap((rates) => linesOf(rates, quote));
}

function linesOf(rates: readonly PassRate[], quote: (name: string) => string): string[] {
  const lines: PassRate[][] = [];
  for (const rate of rates) {
    const last = lines.at(-1);
    if (last && last.length < RATES_PER_LINE && last[0]?.cover === rate.cover) last.push(rate);
    else lines.push([rate]);
  }
  return lines.map((line) => {
    const text = line.map(({ name, rate }) => `${quote(name)} ${figure(rate)}`).join(", ");
    return line[0]?.cover ? `${text} (${line[0].cover})` : text;
  });
}

/** For a line of a table: pass@1, and both rates at the largest k. */
export function passCell(figures: Rated, quote = (name: string): string => name): string {
  const { any, all } = passRates(figures);
  const shown = [...new Set([any[0], any.at(-1), all.at(-1)])].filter((rate) => rate !== undefined);
  return linesOf(shown, quote).join("; ");
}
