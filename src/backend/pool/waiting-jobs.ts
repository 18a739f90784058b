/** The jobs that have no worker. Each is in exactly one of three collections, which keep their order of arrival. */
export class WaitingJobs<J> {
  /** Jobs that any ready worker may take. */
  readonly queue = new Set<J>();
  /**
   * Jobs of dead workers, each with the number of deaths in the pool when it lost its worker. They wait for a worker
   * that became ready after that, so that a row which kills workers spares those that survived.
   */
  readonly retries = new Map<J, number>();
  /** Each batch waits for a worker of its own. */
  readonly suspectBatches: J[][] = [];

  get size(): number {
    let size = this.queue.size + this.retries.size;
    for (const batch of this.suspectBatches) size += batch.length;
    return size;
  }

  /** Returns whether the job was waiting. */
  delete(job: J): boolean {
    if (this.queue.delete(job) || this.retries.delete(job)) return true;
    const batch = this.suspectBatches.find((one) => one.includes(job));
    if (!batch) return false;
    batch.splice(batch.indexOf(job), 1);
    if (batch.length === 0) this.suspectBatches.splice(this.suspectBatches.indexOf(batch), 1);
    return true;
  }

  takeAll(): J[] {
    const jobs = [...this.queue, ...this.retries.keys(), ...this.suspectBatches.splice(0).flat()];
    this.queue.clear();
    this.retries.clear();
    return jobs;
  }
}
