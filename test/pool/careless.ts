import { setTimeout as sleep } from "node:timers/promises";
import { startModel, toolCall } from "../support/model-server.js";
import { fixture } from "../support/scratch.js";

export const CARELESS = fixture("pool/careless.mjs");

export const inputsOf = (answers: string[]) => answers.map((answer, row) => ({ question: `row ${row}`, answer }));

/** A model that calls the tool until a rollout has had this many turns. Its replies take up to `maxDelayMs`. */
export function startWorkingModel(turns: number, maxDelayMs = 30) {
  let calls = 0;
  return startModel(async ({ body }) => {
    if (maxDelayMs > 0) await sleep((++calls * 37) % maxDelayMs);
    const taken = body.messages.filter(({ role }) => role === "assistant").length;
    return taken + 1 < turns ? toolCall("work") : "done";
  });
}
