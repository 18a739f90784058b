import { readFileSync } from "node:fs";
import { dirname, isAbsolute, relative, resolve, sep } from "node:path";
import { parse, TomlError } from "smol-toml";
import type { z } from "zod";
import { messageOf, RollpoolError } from "../core/errors.js";
import { canonicalJson, isObject, type Json, type JsonObject, toJson, tryParseJson } from "../core/json.js";
import { validate } from "../core/validation.js";
import { hint, words } from "../core/wording.js";
import { digest } from "../records/identity.js";
import { findStrayCharacter, withCharacterNamed } from "./characters.js";
import { checkGatedSources } from "./gates.js";
import { checkMatrix } from "./matrix.js";
import { type Frozen, frozenSchema, type PlanSettings, planFileSchema, planSchema } from "./schema.js";

/** A plan or a manifest, as it was read. */
export interface PlanFile {
  /** The folder that the file's paths are relative to. */
  dir: string;
  text: string;
  /** The hash of a plan's text, or of a manifest's data, since a checkout or a formatter may change its layout. */
  hash: string;
  plan: PlanSettings;
  /** Undefined unless the file is a manifest. */
  frozen: Frozen | undefined;
  /** The absolute path of the manifest that this is, or that it is being frozen into. */
  manifestPath?: string;
}

const VARIABLE_NAME = /^[A-Za-z_]\w*$/;

/** Reads a plan, or the manifest that was frozen from one. */
export function readPlan(path: string): PlanFile {
  const dir = dirname(resolve(path));
  const text = readText(path);
  const isManifest = /\.json$/i.test(path) || /^\s*\{/.test(text);
  const frozen = isManifest ? parseManifest(text, path) : undefined;
  const plan = frozen?.plan ?? parsePlan(text, path);
  checkMatrix(plan);
  checkGatedSources(plan);
  if (!frozen) return { dir, text, hash: digest(text), plan, frozen };
  // Canonical JSON sorts its keys, but the order of the sources decides the order of the rows.
  const hash = digest(canonicalJson([frozen, Object.keys(frozen.plan.sources)]));
  return { dir, text, hash, plan, frozen, manifestPath: resolve(path) };
}

function parseManifest(text: string, path: string): Frozen {
  const json = tryParseJson(text);
  if (Array.isArray(json)) {
    const message = words`${path} is not a manifest: expected object, received array.${hint("dataset-as-plan")}`;
    throw new RollpoolError("INVALID_PLAN", message);
  }
  if (json !== undefined) return validateFile(frozenSchema, json, `${path} is not a manifest`, text);
  const stray = findStrayCharacter(text);
  if (stray) throw new RollpoolError("INVALID_PLAN", `${path}, ${stray.description}`);
  throw new RollpoolError("INVALID_PLAN", `${path} is not valid JSON. Restore it, or freeze its plan again.`);
}

function parsePlan(text: string, path: string): PlanSettings {
  const { defaults = {}, sources, ...settings } = validateFile(planFileSchema, parseToml(text, path), path, text);
  // The schema does not check this, because its message would repeat a key that was put here by mistake.
  const servers = [settings, ...Object.values(settings.models ?? {}), ...(settings.matrix ?? [])];
  if (servers.some(({ api_key_var }) => api_key_var && !VARIABLE_NAME.test(api_key_var))) {
    const message = `${path}: api_key_var must be the name of an environment variable, and not the key itself.`;
    throw new RollpoolError("INVALID_PLAN", message);
  }
  const merged = Object.entries(sources).map(([name, source]) => [name, withDefaults(source, defaults)]);
  return validateFile(planSchema, { ...settings, sources: Object.fromEntries(merged) }, path, text);
}

type WrittenSource = z.output<typeof planFileSchema>["sources"][string];

/** A source's own keys win over the defaults. Its tables are merged with theirs, key by key. */
function withDefaults(source: WrittenSource, defaults: WrittenSource): object {
  const tableKeys = (["args", "select", "sampling"] as const).filter((key) => defaults[key] ?? source[key]);
  const tables = tableKeys.map((key) => [key, { ...defaults[key], ...source[key] }]);
  return { ...defaults, ...source, ...Object.fromEntries(tables) };
}

function validateFile<T>(schema: z.ZodType<T>, value: unknown, subject: string, text: string): T {
  try {
    return validate(schema, value, "INVALID_PLAN", subject);
  } catch (thrown) {
    throw new RollpoolError("INVALID_PLAN", withCharacterNamed(messageOf(thrown), text));
  }
}

/** Windows PowerShell saves text as UTF-16, and the first byte of its byte order mark tells which kind. */
const ENCODING_BY_FIRST_BYTE: Record<number, string> = { 255: "utf-16le", 254: "utf-16be" };

function readText(path: string): string {
  try {
    const bytes = readFileSync(path);
    const encoding = ENCODING_BY_FIRST_BYTE[bytes[0] ?? 0] ?? "utf-8";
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
    const stray = findStrayCharacter(text);
    if (stray && stray.line <= thrown.line) throw new RollpoolError("INVALID_PLAN", `${path}, ${stray.description}`);
    // Only the first line of the parser's message is kept, because the rest quotes the file, which may hold a key.
    const why = thrown.message.split("\n")[0]?.replace(/^Invalid TOML document: /, "");
    throw new RollpoolError("INVALID_PLAN", `${path}, line ${thrown.line}, column ${thrown.column}: ${why}.`);
  }
}

export const RELATIVE_PATH = /^\.\.?\//;

/** Changes each text that starts with ./ or ../, which is how a plan marks a path. */
export function mapPaths<T extends Json>(value: T, change: (path: string) => string): T;
export function mapPaths(value: Json, change: (path: string) => string): Json {
  if (typeof value === "string") return RELATIVE_PATH.test(value) ? change(value) : value;
  if (Array.isArray(value)) return value.map((item) => mapPaths(item, change));
  if (!isObject(value)) return value;
  const changed: JsonObject = Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, mapPaths(item, change)]),
  );
  return changed;
}

/** Writes an absolute path as a plan in `dir` would. */
export function pathFrom(dir: string, absolute: string): string {
  const path = relative(dir, absolute).replaceAll(sep, "/");
  return RELATIVE_PATH.test(path) || isAbsolute(path) ? path : `./${path}`;
}
