import { setTimeout as sleep } from "node:timers/promises";
import { RollpoolError } from "../../../core/errors.js";
import type { Sandbox } from "../../../sandbox/contract.js";
import type { Healthcheck } from "../tasks/config.js";
import { describeEnd, toMs } from "./commands.js";
import { withoutHostValues } from "./variables.js";

/** Polls as Docker does. Failures in the start period do not count. */
export async function waitUntilHealthy(
  sandbox: Sandbox,
  check: Healthcheck,
  options: { user?: string; signal: AbortSignal },
  hostEnv: readonly string[],
): Promise<void> {
  const countsFrom = performance.now() + check.start_period_sec * 1000;
  const command = { ...options, timeoutMs: toMs(check.timeout_sec), maxOutputBytes: 2000 };
  for (let failures = 0; ; ) {
    const counts = performance.now() >= countsFrom;
    const result = await sandbox.run(`exec 2>&1\n${check.command}`, command);
    if (result.end === 0) return;
    if (counts) failures++;
    if (counts && failures >= check.retries) {
      const message = `The health check \`${check.command}\` ${describeEnd(result)}, on try ${failures} of ${failures}.`;
      throw new RollpoolError("ENV_ERROR", `${message}\n${withoutHostValues(result.stdout, hostEnv)}`.trim());
    }
    await sleep(toMs(counts ? check.interval_sec : check.start_interval_sec), undefined, { signal: options.signal });
  }
}
