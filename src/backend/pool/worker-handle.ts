/** A worker notes this when no traced job's code is running. It is also the id sent with a job that is not traced. */
export const NO_TRACE = 0;
/** A trace id is written as four bytes. */
export const MAX_TRACE_ID = 0xffffffff;

/** The pool's handle on a running thread or process. It never keeps the caller's process alive. */
export interface WorkerHandle {
  readonly pid: number | undefined;
  write(bytes: Buffer<ArrayBuffer>): void;
  /** Asks the worker to exit by itself. */
  end(): void;
  kill(): void;
}

export interface HandleEvents {
  data(chunk: Buffer): void;
  output(text: string): void;
  /** The worker is making progress, though its frames may be held up. */
  pulse(): void;
  /**
   * Is called once, after everything that the worker sent. `how` continues the sentence "The worker ...", and
   * `traceId` is the last one that the worker noted.
   */
  exit(how: string, traceId: number): void;
}

export type StartWorker = (events: HandleEvents) => WorkerHandle;
