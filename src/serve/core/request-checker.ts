import { RollpoolError } from "../../core/errors.js";
import { checkSize } from "../../core/limits.js";
import type { Backend } from "../../records/backend.js";
import type { Call } from "../../records/call.js";
import {
  type GroupRequest,
  jsonBytesOf,
  type MembersRequest,
  type PlayRowRequest,
} from "../../records/group-request.js";
import { frameBytesOf } from "../../records/saved-replies.js";
import type { DescribeRequest, Description, OnDescribeProgress } from "../../records/selection.js";
import { checkGroupSize } from "../../run/group-limits.js";
import type { SlotLedger, SlotSource } from "../../run/slot-ledger.js";
import { readOverrides } from "./call-settings.js";
import { KnownSelections } from "./known-selections.js";
import { checkEarlier, readMembers } from "./members.js";

/** A client's request that has been checked, and is ready to be given to the pool. */
export interface CheckedRequest<T> {
  /** How many of the host's slots the request needs to start. */
  rollouts: number;
  /** The size of the inputs that the host holds until the request ends. */
  bytes: number;
  /** If the request's selection has yet to be confirmed, the request may not start until this resolves. */
  confirmation?: Promise<unknown>;
  start(requestId: string, slots: SlotSource): Promise<T>;
}

/** Checks a client's requests before a worker, which trusts its pool, sees them. Each method throws for a bad one. */
export class RequestChecker {
  readonly #backend: Backend;
  readonly #selections: KnownSelections;

  constructor(backend: Backend) {
    this.#backend = backend;
    this.#selections = new KnownSelections(backend);
  }

  describe(request: DescribeRequest, onProgress?: OnDescribeProgress): CheckedRequest<Description> {
    const start = async (requestId: string): Promise<Description> => {
      const description = await this.#backend.describe(requestId, request, onProgress);
      this.#selections.add(description.selection);
      return description;
    };
    return { rollouts: 1, bytes: 0, start };
  }

  getRows(call: Call, offset: number): CheckedRequest<string> {
    const confirmation = this.#confirmRow(call, offset);
    return {
      rollouts: 1,
      bytes: 0,
      confirmation,
      start: (requestId) => this.#backend.getRows(requestId, call, offset),
    };
  }

  runGroup(call: Call, request: GroupRequest, attempt: number, ledger: SlotLedger): CheckedRequest<Buffer> {
    const { replies } = request;
    const replyBytes = replies?.reduce((sum, reply) => sum + frameBytesOf(reply), 0) ?? 0;
    const startFor =
      (checked: PlayRowRequest | MembersRequest, size: number) => (requestId: string, slots: SlotSource) => {
        const releaseSlots = ledger.open(checked.group, size, [slots]);
        return this.#backend
          .runGroup(requestId, call, replies ? { ...checked, replies } : checked, attempt)
          .finally(releaseSlots);
      };
    const callParts = { backend: this.#backend, settings: call.settings };
    if (request.kind === "play_row") {
      checkGroupSize(callParts, request.size);
      checkEarlier(request.earlier, request.size);
      const { overrides } = request;
      const checked =
        overrides === undefined ? request : { ...request, overrides: readOverrides(overrides, this.#backend.limits) };
      const confirmation = this.#confirmRow(call, request.position ?? request.group);
      const bytes = jsonBytesOf(request) + replyBytes;
      return { rollouts: request.size, bytes, confirmation, start: startFor(checked, request.size) };
    }
    if (request.kind === "fail" || request.kind === "rescore") {
      throw new RollpoolError("PROTOCOL_ERROR", `A client cannot ask to ${request.kind} a group.`);
    }
    const { limits } = this.#backend;
    const { kind, members } = readMembers(request, limits);
    checkGroupSize(callParts, members.length);
    const { group, earlier } = request;
    checkEarlier(earlier, members.length);
    const checked: MembersRequest = { kind, group, members: JSON.stringify(members), ...(earlier && { earlier }) };
    // Checking fills in fields, so the rows can be longer now than when they arrived.
    checkSize(checked.members, "A group's inputs", limits, "maxFrameBytes");
    return {
      rollouts: members.length,
      bytes: jsonBytesOf(checked) + replyBytes,
      start: startFor(checked, members.length),
    };
  }

  #confirmRow({ settings: { selection } }: Call, row: number): Promise<unknown> | undefined {
    if (!selection || row >= selection.count) {
      throw new RollpoolError("PROTOCOL_ERROR", "That row is not in the call's selection.");
    }
    return this.#selections.confirm(selection);
  }
}
