/**
 * - A `group` plays or scores rollouts. It can run again on another worker, and counts towards a worker's limit of groups.
 * - A `lookup` describes a dataset or reads its rows. It can run again too, but never makes a worker due for recycling.
 * - A `session` holds a trainer's episode. It stays until it is cancelled, and is lost if its worker dies.
 */
export type JobKind = "group" | "lookup" | "session";

/** How many workers have died while they had a job, by circumstance. */
export interface DeathCounts {
  /** The job shared the worker with others. */
  shared: number;
  /** The job was the only one on the worker. */
  alone: number;
  /** The worker was building the dataset that the job waited for. */
  building: number;
}

/** What the dispatcher knows of one request. */
export interface Job {
  readonly kind: JobKind;
  /** This is false for a group that brings its own inputs. */
  readonly needsDataset: boolean;
  /** How many times the job has been sent to a worker. */
  attempt: number;
  cancelled: boolean;
  deaths: DeathCounts;
}

export function noDeaths(): DeathCounts {
  return { shared: 0, alone: 0, building: 0 };
}
