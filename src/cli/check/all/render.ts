import { count, counted, figure, oneLine, table } from "../../../analysis/report/text.js";
import { type Report, type TaskReport, TRIALS, type TrialReport } from "./report.js";

const MAX_CHANCES_NAMED = 10;
const STATUSES = ["ok", "suspect", "right_answer", "error", "skipped"] as const;

export function nameOfTask({ source, split, example_id }: TaskReport): string {
  const inSplit = split === null ? "" : ` in the ${split} split`;
  return oneLine(`${JSON.stringify(example_id)}${source === null ? "" : ` of "${source}"`}${inSplit}`, 300);
}

export function renderReport(report: Report): string {
  const { tasks } = report;
  const sections = [
    section("Suspect tasks", listTrials(tasks, "suspect", describeFinding)),
    section("Errors, which are not scores", listTrials(tasks, "error", describeError)),
    section("Right by chance, and so not suspect", listChances(tasks)),
    tallyTrials(tasks),
    section("Skipped", listSkipped(tasks)),
    [summarize(report)],
  ];
  return sections.flatMap((lines) => (lines.length > 0 ? lines.join("\n") : [])).join("\n\n");
}

function section(heading: string, lines: readonly string[]): string[] {
  return lines.length === 0 ? [] : [`${heading}:`, ...lines.map((line) => `  ${line}`)];
}

function listTrials(
  tasks: readonly TaskReport[],
  status: TrialReport["status"],
  describe: (trial: TrialReport) => string[],
): string[] {
  return tasks.flatMap((task) => {
    const lines = task.trials.filter((trial) => trial.status === status).flatMap(describe);
    return lines.length === 0 ? [] : [`Task ${nameOfTask(task)}`, ...lines.map((line) => `  ${line}`)];
  });
}

function describeFinding({ message, reward, evidence }: TrialReport): string[] {
  const scores = Object.entries(evidence?.metrics ?? {}).map(([name, value]) => `${name} ${figure(value)}`);
  return [
    `${message} Reward ${figure(reward)}${scores.length > 0 ? ` (${oneLine(scores.join(", "), 200)})` : ""}.`,
    ...(evidence?.reply ? [`  Reply: ${oneLine(evidence.reply, 200)}`] : []),
    ...(evidence?.verifier_output ? [`  Verifier: ${oneLine(evidence.verifier_output.slice(-200), 200)}`] : []),
  ];
}

function describeError({ name, error }: TrialReport): string[] {
  const message = error?.message ?? "";
  // The cause of a failed build or script is at the end of its log.
  const shown = message.length > 600 ? `${message.slice(0, 200)} … ${message.slice(-400)}` : message;
  return [`On ${TRIALS[name]}, ${error?.code}: ${oneLine(shown, 700)}`];
}

function listChances(tasks: readonly TaskReport[]): string[] {
  const lines = tasks.flatMap((task) =>
    task.trials.flatMap(({ status, message }) =>
      status === "right_answer" ? `Task ${nameOfTask(task)}: ${message}` : [],
    ),
  );
  const more = lines.length - MAX_CHANCES_NAMED;
  return more > 0 ? [...lines.slice(0, MAX_CHANCES_NAMED), `And ${count(more)} more, which --json lists.`] : lines;
}

function tallyTrials(tasks: readonly TaskReport[]): string[] {
  const trials = tasks.flatMap((task) => task.trials);
  const rows = Object.keys(TRIALS).flatMap((name) => {
    const own = trials.filter((trial) => trial.name === name);
    const counts = STATUSES.map((status) => count(own.filter((trial) => trial.status === status).length));
    return own.length === 0 ? [] : [[name, ...counts]];
  });
  return table([["Trial", "ok", "suspect", "by chance", "error", "skipped"], ...rows], [1, 2, 3, 4, 5]);
}

function listSkipped(tasks: readonly TaskReport[]): string[] {
  const counts = new Map<string, Map<string, number>>(Object.keys(TRIALS).map((name) => [name, new Map()]));
  for (const { name, status, message } of tasks.flatMap((task) => task.trials)) {
    const reasons = counts.get(name);
    if (status === "skipped") reasons?.set(message, (reasons.get(message) ?? 0) + 1);
  }
  return [...counts].flatMap(([name, reasons]) =>
    Array.from(reasons, ([why, times]) => `${name}, on ${counted(times, "task")}: ${oneLine(why, 200)}`),
  );
}

export function countTasks(tasks: readonly TaskReport[], status: TaskReport["status"]): number {
  return tasks.filter((task) => task.status === status).length;
}

function summarize({ tasks, num_tasks, pass_threshold }: Report): string {
  const unchecked = countTasks(tasks, "unchecked");
  const parts = [
    `${count(countTasks(tasks, "ok"))} ok`,
    `${count(countTasks(tasks, "suspect"))} suspect`,
    `${count(countTasks(tasks, "error"))} with errors`,
    ...(unchecked > 0 ? [`${count(unchecked)} unchecked`] : []),
  ];
  const done = tasks.length < num_tasks ? `Stopped after ${count(tasks.length)} of ` : "";
  return `${done}${counted(num_tasks, "task")}: ${parts.join(", ")}. A reward of ${pass_threshold} or more passes.`;
}
