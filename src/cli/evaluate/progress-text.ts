import { count, counted, duration, figure, oneLine } from "../../analysis/report/text.js";
import { dollars } from "../../cost/dollars.js";
import type { Progress } from "../../run/options.js";

/** Without `elapsedMs`, it does not say how long is left. */
export function progressLine(progress: Progress, elapsedMs?: number): string {
  const { done, total, errors, resumed, avgReward, costUsd, slowed } = progress;
  const parts = [`${count(done)}/${count(total)} rollouts`, counted(errors, "error")];
  if (avgReward !== null) parts.push(`reward ${figure(avgReward)}`);
  if (costUsd) parts.push(dollars(costUsd));
  // What a resumed run kept took none of this time.
  if (elapsedMs !== undefined && done > resumed && done < total)
    parts.push(`${duration((elapsedMs / (done - resumed)) * (total - done))} left`);
  if (slowed !== undefined && done < total) parts.push(oneLine(slowed, 200));
  return parts.join(", ");
}

/** Always narrower than `columns`, since a line that wraps cannot be erased. */
export function progressBar(progress: Progress, elapsedMs: number, columns: number): string {
  // The width depends on the terminal alone, so that the bar holds still while the figures change.
  // It makes way only for a cost, and for the reason why the run is slowed.
  const textWidth = progress.costUsd ? 76 : 66;
  const width = progress.slowed === undefined ? Math.min(30, columns - textWidth) : 0;
  const filled = Math.floor((width * progress.done) / Math.max(1, progress.total));
  const bar = width < 5 ? "" : `${"█".repeat(filled)}${"░".repeat(width - filled)} `;
  return `${bar}${progressLine(progress, elapsedMs)}`.slice(0, Math.max(1, columns - 1));
}
