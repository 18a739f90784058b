import type { Redis } from "ioredis";
import type { RedisKeys } from "../../backend/cluster/redis-keys.js";
import type { Pool } from "../../backend/pool/pool.js";
import { RollpoolError } from "../../core/errors.js";
import { wordingOf, words } from "../../core/wording.js";
import type { SelectionRequest } from "../../records/selection.js";
import type { DataCheck } from "./data-check.js";
import { Inquiries, type Task } from "./inquiries.js";

/** What a dataset's file can cause by being missing, cut short, changed or out of reach on one machine. */
const DATASET_FAULTS = new Set([
  "DATASET_FAILED",
  "DATASET_EMPTY",
  "DATASET_MISMATCH",
  "INVALID_INPUT",
  "MISSING_PACKAGE",
  "STARTUP_TIMEOUT",
]);

interface DiagnosisParts {
  pool: Pool;
  redis: Redis;
  keys: RedisKeys;
  dataCheck: DataCheck;
  nodeId: string;
  nodeName: string;
}

/** Decides whether a failed request shows that this node is broken. It is only if another node can do better. */
export class Diagnosis {
  readonly inquiries: Inquiries;
  readonly #parts: DiagnosisParts;

  constructor(parts: DiagnosisParts) {
    this.#parts = parts;
    this.inquiries = new Inquiries({ ...parts, canDo: (task) => this.#canDo(task) });
  }

  /** Gives the error that the request ends with. That is `NODE_MISMATCH` if the node must leave its work to others. */
  async judge(error: RollpoolError, selection: SelectionRequest | undefined): Promise<RollpoolError> {
    const task = taskOf(error, selection);
    if (task === undefined) return error;
    const { nodeName } = this.#parts;
    // A client can ask for rows that no node has, and this node's own may then be in order.
    const isRequestWrong = error.code === "DATASET_MISMATCH" && (await this.#canDo(task));
    if (isRequestWrong || !(await this.inquiries.canAnotherNodeDo(task))) {
      return new RollpoolError(error.code, words`On the node "${nodeName}": ${wordingOf(error)}`, { cause: error });
    }
    const message = words`The node "${nodeName}" leaves the queue, because it fails where another node does not. ${wordingOf(error)}`;
    return new RollpoolError("NODE_MISMATCH", message, { cause: error });
  }

  async #canDo(task: Task): Promise<boolean> {
    const { pool, dataCheck } = this.#parts;
    if (task === null) {
      // A pool whose workers are all blocked for the moment is unhealthy too, but it has workers.
      return pool.health() !== "unhealthy" || pool.stats().workers.some(({ state }) => state !== "starting");
    }
    return dataCheck.confirmAgain(task).then(
      () => true,
      () => false,
    );
  }
}

/** Returns undefined for an error that does not depend on the machine. */
function taskOf({ code }: RollpoolError, selection: SelectionRequest | undefined): Task | undefined {
  if (code === "NO_WORKERS") return null;
  return DATASET_FAULTS.has(code) ? selection : undefined;
}
