import { RollpoolError } from "../../core/errors.js";
import { option, words } from "../../core/wording.js";
import type { CallSettings } from "../../records/call.js";
import type { Capabilities } from "../../records/capabilities.js";
import type { Concurrency } from "../concurrency.js";
import type { CheckedCall } from "../options.js";

const DEFAULT_OUTAGE_TIMEOUT_MS = 600_000;
/** A reasoning model can think for many minutes, and an unstreamed reply sends nothing until it is done. */
const DEFAULT_REQUEST_TIMEOUT_MS = 1_200_000;

type Patience = Pick<CallSettings, "throttled" | "outage_timeout_ms" | "request_timeout_ms">;

/** How a call waits for its models. Whoever sets the retries or fixes the concurrency gets just what they set. */
export function patienceOf(options: CheckedCall, concurrency: Concurrency, capabilities: Capabilities): Patience {
  const { maxModelRetries, outageTimeoutMs, requestTimeoutMs } = options;
  if (!capabilities.has("admission")) {
    const unusable = (["outageTimeoutMs", "requestTimeoutMs"] as const).find((name) => options[name] !== undefined);
    if (unusable === undefined) return { throttled: false, outage_timeout_ms: null, request_timeout_ms: null };
    const message = words`The host or cluster is of an earlier release, which has no ${option(unusable)}. Upgrade it, or leave that out.`;
    throw new RollpoolError("INVALID_OPTIONS", message);
  }
  const waitsByDefault = maxModelRetries === undefined && !concurrency.isFixed;
  const outage_timeout_ms = outageTimeoutMs ?? (waitsByDefault ? DEFAULT_OUTAGE_TIMEOUT_MS : null);
  return {
    throttled: outage_timeout_ms !== null || concurrency.adapts,
    outage_timeout_ms,
    request_timeout_ms: requestTimeoutMs ?? DEFAULT_REQUEST_TIMEOUT_MS,
  };
}
