// Reads what a Python process is doing, which works while it is blocked and after it has died.
import { randomUUID } from "node:crypto";
import { closeSync, ftruncateSync, openSync, readSync, unlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** workers/python/rollpool_worker/status.py writes these, in this order. */
export interface Status {
  /** The id of the call whose code is running. It is 0 if none is, and -1 for code that no call started. */
  runningCall: number;
  /** How many callbacks the event loop has begun. */
  callbacks: number;
  isBuilding: boolean;
  /** How often a thread of its own has measured the next two. It stands still while the whole interpreter does. */
  samples: number;
  /** The total time for which the process has used next to no CPU. */
  waitedMs: number;
  /** The peak of its resident memory. */
  memoryBytes: number;
}

const FIELD_COUNT = 6;

/** A file with no name, which the process maps into its memory. Writing to it costs the process no system call. */
export class StatusFile {
  readonly descriptor: number;
  readonly #numbers = new Float64Array(FIELD_COUNT);

  constructor() {
    const path = join(tmpdir(), `rollpool-python-${randomUUID()}`);
    this.descriptor = openSync(path, "wx+", 0o600);
    unlinkSync(path);
    ftruncateSync(this.descriptor, this.#numbers.byteLength);
  }

  read(): Status {
    readSync(this.descriptor, this.#numbers, 0, this.#numbers.byteLength, 0);
    const [runningCall = 0, callbacks = 0, building = 0, samples = 0, waitedMs = 0, memoryBytes = 0] = this.#numbers;
    return { runningCall, callbacks, isBuilding: building !== 0, samples, waitedMs, memoryBytes };
  }

  close(): void {
    closeSync(this.descriptor);
  }
}
