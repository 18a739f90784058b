// Which entries of a plan's matrix run, and with what flags.
import { canonicalJson, type JsonObject } from "../../core/json.js";
import { suggest } from "../../core/validation.js";
import { refuseDrift } from "../../plan/drift.js";
import { entriesOf, type MatrixEntry, namesServer, sendsNoKey, settingsOfEntry } from "../../plan/matrix.js";
import type { PlanFile } from "../../plan/read.js";
import type { PlanSettings } from "../../plan/schema.js";
import { readSamplingArgs, withoutOverridden } from "../../records/sampling.js";
import { samplingOf } from "../flags/model.js";
import type { Entry } from "../matrix/entries.js";
import { log } from "../terminal.js";
import { UsageError } from "../usage-error.js";
import { flagDrift, type PlanFlags, withFlags } from "./flags.js";

/** The entries that -m or --matrix names, or else all of the plan's. It is empty for a plan that is run as it stands. */
export function chosenEntries({ plan, frozen }: PlanFile, flags: PlanFlags): Entry[] {
  const written = entriesOf(plan);
  const { matrix = flags.model === undefined || written.length === 0 ? undefined : [flags.model], ...rest } = flags;
  const chosen = matrix
    ? [...new Set(matrix.flatMap((name) => entriesNamed(name, written, frozen !== undefined)))]
    : written;
  if (chosen.length === 0) return [];
  if (flags.model !== undefined && chosen.length > 1)
    throw new UsageError(`The plan has ${chosen.length} entries of ${flags.model}. Name one, or use --matrix for all.`);
  checkServerFlags(chosen, flags);
  if (!matrix) noteUnused(plan, written);
  const entries = chosen.map((entry) => {
    const settings = settingsOfEntry(plan, entry);
    const given = { ...(namesServer(entry) ? withoutServer(rest) : rest), model: entry.model };
    // Without a matrix of its own, a manifest pins its one model against those of --matrix.
    if (frozen) refuseDrift(flagDrift(written.length > 0 ? settings : plan, given));
    const samplingArgs = withFlagSampling(entry, flags);
    const own = {
      ...withFlags(settings, given),
      model: entry.model,
      samplingArgs,
      sendsNoKey: sendsNoKey(plan, entry),
    };
    return { name: entry.name, flags: own };
  });
  checkSamplingStillDiffers(chosen, flags);
  return entries;
}

/** A name that is neither an entry's nor its model's stands for a model on the plan's own server. */
function entriesNamed(name: string, written: readonly MatrixEntry[], isFrozen: boolean): MatrixEntry[] {
  const byName = written.filter((entry) => entry.name === name);
  const found = byName.length > 0 ? byName : written.filter(({ model }) => model === name);
  if (found.length > 0) return found;
  if (written.length > 0) {
    const names = written.map((entry) => entry.name);
    if (isFrozen) refuseDrift([`the matrix has ${names.join(", ")}, and no ${name}`]);
    log(
      `note: "${name}" is no entry of the plan's matrix, so it runs on the plan's own server.${suggest(name, names)}`,
    );
  }
  return [{ name, model: name }];
}

function withoutServer({ provider: _, apiBaseUrl: __, apiKeyVar: ___, header: ____, ...flags }: PlanFlags): PlanFlags {
  return flags;
}

function checkServerFlags(
  entries: readonly MatrixEntry[],
  { provider, apiBaseUrl, apiKeyVar, header }: PlanFlags,
): void {
  if ((provider ?? apiBaseUrl ?? apiKeyVar ?? header) === undefined || !entries.every(namesServer)) return;
  throw new UsageError(
    "-b, -k, --provider and --header are for entries with no base_url, api_key_var or provider, and each of these has one. Change the entries instead.",
  );
}

function noteUnused(plan: PlanSettings, entries: readonly MatrixEntry[]): void {
  for (const key of ["model", "api_key_var"] as const) {
    if (plan[key] === undefined || entries.some((entry) => settingsOfEntry(plan, entry)[key] === plan[key])) continue;
    log(`note: No entry of the matrix uses the ${key} at the top of the plan. To use it, put it in an entry.`);
  }
}

function withFlagSampling({ sampling }: MatrixEntry, flags: PlanFlags): JsonObject {
  const given = readSamplingArgs(samplingOf(flags));
  return { ...withoutOverridden(readSamplingArgs(sampling), given), ...given };
}

/** Otherwise two rows of the leaderboard would be named for a difference that their runs do not have. */
function checkSamplingStillDiffers(entries: readonly MatrixEntry[], flags: PlanFlags): void {
  const overridden = ({ sampling }: MatrixEntry): string => {
    const own = readSamplingArgs(sampling);
    const kept = withoutOverridden(own, readSamplingArgs(samplingOf(flags)));
    return canonicalJson(Object.fromEntries(Object.entries(own).filter(([key]) => !Object.hasOwn(kept, key))));
  };
  for (const entry of entries) {
    const other = entries.find((one) => one.model === entry.model && overridden(one) !== overridden(entry));
    if (other === undefined) continue;
    throw new UsageError(
      `-t, -T or -S would replace the sampling in which "${entry.name}" and "${other.name}" differ. Leave the flag out, or pick one entry with -m.`,
    );
  }
}
