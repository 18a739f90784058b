// Release 0.1.0 has one message from a back end to its caller, the model call. It sends permits, overload notices and
// calls to replicas as model calls with reserved roles. These two adapters let today's code talk to such a peer.
import type { Caller, Exchange } from "../../records/call.js";
import type { Capabilities } from "../../records/capabilities.js";
import { POLICY } from "../../records/summary.js";

const PERMIT = "@permit";
const OVERLOAD = "@overload";
const REPLICA = "@replica";
const ACKNOWLEDGED: Exchange = { kind: "reply", status: 204, headers: {}, body: "" };

/** For a back end: sends whatever its caller lacks the capability for as a model call. */
export function writingReservedRoles(caller: Caller, capabilities: Capabilities): Caller {
  return {
    callModel(modelCall, signal) {
      const { replica, request } = modelCall;
      if (replica === undefined || capabilities.has("replica")) return caller.callModel(modelCall, signal);
      return caller.callModel({ role: `${REPLICA}${replica}`, request }, signal);
    },
    async waitForPermit(signal) {
      if (capabilities.has("permit")) return caller.waitForPermit(signal);
      const exchange = await caller.callModel({ role: PERMIT, request: "" }, signal);
      return exchange.kind === "reply";
    },
    // A caller that is never given slots back keeps all of a group's for it.
    waitForSlots: async (request, signal) =>
      capabilities.has("slots") ? caller.waitForSlots(request, signal) : request.needs,
    waitForVersion: async (known, signal) =>
      capabilities.has("policy_version") ? caller.waitForVersion(known, signal) : null,
    requestAdmission: (request) => caller.requestAdmission(request),
    notify(notice) {
      if (notice.kind === "slots" && !capabilities.has("slots")) return;
      if (notice.kind === "stray" && !capabilities.has("stray")) return;
      if (notice.kind === "environment" && !capabilities.has("environment_notice")) return;
      if (capabilities.has("notice")) caller.notify(notice);
      else if (notice.kind === "overload")
        void caller.callModel({ role: OVERLOAD, request: "" }, new AbortController().signal);
    },
  };
}

/** For a caller: takes a model call with a reserved role for what it stands for. No model's name starts with "@". */
export function readingReservedRoles(caller: Caller): Caller {
  return {
    async callModel(modelCall, signal) {
      const { role, request } = modelCall;
      if (role.startsWith(REPLICA)) {
        return caller.callModel({ role: POLICY, replica: Number(role.slice(REPLICA.length)), request }, signal);
      }
      if (role === PERMIT) await caller.waitForPermit(signal);
      else if (role === OVERLOAD) caller.notify({ kind: "overload" });
      else return caller.callModel(modelCall, signal);
      return ACKNOWLEDGED;
    },
    waitForPermit: (signal) => caller.waitForPermit(signal),
    waitForSlots: (request, signal) => caller.waitForSlots(request, signal),
    waitForVersion: (known, signal) => caller.waitForVersion(known, signal),
    requestAdmission: (request) => caller.requestAdmission(request),
    notify: (notice) => caller.notify(notice),
  };
}
