import { readFileSync } from "node:fs";
import { dirname, isAbsolute, relative, resolve, sep } from "node:path";
import { parse, TomlError } from "smol-toml";
import { messageOf, RollpoolError } from "../core/errors.js";
import { canonicalJson, isObject, type Json, type JsonObject, toJson, tryParseJson } from "../core/json.js";
import { validate } from "../core/validation.js";
import { hint, words } from "../core/wording.js";
import { digest } from "../records/identity.js";
import { type Frozen, frozenSchema, type PlanSettings, planFileSchema, planSchema } from "./schema.js";

export interface PlanFile {
  /** Its paths are relative to this. */
  dir: string;
  /** Of a run file's text, or of what a manifest says: a checkout or a formatter may lay that out anew. */
  hash: string;
  plan: PlanSettings;
  frozen: Frozen | undefined;
}

const VARIABLE = /^[A-Za-z_]\w*$/;

/** Reads a run file, or the manifest that was frozen from one. */
export function readPlan(path: string): PlanFile {
  const dir = dirname(resolve(path));
  const text = readText(path);
  if (/\.json$/i.test(path) || /^\s*\{/.test(text)) {
    const json = tryParseJson(text);
    if (json === undefined)
      throw new RollpoolError("INVALID_PLAN", `${path} is not valid JSON. Restore it, or freeze its run file again.`);
    if (Array.isArray(json)) {
      const message = words`${path} is not a manifest: expected object, received array.${hint("dataset-as-plan")}`;
      throw new RollpoolError("INVALID_PLAN", message);
    }
    const frozen = validate(frozenSchema, json, "INVALID_PLAN", `${path} is not a manifest`);
    // The order of the sources is that of the rows.
    const hash = digest(canonicalJson([frozen, Object.keys(frozen.plan.sources)]));
    return { dir, hash, plan: frozen.plan, frozen };
  }
  const { defaults = {}, sources, ...settings } = validate(planFileSchema, parseToml(text, path), "INVALID_PLAN", path);
  // `validate` would repeat the value, and freezing would write it down.
  if ([settings, ...Object.values(settings.models ?? {})].some(({ api_key_var: name }) => name && !VARIABLE.test(name)))
    throw new RollpoolError(
      "INVALID_PLAN",
      `${path}: api_key_var must be the name of an environment variable, and not the key itself.`,
    );
  const resolved = Object.entries(sources).map(([name, source]) => {
    const tables = (["args", "select", "sampling"] as const).filter((key) => defaults[key] ?? source[key]);
    return [
      name,
      {
        ...defaults,
        ...source,
        ...Object.fromEntries(tables.map((key) => [key, { ...defaults[key], ...source[key] }])),
      },
    ];
  });
  return {
    dir,
    hash: digest(text),
    plan: validate(planSchema, { ...settings, sources: Object.fromEntries(resolved) }, "INVALID_PLAN", path),
    frozen: undefined,
  };
}

function readText(path: string): string {
  try {
    const bytes = readFileSync(path);
    const encoding = bytes[0] === 0xff ? "utf-16le" : bytes[0] === 0xfe ? "utf-16be" : "utf-8";
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch (thrown) {
    throw new RollpoolError("INVALID_PLAN", `${path} cannot be read as UTF-8 text: ${messageOf(thrown)}.`);
  }
}

function parseToml(text: string, path: string): Json {
  try {
    return toJson(parse(text), path);
  } catch (thrown) {
    if (!(thrown instanceof TomlError)) throw thrown;
    // The rest of its message quotes the file.
    const why = thrown.message.split("\n")[0]?.replace(/^Invalid TOML document: /, "");
    throw new RollpoolError("INVALID_PLAN", `${path}, line ${thrown.line}, column ${thrown.column}: ${why}.`);
  }
}

export const RELATIVE = /^\.\.?\//;

/** Changes each text that starts with ./ or ../, which is how a plan marks a path. */
export function mapPaths<T extends Json>(value: T, change: (path: string) => string): T;
export function mapPaths(value: Json, change: (path: string) => string): Json {
  if (typeof value === "string") return RELATIVE.test(value) ? change(value) : value;
  if (Array.isArray(value)) return value.map((item) => mapPaths(item, change));
  if (!isObject(value)) return value;
  const changed: JsonObject = Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, mapPaths(item, change)]),
  );
  return changed;
}

/** A path as a plan in `dir` would write it. */
export function pathFrom(dir: string, absolute: string): string {
  const path = relative(dir, absolute).replaceAll(sep, "/");
  return RELATIVE.test(path) || isAbsolute(path) ? path : `./${path}`;
}
