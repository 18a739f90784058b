/** What the model server does. */
export interface Script {
  /** A JSONL file of `question` and `solution`, for replies that are replayed. */
  solutions: string;
  delayMs?: number;
  /** Spreads each delay evenly from half of it to one and a half times. */
  jitter?: boolean;
  /** Makes delays log-normal, with `delayMs` as their median and a sigma of 1, and caps them at twenty times that. */
  longTail?: boolean;
  /** Answers 429 while it holds this many calls. */
  capacity?: number;
  /** Holds back the first call for the first question. */
  stragglerMs?: number;
  /** Calls the tool `add` with `{ "amount": 1 }` until this turn, and then says "done". */
  turns?: number;
  /** Completion tokens in each reply, with their ids and logprobs. */
  tokens?: number;
}

/** One contestant's task. */
export interface Job {
  /**
   * `gsm8k`: send each `question`, and reward 1 if the reply's last number is the one after `####` in `answer`.
   * `tools`: offer `add(amount)`, which returns a running total, and reward 1 if that ends at `turns - 1`.
   * `burn`: `gsm8k`, with a reward that also burns CPU.
   */
  task: "gsm8k" | "tools" | "burn";
  /** A JSONL file of `question` and `answer`, of which the first `rows` are run. */
  dataset: string;
  rows: number;
  rolloutsPerExample: number;
  /** In rollouts. */
  concurrency: number;
  turns: number;
  /** Pads each result of the tool to this size. */
  toolBytes?: number;
  returnTokens: boolean;
  burnSteps: number;
  baseUrl: string;
  /** An empty folder, and the working directory. */
  outDir: string;
}

export interface Contestant {
  name: string;
  /** How it is run, for the report. */
  settings: string;
  /** Installs what it needs, and returns its version. */
  prepare(): Promise<string>;
  command(job: Job): { file: string; args: string[]; env?: Record<string, string> };
  /** The name of a file somewhere under `outDir` that stops being empty with the first result. */
  firstResultFile?: string;
  /** Each rollout's row and reward, in any order. */
  rewards(job: Job): AsyncIterable<readonly [row: number, reward: number | null]>;
}

/** The job of one of our own programs, which get it as their first argument. */
export function ownJob(): Job {
  return JSON.parse(process.argv[2] ?? "");
}
