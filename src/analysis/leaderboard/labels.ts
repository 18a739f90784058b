// Names that tell apart the rows of one model, and the columns of one environment.

import { canonicalJson } from "../../core/json.js";
import { groupBy } from "../../core/maps.js";

export type Settings = Record<string, unknown>;

export interface Labelled {
  name: string;
  /** What may set it apart from others of its name. A later list is used only where the earlier ones do not suffice. */
  settings: Settings[];
}

const MAX_VALUE_LENGTH = 40;

/** Returns a unique label for each: its name, and in brackets the settings in which its namesakes differ. */
export function labelsOf(all: readonly Labelled[]): string[] {
  const entries = all.map((one) => ({ ...one, details: [] as string[] }));
  const labelOf = ({ name, details }: (typeof entries)[number]): string =>
    details.length > 0 ? `${name} (${details.join(", ")})` : name;
  const levels = Math.max(0, ...all.map(({ settings }) => settings.length));
  for (let level = 0; level <= levels; level++) {
    for (const alike of groupBy(entries, labelOf).values()) {
      if (alike.length === 1) continue;
      const details = differences(alike.map(({ settings }, at) => settings[level] ?? { number: at + 1 }));
      for (const [at, entry] of alike.entries()) entry.details.push(...(details[at] ?? []));
    }
  }
  return entries.map(labelOf);
}

/** For each table of settings, those that the others do not all share. */
function differences(tables: readonly Settings[]): string[][] {
  const textOf = (table: Settings, key: string): string => {
    const value = (Object.hasOwn(table, key) ? table[key] : null) ?? "unset";
    return typeof value === "string" ? value : canonicalJson(value);
  };
  const keys = [...new Set(tables.flatMap((table) => Object.keys(table)))];
  const differing = keys.filter((key) => new Set(tables.map((table) => textOf(table, key))).size > 1);
  return tables.map((table) => differing.map((key) => `${key} ${ending(textOf(table, key))}`));
}

/** Paths and URLs differ at their ends. */
function ending(text: string): string {
  const characters = [...text];
  return characters.length > MAX_VALUE_LENGTH ? `…${characters.slice(1 - MAX_VALUE_LENGTH).join("")}` : text;
}
