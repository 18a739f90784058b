import type { UserNotice } from "../records/call.js";
import type { Metadata } from "../records/metadata.js";
import { faultOf, STRAY_ERROR, type StrayError } from "../records/stray-error.js";

const MAX_FAULTS = 20;
const OTHERS: StrayError = { name: "other", message: `Stray errors beyond the first ${MAX_FAULTS} kinds.`, stack: "" };

/** Counts the stray errors that one call hears of, and tells the user of each fault once. */
export class StrayTally {
  readonly #faults = new Map<string, Metadata["stray_errors"][number]>();
  readonly #onNotice: (notice: UserNotice) => void;

  constructor(onNotice: (notice: UserNotice) => void) {
    this.#onNotice = onNotice;
  }

  get all(): Metadata["stray_errors"] {
    return Array.from(this.#faults.values(), (fault) => ({ ...fault }));
  }

  add(stray: StrayError): void {
    const hasRoom = this.#faults.size < MAX_FAULTS || this.#faults.has(faultOf(stray));
    const counted = hasRoom ? stray : OTHERS;
    const known = this.#faults.get(faultOf(counted));
    if (known) {
      known.count++;
      return;
    }
    this.#faults.set(faultOf(counted), { ...counted, count: 1 });
    if (!hasRoom) return;
    const [frame] = stray.stack.trim().split("\n");
    const where = frame ? ` (${frame})` : "";
    this.#onNotice({ code: STRAY_ERROR, message: `The environment left an ${stray.name}: ${stray.message}${where}` });
  }
}
