import { counted, oneLine } from "../../analysis/report/text.js";
import type { Verdict } from "./verdict.js";

const LABELS = { passed: "ok", failed: "FAIL", skipped: "skip" };

export function renderChecks(checks: readonly Verdict[]): string {
  const width = Math.max(...checks.map(({ name }) => name.length));
  const lines = checks.flatMap(({ name, status, message, fix }) => [
    `${LABELS[status].padEnd(4)}  ${name.padEnd(width)}  ${oneLine(message, 1500)}`,
    ...(fix === null ? [] : [`${" ".repeat(width + 8)}Fix: ${fix}`]),
  ]);
  const counts = Object.keys(LABELS).map(
    (status) => `${checks.filter((one) => one.status === status).length} ${status}`,
  );
  return [...lines, "", `${counted(checks.length, "check")}: ${counts.join(", ")}.`].join("\n");
}
