import { setTimeout as sleep } from "node:timers/promises";
import type { RolloutResult } from "rollpool";
import { type Received, startModel } from "../support/model-server.js";
import { fixture } from "../support/scratch.js";

export const TALKER = fixture("runs/talker.mjs");
/** The stand-in reports 10 tokens in and 5 out, so each call costs a dollar. */
const DOLLAR_A_CALL = { input: 50_000, output: 100_000 };
export const TOKENS_A_CALL = 15;
/** Longer than a group must live before it saves its replies. */
export const A_MOMENT_MS = 300;

/** A model that never gives the same reply twice. It holds back the calls that `isHeld` picks, until `open`. */
export async function startSampler(isHeld: (request: Received) => boolean = () => false) {
  const served: string[] = [];
  const held: Received[] = [];
  let isOpen = false;
  const model = await startModel(async (request) => {
    if (!isOpen && isHeld(request)) {
      held.push(request);
      return undefined;
    }
    await sleep(Math.random() * 10);
    if (request.dropped) return undefined;
    served.push(`sample ${served.length}`);
    return served.at(-1);
  });
  const open = () => {
    isOpen = true;
  };
  return { ...model, served, held, open, options: { ...model.options, price: DOLLAR_A_CALL } };
}

export const repliesOf = (rollouts: RolloutResult[]) =>
  rollouts.flatMap(({ trajectory }) => trajectory.map(({ reply }) => reply.content));
