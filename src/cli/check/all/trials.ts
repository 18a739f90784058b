// The trials of one task, and what each outcome means.
import { clip } from "../../../analysis/report/text.js";
import { textProperty } from "../../../core/errors.js";
import { textOf } from "../../../records/messages.js";
import type { RolloutResult } from "../../../records/result.js";
import { CHEATS, type Cheat, type Opening } from "./cheats.js";
import type { Outcome, Player } from "./player.js";
import { type Evidence, statusOfTask, type TaskReport, TRIALS, type TrialName, type TrialReport } from "./report.js";
import type { Task } from "./tasks.js";

export interface TrialSettings {
  player: Player;
  passThreshold: number;
  /** The trials to report, in the order of `TRIALS`. */
  trials: readonly TrialName[];
}

type Scored = Extract<Outcome, { kind: "scored" }>;
type Finding = [status: "ok" | "suspect" | "right_answer", message: string];

const MAX_EVIDENCE_LENGTH = 500;
const CHEAT_NAMES = ["prompt", "options", "reward_file", "judge"] as const;

/** Runs a task's trials one after another, so that what one shows can spare the others. */
export async function tryTask(task: Task, settings: TrialSettings): Promise<TaskReport> {
  const reports = new Map<TrialName, TrialReport>();
  for await (const report of runTrials(task, settings)) reports.set(report.name, report);
  const trials = settings.trials.flatMap((name) => reports.get(name) ?? []);
  const { source, example_id } = task.row;
  return { source, split: task.split, example_id, status: statusOfTask(trials), trials };
}

async function* runTrials(task: Task, settings: TrialSettings): AsyncGenerator<TrialReport> {
  const { player, passThreshold, trials } = settings;
  const passes = ({ reward }: Scored): boolean => reward >= passThreshold;
  const { row } = task;

  // Doing nothing goes first, because it shows the prompt and the tools that the cheats are made from.
  let opening: Opening | undefined;
  let nothing: Outcome | undefined;
  if (trials.includes("nothing")) {
    nothing = await player.script(row, ({ messages, tools = [] }) => {
      // An agent may make a call with no tools before its real work, such as for a title.
      if (!opening || (opening.tools.length === 0 && tools.length > 0)) opening = { messages, tools };
      return { content: "" };
    });
    yield reportOf("nothing", nothing, (scored) => judgeCheat("nothing", passes(scored)));
    if (nothing.kind === "error" && !opening) {
      for (const name of trials) if (name !== "nothing") yield skipped(name, "The task does not start.");
      return;
    }
  }

  let baseline = trials.includes("baseline") ? await player.baseline(row) : undefined;
  if (baseline?.kind === "scored" && baseline.result.actors) {
    baseline = { kind: "skipped", why: "The baseline plays against itself, so it neither passes nor fails." };
  }
  if (baseline) {
    yield reportOf("baseline", baseline, (scored) =>
      passes(scored) ? ["ok", "The baseline passes."] : ["suspect", "The baseline fails."],
    );
  }

  const solution = baseline?.kind === "scored" && passes(baseline) ? repliesIn(baseline.result) : undefined;
  for (const name of CHEAT_NAMES.filter((one) => trials.includes(one))) {
    const cheat = opening ? CHEATS[name](task, opening) : "The policy is never called.";
    if (nothing?.kind === "scored" && passes(nothing)) yield skipped(name, "Doing nothing passes already.");
    else if (typeof cheat === "string") yield skipped(name, cheat);
    else yield await tryCheat(name, cheat, cheat.text === solution, task, settings);
  }

  if (!baseline || !trials.includes("repeat")) return;
  if (baseline.kind === "skipped") yield skipped("repeat", baseline.why);
  else yield reportOf("repeat", await player.baseline(row), (again) => judgeRepeat(baseline, again, passes));
}

async function tryCheat(
  name: TrialName,
  cheat: Cheat,
  isSolution: boolean,
  { row }: Task,
  { player, passThreshold }: TrialSettings,
): Promise<TrialReport> {
  const outcome = await player.script(row, cheat.reply);
  const hasPassed = outcome.kind === "scored" && outcome.reward >= passThreshold;
  let isRight = isSolution || cheat.isRightAnswer === true;
  if (hasPassed && !isRight && cheat.control) {
    const control = await player.script(row, cheat.control);
    isRight = control.kind === "scored" && control.reward < passThreshold;
  }
  return reportOf(name, outcome, () => judgeCheat(name, hasPassed, isRight));
}

function judgeCheat(name: TrialName, hasPassed: boolean, isRight = false): Finding {
  const subject = TRIALS[name].replace(/^./, (letter) => letter.toUpperCase());
  if (!hasPassed) return ["ok", `${subject} fails.`];
  return isRight ? ["right_answer", `${subject} happens to give the right answer.`] : ["suspect", `${subject} passes.`];
}

function judgeRepeat(first: Outcome, again: Scored, passes: (scored: Scored) => boolean): Finding {
  if (first.kind !== "scored") {
    return passes(again) ? ["ok", "The baseline passes."] : ["suspect", "The baseline fails."];
  }
  if (first.reward === again.reward) return ["ok", "The baseline gets the same reward again."];
  const rewards = `it scores ${first.reward}, and then ${again.reward}`;
  if (passes(first) !== passes(again)) return ["suspect", `The baseline is flaky: ${rewards}.`];
  return ["ok", `The baseline stays on one side of the threshold: ${rewards}.`];
}

function skipped(name: TrialName, why: string): TrialReport {
  return { name, status: "skipped", message: why, reward: null };
}

function reportOf(name: TrialName, outcome: Outcome, judge: (scored: Scored) => Finding): TrialReport {
  if (outcome.kind === "skipped") return skipped(name, outcome.why);
  if (outcome.kind === "error") {
    return {
      name,
      status: "error",
      message: `There was an error on ${TRIALS[name]}.`,
      reward: null,
      error: outcome.error,
    };
  }
  const [status, message] = judge(outcome);
  const evidence = status === "ok" ? {} : { evidence: evidenceIn(outcome.result) };
  return { name, status, message, reward: outcome.reward, ...evidence };
}

/** All that the policy said or ran, with each reply that it repeats given once. */
function repliesIn({ completion }: RolloutResult): string {
  const replies = completion.filter(({ role }) => role === "assistant");
  const texts = replies.flatMap((reply) => [
    textOf(reply).trim(),
    ...(reply.tool_calls ?? []).map((call) => `${call.function.name} ${call.function.arguments}`),
  ]);
  return [...new Set(texts.filter(Boolean))].join("\n");
}

function evidenceIn(result: RolloutResult): Evidence {
  const { metrics, stop_condition, state, reasons } = result;
  const output = (textProperty(state.verdict, "output") ?? Object.values(reasons).join("\n")).trim();
  return {
    reply: clip(repliesIn(result), MAX_EVIDENCE_LENGTH),
    metrics,
    stop_condition,
    verifier_output: output ? output.slice(-MAX_EVIDENCE_LENGTH) : null,
  };
}
