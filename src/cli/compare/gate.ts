import type { Gate } from "../../analysis/compare/comparison.js";
import { log } from "../terminal.js";

export const STATUS_OF_GATE: Record<Gate["status"], number> = { passed: 0, regressed: 1, unchecked: 2 };

/** Says why a gate did not pass, after `lead`. */
export function logGate({ status, reasons }: Pick<Gate, "status" | "reasons">, lead = ""): void {
  for (const reason of reasons) log(`${status === "regressed" ? "failed" : "error"}: ${lead}${reason}`);
}
