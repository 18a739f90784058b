import type { Metadata } from "../../records/metadata.js";
import { duration } from "./text.js";

/** The wall time of a whole run, which for a resumed one is that of all its parts. */
export function runTime({ timing, num_resumed }: Pick<Metadata, "timing" | "num_resumed">): string {
  const { total_ms, earlier_ms } = timing;
  if (earlier_ms > 0) return `${duration(earlier_ms + total_ms)} (resumed; the last part took ${duration(total_ms)})`;
  // Release 0.1.0 did not record the earlier parts.
  return num_resumed > 0 ? `${duration(total_ms)} (resumed; the last part only)` : duration(total_ms);
}
