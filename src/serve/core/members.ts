import { z } from "zod";
import { MAX_GROUP_SIZE } from "../../backend/protocol/network.js";
import { tryParseJson } from "../../core/json.js";
import type { Limits } from "../../core/limits.js";
import { validate, wholeNumber } from "../../core/validation.js";
import { earlierRolloutSchema } from "../../records/earlier-rollouts.js";
import type { Member, MembersRequest } from "../../records/group-request.js";
import { checkRow } from "../../records/input.js";
import { toMessages } from "../../records/messages.js";

const memberSchema = z.object({
  position: wholeNumber(0),
  row: z.unknown(),
  anonymous: z.boolean().optional(),
  completion: z.unknown().optional(),
});
const membersSchema = z.array(memberSchema).min(1).max(MAX_GROUP_SIZE);

/** Checks the inputs that a client sent for a group, and hashes them again. */
export function readMembers(request: MembersRequest, limits: Limits): { kind: "play" | "score"; members: Member[] } {
  const given = validate(membersSchema, tryParseJson(request.members), "INVALID_INPUT", "A group's inputs");
  // A client of release 0.1.0 sends no kind, so its requests to score are known only by their completions.
  const hasCompletions = given.some(({ completion }) => completion !== undefined);
  const kind = request.kind === "score" || hasCompletions ? "score" : "play";
  const members = given.map((member): Member => {
    const { position, anonymous } = member;
    const { row, hash } = checkRow(member.row, position, `inputs[${position}]`, limits);
    if (kind === "play") return { position, row, hash, anonymous };
    const completion = toMessages(member.completion, "assistant", `completions[${position}]`, limits.maxDepth);
    return { position, row, hash, completion };
  });
  return { kind, members };
}

/** Checks what a client says of a resumed group's earlier rollouts. */
export function checkEarlier(earlier: string | undefined, size: number): void {
  if (earlier === undefined) return;
  const schema = z.array(earlierRolloutSchema).length(size);
  validate(schema, tryParseJson(earlier), "INVALID_INPUT", "A group's earlier rollouts");
}
