interface Job<T> {
  result: Promise<T>;
  stop: AbortController;
  waiters: number;
}

/** Work that several rollouts wait for. It is stopped when the last of them leaves, and a success is remembered. */
export class SharedWork<T> {
  readonly #jobs = new Map<string, Job<T>>();
  readonly #results = new Map<string, T>();

  async join(key: string, signal: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    const known = this.#results.get(key);
    if (known !== undefined) return known;
    const job = this.#jobs.get(key) ?? this.#start(key, work);
    job.waiters++;
    let leave = (): void => {};
    try {
      return await new Promise<T>((resolve, reject) => {
        leave = () => reject(signal.reason);
        signal.addEventListener("abort", leave);
        job.result.then(resolve, reject);
      });
    } finally {
      signal.removeEventListener("abort", leave);
      job.waiters--;
      if (job.waiters === 0) {
        this.#jobs.delete(key);
        job.stop.abort();
      }
    }
  }

  #start(key: string, work: (signal: AbortSignal) => Promise<T>): Job<T> {
    const stop = new AbortController();
    const result = work(stop.signal).then((value) => {
      this.#results.set(key, value);
      return value;
    });
    const job = { result, stop, waiters: 0 };
    this.#jobs.set(key, job);
    return job;
  }
}
