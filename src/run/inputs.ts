import { createHash } from "node:crypto";
import { RollpoolError } from "../core/errors.js";
import { isObject } from "../core/json.js";
import { checkSize, type Limits, tooLarge } from "../core/limits.js";
import { preview } from "../core/validation.js";
import type { Backend } from "../records/backend.js";
import type { Member, MembersRequest } from "../records/group-request.js";
import { DIGEST_LENGTH } from "../records/identity.js";
import { checkRow, fingerprintPart } from "../records/input.js";
import { toMessages } from "../records/messages.js";
import { stringifySharingImages } from "../records/shared-images.js";
import type { CallScope } from "./call-scope.js";
import { checkGroupResults, checkGroupSize } from "./group-limits.js";
import type { Workload } from "./workload.js";

/** More than a member's ids, labels and hash usually take as JSON. */
const MEMBER_LENGTH = 512;

interface CheckedInput {
  member: Member;
  /** Inputs with the same key form one group. */
  key: string;
  hasId: boolean;
  /** The length of the row's content, in characters. */
  length: number;
  /** The part of that length which is sent and stored once for the whole group. */
  sharedLength: number;
}

export function readInputs(inputs: unknown, { backend, preparation }: CallScope): CheckedInput[] {
  if (!Array.isArray(inputs)) {
    throw new RollpoolError("INVALID_INPUT", `inputs must be an array (got ${preview(inputs)}).`);
  }
  const firstPositions = new Map<string, number>();
  return Array.from(inputs, (input: unknown, position) => {
    preparation.update("Checking and hashing inputs", position, inputs.length);
    const { row, hash, length, imageLength } = checkRow(input, position, `inputs[${position}]`, backend.limits);
    const hasId = isObject(input) && (input.example_id ?? "") !== "";
    const key = JSON.stringify(hasId ? [row.source, row.task, row.example_id] : [row.source, row.task, null, hash]);
    if (!hasId) {
      // Equal inputs take the position of the first as their id, and so share its seed.
      row.example_id = firstPositions.get(key) ?? position;
      firstPositions.set(key, row.example_id);
    }
    const sharedLength = backend.capabilities.has("shared_inputs") ? imageLength : 0;
    return { member: { position, row, hash }, key, hasId, length, sharedLength };
  });
}

/**
 * A group that is run by itself, outside any run. Its positions start at 0 in every call, so they cannot stand in for
 * missing ids: different inputs would all get one seed.
 */
export function loneGroupRequest(inputs: readonly CheckedInput[], scope: CallScope): MembersRequest {
  checkGroup(scope, inputs, 1);
  const members = inputs.map(({ member, hasId }) => (hasId ? member : { ...member, anonymous: true }));
  return groupRequest("play", 0, members, scope.backend);
}

export function addCompletions(inputs: readonly CheckedInput[], completions: unknown, limits: Limits): void {
  if (!Array.isArray(completions) || completions.length !== inputs.length) {
    const got = Array.isArray(completions) ? completions.length : preview(completions);
    throw new RollpoolError(
      "INVALID_INPUT",
      `score needs one completion for each of its ${inputs.length} inputs (got ${got}).`,
    );
  }
  for (const [at, { member }] of inputs.entries()) {
    member.completion = toMessages(completions[at], "assistant", `completions[${at}]`, limits.maxDepth);
  }
}

export function groupRequest(
  kind: MembersRequest["kind"],
  group: number,
  members: readonly Member[],
  { limits, capabilities }: Backend,
): MembersRequest {
  const subject = `The group of inputs[${members[0]?.position}]`;
  // What is scored again was saved as one group's results, and never leaves this machine.
  const limit = kind === "rescore" ? "maxGroupBytes" : "maxFrameBytes";
  const text = tryStringify(members, capabilities.has("shared_inputs"));
  if (text === undefined) throw new RollpoolError("LIMIT_EXCEEDED", `${subject} is longer than a string can be.`);
  checkSize(text, subject, limits, limit);
  return { kind, group, members: text };
}

function tryStringify(members: readonly Member[], sharesImages: boolean): string | undefined {
  try {
    return sharesImages ? stringifySharingImages(members) : JSON.stringify(members);
  } catch {
    return undefined;
  }
}

/** Refuses a group now, and not when its turn comes and others have been paid for. */
function checkGroup(scope: CallScope, inputs: readonly CheckedInput[], copies: number): void {
  const { limits } = scope.backend;
  const subject = `The group of inputs[${inputs[0]?.member.position}]`;
  const size = inputs.length * copies;
  checkGroupSize(scope, size);
  const sharedLength = inputs.reduce((sum, input) => sum + input.sharedLength, 0);
  const sharedByHash = new Map(inputs.map((input) => [input.member.hash, input.sharedLength]));
  const lengthOnce = [...sharedByHash.values()].reduce((sum, length) => sum + length, 0);
  const rowsLength = lengthOnce + copies * (inputs.reduce((sum, { length }) => sum + length, 0) - sharedLength);
  // Most groups are far from the limit, and need not be encoded to be sure of it.
  const mayBeTooLarge = rowsLength + size * MEMBER_LENGTH > limits.maxFrameBytes / 4;
  if (mayBeTooLarge || inputs[0]?.member.completion) {
    const bytes = inputs.reduce((sum, { member }) => sum + Buffer.byteLength(JSON.stringify(member)) + 1, 0);
    if (lengthOnce + copies * (bytes - sharedLength) >= limits.maxFrameBytes)
      throw tooLarge(subject, limits, "maxFrameBytes");
  }
  checkGroupResults(subject, rowsLength, size, limits);
}

/** Groups in the order of their first inputs. Each input is repeated `copies` times, in its place. */
export function inputsWorkload(
  method: Workload["method"],
  inputs: readonly CheckedInput[],
  copies: number,
  scope: CallScope,
): Workload {
  const inputsByKey = new Map<string, CheckedInput[]>();
  for (const input of inputs) {
    const ofGroup = inputsByKey.get(input.key) ?? [];
    ofGroup.push(input);
    inputsByKey.set(input.key, ofGroup);
  }
  for (const ofGroup of inputsByKey.values()) checkGroup(scope, ofGroup, copies);

  const groups = new Map<string, { group: number; members: Member[] }>();
  const order: [group: number, index: number][] = [];
  const fingerprint = createHash("sha256");
  for (const { member, key } of inputs) {
    const found = groups.get(key) ?? { group: groups.size, members: [] };
    groups.set(key, found);
    for (let copy = 0; copy < copies; copy++) {
      order.push([found.group, found.members.length]);
      found.members.push(member);
    }
    fingerprint.update(fingerprintPart(member) + (member.completion ? JSON.stringify(member.completion) : ""));
  }
  const members = Array.from(groups.values(), (one) => one.members);
  const kind = method === "score" ? "score" : "play";
  const size = members[0]?.length ?? copies;
  return {
    method,
    groups: members.length,
    rollouts: order.length,
    groupSize: members.every((one) => one.length === size) ? size : null,
    fingerprint: fingerprint.digest("hex").slice(0, DIGEST_LENGTH),
    sizeOf: (group) => members[group]?.length ?? 0,
    request: (group) => groupRequest(kind, group, members[group] ?? [], scope.backend),
    order: () => order,
  };
}
