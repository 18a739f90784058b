import type { DatasetRow, RolloutInput } from "../records/input.js";
import type { MessagesInput } from "../records/messages.js";
import type { GenerateOutputs } from "../records/metadata.js";
import type { RolloutResult } from "../records/result.js";
import type { BatchFeed } from "../run/feed/feed.js";
import type { BatchOptions } from "../run/feed/options.js";
import type {
  CallOptions,
  EvaluateOptions,
  RescoreOptions,
  RunOptions,
  SelectionOptions,
  StreamOptions,
} from "../run/options.js";
import type { RolloutStream } from "../run/stream.js";

/** A loaded environment, wherever it runs. A failed rollout is a result; a call rejects only if it cannot go on. */
export interface Environment extends AsyncDisposable {
  runRollout(input: RolloutInput, options: CallOptions): Promise<RolloutResult>;
  /** Runs the inputs concurrently on one worker and scores them together. */
  runGroup(inputs: readonly RolloutInput[], options: CallOptions): Promise<RolloutResult[]>;
  /** Inputs with equal `source`, `task` and `example_id` form a group; so do equal inputs that have no id. */
  generate(inputs: readonly RolloutInput[], options: RunOptions): Promise<GenerateOutputs>;
  /** Runs a group for each selected row of the dataset. */
  evaluate(options: EvaluateOptions): Promise<GenerateOutputs>;
  /** The groups of `evaluate`, in bounded memory. Leaving the loop cancels the rest. */
  stream(options: StreamOptions): RolloutStream;
  /** A trainer's feed: batches of whole groups from the training split, for as long as it is iterated. */
  batches(options: BatchOptions): BatchFeed;
  /** Scores completions that were made elsewhere, grouped as in `generate`. No policy is called. */
  score(
    inputs: readonly RolloutInput[],
    completions: readonly MessagesInput[],
    options?: RunOptions,
  ): Promise<GenerateOutputs>;
  /** Scores a finished run's completions with this environment's rubric, as `rollpool rescore` does. No policy is called. */
  rescore(dir: string, options?: RescoreOptions): Promise<GenerateOutputs>;
  getDataset(selection?: SelectionOptions): Promise<DatasetRow[]>;
  /** Cancels what is running, and resolves once workers have exited. */
  close(): Promise<void>;
}
