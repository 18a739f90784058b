import { startModel } from "./model-server.js";
import { fixture } from "./scratch.js";

export const SLOTS = fixture("conformance/slots.mjs");

/** Holds back the first call for each question until `release`, and echoes the others at once. */
export async function startModelWithStragglers() {
  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  const seen = new Set<string>();
  const model = await startModel(({ last }) => {
    if (seen.has(last)) return last;
    seen.add(last);
    return released.then(() => last);
  });
  return { ...model, release };
}

/** The most rollouts that were between `setup` and `cleanup` at once. */
export function peakOpen(events: string[]) {
  let open = 0;
  return Math.max(...events.map((event) => (open += event === "setup" ? 1 : -1)));
}
