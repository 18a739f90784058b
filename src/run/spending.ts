// What a run does about money, apart from counting it: it finds its prices, and remembers calls that were made in vain.
import { paidCallsOf, toDiscardedCall } from "../cost/charge.js";
import { choosePrices, type PricedRole } from "../cost/prices.js";
import { blockOf, storedResultsOf } from "../records/group-block.js";
import type { RunHeader } from "../records/metadata.js";
import type { PaidCall, Prices } from "../records/price.js";
import type { StoredResult } from "../records/result.js";
import type { SavedReply } from "../records/saved-replies.js";
import { POLICY, summarise } from "../records/summary.js";
import { withChangesAccepted } from "../store/changes.js";
import { differences, readRunHeader } from "../store/resume.js";
import type { CallScope } from "./call-scope.js";
import type { CheckedRun } from "./options.js";

/** The price of each model that the run calls. A scripted policy is no model, and has none. */
export function pricesOf(
  { settings }: CallScope,
  options: Pick<CheckedRun, "price" | "models" | "resume">,
  header: RunHeader,
  dir: string | undefined,
): Promise<Prices> {
  const { policy, replicas, models } = settings;
  const roles: PricedRole[] = [];
  if (policy !== null && policy !== "baseline") {
    const { service_tier } = header.sampling_args;
    const serviceTier = typeof service_tier === "string" ? service_tier : undefined;
    roles.push({ role: POLICY, routes: [policy, ...replicas], given: options.price, serviceTier });
  }
  for (const [role, route] of Object.entries(models)) {
    roles.push({ role, routes: [route], given: options.models[role]?.price });
  }
  return choosePrices(roles, options.resume && dir !== undefined ? savedPrices(dir, header) : {});
}

function savedPrices(dir: string, header: RunHeader): Prices {
  try {
    const saved = readRunHeader(dir);
    return saved?.prices && differences(withChangesAccepted(saved, header), header).length === 0 ? saved.prices : {};
  } catch {
    // Opening the folder for writing comes next, and says what is wrong with it.
    return {};
  }
}

/** Counts the saved replies that a group's back end could not take, since it is of an earlier release. */
export function withUnusedReplies(block: Buffer, replies: readonly SavedReply[], prices: Prices): Buffer {
  const results = storedResultsOf(block).map((result) => {
    const unused = replies.filter(({ rollout }) => rollout === result.rollout_index);
    return withCalls(result, unused.map(toDiscardedCall), prices);
  });
  return blockOf(results);
}

/** Adds model calls that were made before a result's own. */
export function withCalls(result: StoredResult, added: readonly PaidCall[], prices: Prices): StoredResult {
  if (added.length === 0) return result;
  const paid_calls = [...added, ...paidCallsOf(summarise(result), prices)];
  return { ...result, timing: { ...result.timing, paid_calls } };
}
