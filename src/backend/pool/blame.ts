import type { Job } from "./job.js";

/** What a worker was doing when it died: running jobs, building a dataset, or being killed for too slow a build. */
export type LastActivity = "running" | "building" | "build-timeout";

/** What is known about the death of a worker. */
export interface WorkerDeath<J> {
  /** The jobs that were in flight, are still wanted, and can run again. */
  jobs: J[];
  activity: LastActivity;
  /** Whether the worker had just one job in flight, counting sessions and cancelled jobs. */
  hadOneJob: boolean;
  /** Whether that job was the worker's first. An earlier job could have left a timer or a loop behind. */
  wasFirstJob: boolean;
  /** Whether the worker was running a batch of suspects. */
  wasIsolating: boolean;
  /** The job whose code was about to run, if the worker was tracing. */
  tracedJob: J | undefined;
}

/** What becomes of each job of a dead worker. */
export interface Blame<J> {
  /** These run again beside other work. */
  retries: J[];
  /** Each batch runs again on a worker of its own. */
  suspectBatches: J[][];
  /** These are known to take workers down, and do not run again. */
  culprits: J[];
}

/** A job runs beside others for up to this many deaths, since most deaths are a single kill or are explained by one trace. */
const MAX_SHARED_DEATHS = 3;
/** A group's dataset has already been built once, to be described, so a death while building it again is rarely its fault. */
const MAX_REBUILD_DEATHS = 8;

/**
 * Decides what becomes of a dead worker's jobs, and adds the death to their counts. A trace only chooses which job
 * runs alone first; when it is wrong or missing, halving finds the culprit. A job's own code is blamed only for deaths
 * that happen while the job runs alone.
 */
export function assignBlame<J extends Job>(death: WorkerDeath<J>, maxAttempts: number): Blame<J> {
  if (death.activity !== "running") return blameForBuild(death, maxAttempts);
  const [onlyJob] = death.jobs;
  if (death.hadOneJob && onlyJob) return blameLoneJob(onlyJob, death, maxAttempts);
  return narrowDownSuspects(death);
}

function blameForBuild<J extends Job>({ jobs, activity }: WorkerDeath<J>, maxAttempts: number): Blame<J> {
  const blame: Blame<J> = { retries: [], suspectBatches: [], culprits: [] };
  // Jobs that need no dataset run apart, so that they and the build cannot be blamed for each other.
  const independent = jobs.filter((job) => !job.needsDataset);
  if (independent.length > 0) blame.suspectBatches.push(independent);

  for (const job of jobs.filter((one) => one.needsDataset)) {
    job.deaths.building++;
    if (job.deaths.building > allowedBuildDeaths(job, activity, maxAttempts)) blame.culprits.push(job);
    else blame.retries.push(job);
  }
  return blame;
}

function allowedBuildDeaths(job: Job, activity: LastActivity, maxAttempts: number): number {
  if (job.kind === "group") return Math.max(maxAttempts, MAX_REBUILD_DEATHS);
  // A build that is too slow will be no quicker on the next worker.
  return activity === "build-timeout" ? 0 : maxAttempts;
}

function blameLoneJob<J extends Job>(job: J, death: WorkerDeath<J>, maxAttempts: number): Blame<J> {
  job.deaths.alone++;
  const isOnlyPossibleCause = death.wasFirstJob || death.tracedJob === job;
  if (isOnlyPossibleCause && job.deaths.alone >= maxAttempts) {
    return { retries: [], suspectBatches: [], culprits: [job] };
  }
  return { retries: [], suspectBatches: [[job]], culprits: [] };
}

function narrowDownSuspects<J extends Job>({ jobs, tracedJob, wasIsolating }: WorkerDeath<J>): Blame<J> {
  const blame: Blame<J> = { retries: [], suspectBatches: [], culprits: [] };
  const toHalve: J[] = [];
  for (const job of jobs) {
    job.deaths.shared++;
    if (job === tracedJob) blame.suspectBatches.push([job]);
    else if (wasIsolating || job.deaths.shared > MAX_SHARED_DEATHS) toHalve.push(job);
    else blame.retries.push(job);
  }
  const middle = Math.ceil(toHalve.length / 2);
  const halves = [toHalve.slice(0, middle), toHalve.slice(middle)];
  blame.suspectBatches.push(...halves.filter((half) => half.length > 0));
  return blame;
}
