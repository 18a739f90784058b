import PQueue from "p-queue";
import { RollpoolError } from "../core/errors.js";
import { option, words } from "../core/wording.js";
import type { CallScope } from "./call-scope.js";
import type { Workload } from "./workload.js";

/** Keeps a run to `maxConcurrent` rollouts, in whole groups and in order. */
export class Admission {
  readonly #queue: PQueue;
  /** Rollouts in one slot. With groups of one size, a group takes one slot. */
  readonly #unit: number;

  constructor(workload: Workload, maxConcurrent: number) {
    this.#unit = workload.groupSize ?? 1;
    this.#queue = new PQueue({ concurrency: Math.max(1, Math.floor(maxConcurrent / this.#unit)) });
  }

  /** In groups, at most. */
  get width(): number {
    return this.#queue.concurrency;
  }

  /** Resolves once `work`, which must not reject, has been started. Await each before the next: the queue stays short. */
  admit(size: number, work: () => Promise<void>): Promise<void> {
    return new Promise((started) => {
      const slots = Math.min(size / this.#unit, this.#queue.concurrency);
      // All but the last of a group's tasks only hold a slot for it.
      let release: (() => void) | undefined;
      const held = slots > 1 ? new Promise<void>((resolve) => (release = resolve)) : undefined;
      for (let slot = 1; held && slot < slots; slot++) void this.#queue.add(() => held);
      void this.#queue.add(() => {
        started();
        return release ? work().then(release) : work();
      });
    });
  }

  idle(): Promise<void> {
    return this.#queue.onIdle();
  }
}

/** Each call in flight takes a socket. Past the open-file limit, calls would fail only once the run was under way. */
export function checkSockets({ backend, settings }: CallScope, inFlight: number): void {
  const routes = [settings.policy, ...Object.values(settings.models)];
  if (!routes.some((route) => typeof route === "object" && route?.via === "http")) return;
  const most = backend.maxSockets?.() ?? inFlight;
  if (inFlight <= most) return;
  throw new RollpoolError(
    "INVALID_OPTIONS",
    words`The limit on open files allows ${most} model calls at once, and this run would make ${inFlight}. Raise it with "ulimit -n", or lower ${option("maxConcurrent")}.`,
  );
}
