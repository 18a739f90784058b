import { RollpoolError, readDifferently } from "../../core/errors.js";
import { checkSize } from "../../core/limits.js";
import type { Backend } from "../../records/backend.js";
import type { Call } from "../../records/call.js";
import type { GroupRequest, MembersRequest } from "../../records/group-request.js";
import type { DescribeRequest, Description, Selection } from "../../records/selection.js";
import { readMembers } from "./inbound.js";

const REMEMBERED_SELECTIONS = 256;

/** The selections that this machine's own dataset is known to have. A worker allocates by what a selection claims. */
class KnownSelections {
  readonly #backend: Backend;
  readonly #known = new Map<string, Promise<unknown> | true>();
  #checks = 0;

  constructor(backend: Backend) {
    this.#backend = backend;
  }

  add(selection: Selection): void {
    if (this.#known.size >= REMEMBERED_SELECTIONS) this.#known.clear();
    this.#known.set(keyOf(selection), true);
  }

  /** Undefined if it is known already. Otherwise it was described elsewhere, or before a restart. */
  confirm(selection: Selection): Promise<unknown> | undefined {
    const key = keyOf(selection);
    const known = this.#known.get(key);
    if (known) return known === true ? undefined : known;
    const { split, shuffle_seed, count: limit } = selection;
    const confirming = this.#backend
      .describe(`confirm.${++this.#checks}`, { selection: { split, shuffle_seed, limit }, offset: 0 })
      .finally(() => this.#known.delete(key))
      .then((found) => {
        if (keyOf(found.selection) !== key) throw readDifferently();
        this.add(selection);
      });
    this.#known.set(key, confirming);
    return confirming;
  }
}

function keyOf({ split, shuffle_seed, count, total }: Selection): string {
  return JSON.stringify([split, shuffle_seed, count, total]);
}

/** A request that has been checked, and what it weighs. */
export interface Work<T> {
  rollouts: number;
  bytes: number;
  /** What must be known before it starts. */
  before?: Promise<unknown>;
  start(requestId: string): Promise<T>;
}

/** Turns a client's requests into work for the pool. Each method throws for a request that is not sound. */
export class Intake {
  readonly #backend: Backend;
  readonly #selections: KnownSelections;

  constructor(backend: Backend) {
    this.#backend = backend;
    this.#selections = new KnownSelections(backend);
  }

  describe(request: DescribeRequest): Work<Description> {
    const start = async (requestId: string): Promise<Description> => {
      const description = await this.#backend.describe(requestId, request);
      this.#selections.add(description.selection);
      return description;
    };
    return { rollouts: 1, bytes: 0, start };
  }

  getRows(call: Call, offset: number): Work<string> {
    const before = this.#confirm(call, offset);
    return { rollouts: 1, bytes: 0, before, start: (requestId) => this.#backend.getRows(requestId, call, offset) };
  }

  runGroup(call: Call, request: GroupRequest, attempt: number): Work<Buffer> {
    const starter = (checked: GroupRequest) => (requestId: string) =>
      this.#backend.runGroup(requestId, call, checked, attempt);
    if (request.kind === "play_row") {
      const before = this.#confirm(call, request.position ?? request.group);
      return { rollouts: request.size, bytes: 0, before, start: starter(request) };
    }
    if (request.kind === "fail" || request.kind === "rescore") {
      throw new RollpoolError("PROTOCOL_ERROR", `A client cannot ask to ${request.kind} a group.`);
    }
    const { limits } = this.#backend;
    const { kind, members } = readMembers(request.members, limits);
    const checked: MembersRequest = { kind, group: request.group, members: JSON.stringify(members) };
    // Checked rows can be longer than they came.
    checkSize(checked.members, "A group's inputs", limits, "maxFrameBytes");
    return { rollouts: members.length, bytes: checked.members.length, start: starter(checked) };
  }

  #confirm({ settings: { selection } }: Call, row: number): Promise<unknown> | undefined {
    if (!selection || row >= selection.count)
      throw new RollpoolError("PROTOCOL_ERROR", "That row is not in the call's selection.");
    return this.#selections.confirm(selection);
  }
}
