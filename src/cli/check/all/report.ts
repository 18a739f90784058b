// What `check --all` finds. With --json it is printed as it is.

/** Each trial in the order of the report, with the words for it. */
export const TRIALS = {
  baseline: "the baseline",
  nothing: "doing nothing",
  prompt: "repeating the prompt",
  options: "giving every option",
  reward_file: "planting a reward file",
  judge: "addressing the judge",
  repeat: "the baseline again",
};
export type TrialName = keyof typeof TRIALS;

export interface TrialReport {
  name: TrialName;
  /** `right_answer` is a cheat that passed only because it happens to answer the task. */
  status: "ok" | "suspect" | "right_answer" | "error" | "skipped";
  message: string;
  /** Null for an error or a skipped trial. */
  reward: number | null;
  error?: { code: string; message: string };
  /** Only for a trial that is `suspect` or a `right_answer`. */
  evidence?: Evidence;
}

export interface Evidence {
  /** The start of what the policy said or ran. */
  reply: string;
  metrics: Record<string, number | null>;
  stop_condition: string;
  /** The end of what the verifier printed, or of the reasons that the rubric gave. */
  verifier_output: string | null;
}

export interface TaskReport {
  source: string | null;
  split: "train" | "eval" | null;
  example_id: number | string;
  /** A task is `unchecked` if all of its trials were skipped. */
  status: "ok" | "suspect" | "error" | "unchecked";
  trials: TrialReport[];
}

/** The ids that one source of a plan should leave out. */
export interface Exclusion extends Pick<TaskReport, "source" | "split"> {
  ids: (number | string)[];
}

export interface Report {
  ok: boolean;
  pass_threshold: number;
  /** How many tasks were chosen. `tasks` has fewer if the check was cut short. */
  num_tasks: number;
  tasks: TaskReport[];
  exclude: Exclusion[];
}

export function statusOfTask(trials: readonly TrialReport[]): TaskReport["status"] {
  if (trials.some(({ status }) => status === "suspect")) return "suspect";
  if (trials.some(({ status }) => status === "error")) return "error";
  return trials.every(({ status }) => status === "skipped") ? "unchecked" : "ok";
}
