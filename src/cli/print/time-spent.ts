import { counted, percent } from "../../analysis/report/text.js";
import type { Metadata } from "../../records/metadata.js";

/** Shares, since rollouts overlap and their times add up to more than the run's. */
export function timeShares({ model_ms, env_ms, scoring_ms, waiting_ms }: Metadata["timing"]): string {
  const parts = { model: model_ms, environment: env_ms, scoring: scoring_ms, waiting: waiting_ms };
  const total = model_ms + env_ms + scoring_ms + waiting_ms;
  return Object.entries(parts)
    .map(([name, ms]) => `${name} ${percent(ms, total)}`)
    .join(", ");
}

/** A smaller share is not worth a change to the environment. */
const NOTABLE_HELD_SHARE = 0.01;

/** What it cost that rollouts could not give their slots back. */
export function heldSlots({ model_ms, env_ms, scoring_ms, waiting_ms, held_ms }: Metadata["timing"]): string[] {
  const total = model_ms + env_ms + scoring_ms + waiting_ms;
  if (held_ms <= NOTABLE_HELD_SHARE * total) return [];
  return [
    `${percent(held_ms, total)} of slot time was idle: rollouts that had ended held their slots to wait for their siblings.`,
    "The environment has both scoreGroup and cleanup. Raise -c to make up for it, if there is room for more rollouts.",
  ];
}

interface Load {
  /** How busy each event loop that ran the environment was, from 0 to 1. */
  loops: readonly number[];
  inProcess: boolean;
  cores: number;
}

const SATURATED = 0.85;
/** A shorter run is mostly start-up, which keeps any loop busy. */
const MIN_RUN_MS = 5000;

/** What to change when the environment's own work, and not the model, set the pace. */
export function saturationAdvice({ timing }: Metadata, { loops, inProcess, cores }: Load): string | undefined {
  const busy = loops.reduce((sum, loop) => sum + loop, 0) / Math.max(1, loops.length);
  if (timing.total_ms < MIN_RUN_MS || busy < SATURATED) return undefined;
  const who = inProcess
    ? "This process was"
    : `${counted(loops.length, "worker")} ${loops.length > 1 ? "were" : "was"}`;
  const change =
    loops.length < cores
      ? `Try -w ${cores}, a worker for each core.`
      : `This machine has ${counted(cores, "core")}, so only more cores or a cheaper environment will help.`;
  return `${who} busy ${Math.round(busy * 100)}% of the time, which held the run back. ${change}`;
}
