import type { ChainableCommander } from "ioredis";
import { DATA_TTL_MS } from "./timing.js";

export const KEY_PREFIX = "rollpool";

/** BullMQ's own keys, which it would keep for ever. */
const BULLMQ_KEYS = ["wait", "active", "id", "meta", "events", "marker", "stalled", "failed", "completed"];

/**
 * Names everything that one queue keeps in Redis. Each key expires unless a live client or node renews it.
 * Releases share a queue, so the names never change.
 */
export class RedisKeys {
  readonly queue: string;
  /** Holds the `NodeIdentity` that every node of the queue must match. */
  readonly identity: string;
  /** A Redis hash with the fingerprint of each selection that a node has described. */
  readonly fingerprints: string;
  /** A set of the nodes' ids. */
  readonly nodes: string;
  /** The channel on which clients publish the ids of cancelled jobs. */
  readonly cancellations: string;
  /** Is written and deleted, to find out whether Redis takes writes. */
  readonly probe: string;
  /** A Redis hash of what nodes have failed at, and want the others to try, by the id of the inquiry. */
  readonly inquiries: string;
  readonly #base: string;

  constructor(queue: string) {
    this.queue = queue;
    this.#base = `${KEY_PREFIX}:${queue}:`;
    this.identity = `${this.#base}own:identity`;
    this.fingerprints = `${this.#base}own:data`;
    this.nodes = `${this.#base}own:nodes`;
    this.cancellations = `${this.#base}own:cancellations`;
    this.probe = `${this.#base}own:probe`;
    this.inquiries = `${this.#base}own:inquiries`;
  }

  /** BullMQ's record of a job. */
  job(jobId: string): string {
    return this.#base + jobId;
  }

  /** Exists if the job's client has cancelled it. */
  cancelled(jobId: string): string {
    return `${this.#base}own:cancelled:${jobId}`;
  }

  /** Holds the number of the job's latest attempt that a node began and then gave up. */
  interrupted(jobId: string): string {
    return `${this.#base}own:interrupted:${jobId}`;
  }

  /** A Redis hash with each node's finding in one inquiry. */
  findings(inquiryId: string): string {
    return `${this.#base}own:findings:${inquiryId}`;
  }

  /** Holds a node's `NodeStatus`. */
  nodeStatus(nodeId: string): string {
    return `${this.#base}own:node:${nodeId}`;
  }

  /** Holds how often a client has connected again, which tells nodes that their questions may have been lost. */
  reconnections(clientId: string): string {
    return `${this.#base}own:caller:${clientId}`;
  }

  /** Holds the settings of a call that is open. */
  callSettings(callId: string): string {
    return `${this.#base}own:call:${callId}`;
  }

  /** A list of the frames that a client or a node has yet to read. */
  inbox(ownerId: string): string {
    return `${this.#base}own:inbox:${ownerId}`;
  }

  /** Adds the commands that renew BullMQ's own keys. */
  renewQueue(commands: ChainableCommander): ChainableCommander {
    for (const name of BULLMQ_KEYS) commands.pexpire(this.#base + name, DATA_TTL_MS);
    return commands;
  }
}
