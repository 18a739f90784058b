import type { Caller } from "../../records/call.js";
import type { SlotLedger } from "../../run/slot-ledger.js";

/** A client's group holds slots of the host as well as of the client. What it says of them goes to both. */
export function withHostSlots(caller: Caller, ledger: SlotLedger): Caller {
  return {
    ...caller,
    async waitForSlots(request, signal) {
      const held = await Promise.all([ledger.request(request), caller.waitForSlots(request, signal)]);
      return Math.min(...held);
    },
    notify(notice) {
      if (notice.kind === "slots") ledger.reduce(notice.groups);
      caller.notify(notice);
    },
  };
}
