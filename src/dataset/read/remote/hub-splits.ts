import { posix } from "node:path";
import { z } from "zod";
import { suggest } from "../../../core/validation.js";
import type { HubAddress } from "./hub-address.js";
import { label } from "./hub-card.js";
import { matchFiles } from "./hub-patterns.js";

const patterns = z.union([z.string().transform((one) => [one]), z.array(z.string())]);
export const configsSchema = z.array(
  // The other keys say how the files are parsed. They are checked only for the config that is read.
  z.looseObject({
    config_name: label,
    default: z.boolean().nullish(),
    data_dir: z.string().nullish(),
    data_files: z
      .union([
        patterns.transform((path) => [{ split: "train", path }]),
        z.array(z.object({ split: label, path: patterns })),
      ])
      .nullish(),
  }),
);
type Config = z.output<typeof configsSchema>[number];

const DATA_FILE = /\.(parquet|jsonl|ndjson|json|csv|tsv)(\.gz)?$/i;
const NOT_DATA = /(^|\/)(\.|__|(config|dataset_infos?|dataset_dict|state)\.json$)/;
const SHARD = /(?:^|\/)data\/(\w+)-\d{5}-of-\d{5}[^/]*$/;
const SPLIT_WORDS = {
  train: "train|training",
  validation: "validation|valid|dev|val",
  test: "test|testing|eval|evaluation",
};
/** The branch where the Hub keeps a copy of each dataset as config/split/0000.parquet. */
const CONVERTED = "refs/convert/parquet";

/** Follows the Hub's rules: the card's `configs` if it has them, and otherwise the names of files and folders. */
export function chooseFiles(
  files: string[],
  declared: Config[],
  address: HubAddress,
): { files: string[]; config?: Config } {
  if (address.path) return { files: matchFiles(files, address.path) };
  const converted = address.revision === CONVERTED;
  const data = files.filter(isData);
  const configs: Config[] = converted
    ? [...groupBy(data, (file) => file.split("/")[0]).keys()].map((name) => ({ config_name: name, data_dir: name }))
    : declared;
  const byName = new Map(configs.map((config) => [config.config_name, config]));
  if (byName.size === 0) byName.set("default", { config_name: "default" });
  const defaultConfig = configs.find((config) => config.default) ?? byName.get("default");
  const config = pick("config", byName, address.config ?? defaultConfig?.config_name);
  return { files: filesOfSplit(files, config, address), config };
}

function isData(file: string): boolean {
  return DATA_FILE.test(file) && !NOT_DATA.test(file);
}

function filesOfSplit(files: string[], { data_dir, data_files }: Config, address: HubAddress): string[] {
  const folder = posix.join(data_dir ?? ".", "/").replace(/^\.?\//, "");
  if (data_files) {
    const { path } = pick("split", new Map(data_files.map((one) => [one.split, one])), address.split);
    return [...new Set(path.flatMap((pattern) => matchFiles(files, posix.join(folder, pattern))))];
  }
  const inside = files
    .filter((file) => isData(file) && file.startsWith(folder))
    .map((file) => file.slice(folder.length));
  if (inside.length === 0) {
    throw new Error(`it has no JSONL, JSON, CSV, TSV or Parquet file. Try hf:${address.repo}@${CONVERTED}.`);
  }
  const splits = address.revision === CONVERTED ? groupBy(inside, (file) => file.split("/")[0]) : inferSplits(inside);
  const chosen = pick("split", splits, address.split);
  // A repository often has the same rows in two formats, which must not be read twice.
  const formats = groupBy(chosen, formatOf);
  if (formats.size > 1) {
    const found = [...formats.keys()].join(" and ");
    throw new Error(
      `its split has files in ${found}. Name those to read, as in hf:${address.repo}/${folder}${chosen[0]}.`,
    );
  }
  return chosen.map((file) => folder + file);
}

function formatOf(file: string): string | undefined {
  const extension = DATA_FILE.exec(file)?.[1]?.toLowerCase();
  return extension?.includes("json") ? "json" : extension;
}

/** Groups files into splits by the first rule that names any: the name of a shard, of a folder, or of a file. */
function inferSplits(files: string[]): Map<string, string[]> {
  const byWord = (text: string): string | undefined =>
    Object.entries(SPLIT_WORDS).find(([, words]) =>
      new RegExp(`(^|[-._ \\d/])(${words})([-._ \\d/]|$)`).test(text),
    )?.[0];
  const rules = [
    (file: string) => SHARD.exec(file)?.[1],
    (file: string) => byWord(posix.dirname(file)),
    (file: string) => byWord(posix.basename(file)),
  ];
  return rules.map((rule) => groupBy(files, rule)).find(({ size }) => size > 0) ?? new Map([["train", files]]);
}

function groupBy(files: string[], nameOf: (file: string) => string | undefined): Map<string, string[]> {
  const groups = new Map<string, string[]>();
  for (const file of files) {
    const name = nameOf(file);
    if (name === undefined) continue;
    const group = groups.get(name) ?? [];
    group.push(file);
    groups.set(name, group);
  }
  return groups;
}

/** Gives the option that is wanted, or else the only one. */
function pick<T>(what: "config" | "split", options: Map<string, T>, wanted: string | undefined): T {
  const names = [...options.keys()];
  const found = options.get(wanted ?? (names.length === 1 ? String(names[0]) : ""));
  if (found !== undefined) return found;
  if (wanted !== undefined) throw new Error(`it has no ${what} "${wanted}".${suggest(wanted, names)}`);
  throw new Error(`it has the ${what}s ${names.join(", ")}. Choose one, as in hf:owner/name?${what}=${names[0]}.`);
}
