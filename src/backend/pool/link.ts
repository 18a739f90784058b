/** A running thread or process. It never keeps the caller alive. */
export interface Link {
  readonly pid: number | undefined;
  write(bytes: Buffer<ArrayBuffer>): void;
  /** Asks it to exit by itself. */
  end(): void;
  kill(): void;
}

export interface LinkEvents {
  data(chunk: Buffer): void;
  output(text: string): void;
  /** Once, after everything that it sent. `how` continues "The worker ...", and `trace` is the last one noted. */
  exit(how: string, trace: number): void;
}

export type StartLink = (events: LinkEvents) => Link;
