/** A request's history with dying workers. */
export interface Suspect {
  /** Workers that died while it shared them. */
  deaths: number;
  /** Workers that died while it ran alone. */
  strikes: number;
  /** Workers that died building their dataset while it waited for that. */
  buildDeaths: number;
  /** False for a group of explicit inputs. */
  needsDataset: boolean;
  isGroup: boolean;
}

interface Scene<J> {
  /** In flight at the death, and still wanted. */
  jobs: J[];
  /** Whether there was just one request in flight, cancelled ones included. */
  alone: boolean;
  /** Whether the worker had run nothing else, which could have left a timer or a loop behind. */
  untouched: boolean;
  isolated: boolean;
  building: boolean;
  /** The one whose code was about to run, if that was traced. */
  traced: J | undefined;
}

interface Verdict<J> {
  /** To run again beside other work. */
  retry: J[];
  /** Each to run on a worker of its own. */
  cohorts: J[][];
  guilty: J[];
}

/** Up to this many deaths, a request runs beside others: most deaths are one kill, or are solved by one trace. */
const SHARED_DEATHS = 3;
/** A group's dataset has been built before, to be described, so a death while building it again is rarely its fault. */
const REBUILD_DEATHS = 8;

/**
 * Decides what becomes of a dead worker's requests, and updates their histories. A trace only chooses who runs alone
 * first; halving finds the culprit when it is wrong or missing. Nobody is found guilty except alone.
 */
export function judge<J extends Suspect>(scene: Scene<J>, maxAttempts: number): Verdict<J> {
  const { jobs, traced } = scene;
  const verdict: Verdict<J> = { retry: [], cohorts: [], guilty: [] };
  const [only] = jobs;
  if (scene.building) {
    // Those that need no dataset are set apart, so that they and the build cannot be blamed for each other.
    const apart = jobs.filter((job) => !job.needsDataset);
    if (apart.length > 0) verdict.cohorts.push(apart);
    for (const job of jobs) {
      const allowed = job.isGroup ? Math.max(maxAttempts, REBUILD_DEATHS) : maxAttempts;
      if (job.needsDataset) (++job.buildDeaths > allowed ? verdict.guilty : verdict.retry).push(job);
    }
  } else if (scene.alone && only) {
    const proven = ++only.strikes >= maxAttempts && (scene.untouched || traced === only);
    if (proven) verdict.guilty.push(only);
    else verdict.cohorts.push([only]);
  } else {
    const toHalve: J[] = [];
    for (const job of jobs) {
      job.deaths++;
      if (job === traced) verdict.cohorts.push([job]);
      else (scene.isolated || job.deaths > SHARED_DEATHS ? toHalve : verdict.retry).push(job);
    }
    const half = Math.ceil(toHalve.length / 2);
    verdict.cohorts.push(...[toHalve.slice(0, half), toHalve.slice(half)].filter((cohort) => cohort.length > 0));
  }
  return verdict;
}
