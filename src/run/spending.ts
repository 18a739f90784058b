// What a run does about money, apart from counting it: it finds its prices, and remembers what failed groups cost.
import { paidCallsOf, toDiscardedCall } from "../cost/charge.js";
import { choosePrices, type PricedRole } from "../cost/prices.js";
import { callsOfReplaced } from "../cost/replaced-calls.js";
import { linesOf, storedResultsOf, summariesOf, toBlock } from "../records/group-block.js";
import type { RunHeader } from "../records/metadata.js";
import type { PaidCall, Prices } from "../records/price.js";
import type { SavedReply } from "../records/saved-replies.js";
import { POLICY, type Summary, summarise } from "../records/summary.js";
import { withChangesAccepted } from "../store/changes.js";
import { differences, readRunHeader } from "../store/resume.js";
import type { CallScope } from "./call-scope.js";
import type { CheckedRun } from "./options.js";

/** The price of each model that the run calls. A scripted policy is no model, and has none. */
export function pricesOf(
  { settings }: CallScope,
  options: CheckedRun,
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

/**
 * Adds the model calls of a group that failed to the block that replaces it. They were paid for, and so stay part of
 * the run's usage and cost, in the same write that removes their rollouts.
 */
export function withEarlierCalls(block: Buffer, failed: readonly Summary[], prices: Prices): Buffer {
  return withMoreCalls(block, prices, (result, index) => {
    const replaced = failed[index];
    return replaced ? callsOfReplaced(replaced, result, prices) : [];
  });
}

/** Counts the saved replies that a group's back end could not take, since it is of an earlier release. */
export function withUnusedReplies(block: Buffer, replies: readonly SavedReply[], prices: Prices): Buffer {
  return withMoreCalls(block, prices, (_, index) =>
    replies.filter(({ rollout }) => rollout === index).map(toDiscardedCall),
  );
}

function withMoreCalls(
  block: Buffer,
  prices: Prices,
  callsFor: (result: Summary, index: number) => PaidCall[],
): Buffer {
  const summaries = summariesOf(block);
  const added = summaries.map(callsFor);
  if (added.every((calls) => calls.length === 0)) return block;
  const lines = storedResultsOf(block).flatMap((result, index) => {
    const paid_calls = [...(added[index] ?? []), ...paidCallsOf(summarise(result), prices)];
    return linesOf({ ...result, timing: { ...result.timing, paid_calls } });
  });
  return toBlock(lines);
}
