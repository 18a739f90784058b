// Model replies that outlive the attempt that bought them. They travel up from a group while it runs, and down again
// with the same group's next attempt. Nobody looks one up by its request, so none can reach another group.
import { z } from "zod";
import { paidCallSchema } from "./price.js";
import { usageSchema } from "./usage.js";

export const savedReplySchema = paidCallSchema.pick({ role: true, tokens: true }).extend({
  /** The place in its group of the rollout that bought the reply. */
  rollout: z.int().nonnegative(),
  /** A hash of the rollout's identity and of its request, and a number that tells equal requests apart. */
  key: z.string(),
  usage: usageSchema.nullable(),
  /** The server's reply as JSON. It is null if the reply cannot be used again, and is only to be counted. */
  body: z.string().nullable(),
  /** In a feed, the version under which it was first asked for. */
  policy_version: z.int().optional(),
});
export type SavedReply = z.infer<typeof savedReplySchema>;

/** What has changed among one group's saved replies. */
export const replyUpdateSchema = z.object({
  added: z.array(savedReplySchema),
  /** The keys of replies that made a rollout fail. This applies after `added`. */
  withdrawn: z.array(z.string()),
});
export type ReplyUpdate = z.infer<typeof replyUpdateSchema>;

export function withoutBody(reply: SavedReply): SavedReply {
  return { ...reply, body: null };
}

/** More than a saved reply takes in a frame, without its body. */
const OVERHEAD_BYTES = 300;
/** A frame has at least this much room beside the largest payload. */
const MIN_ROOM_BYTES = 2 ** 19;

export function frameBytesOf({ role, body }: SavedReply): number {
  return OVERHEAD_BYTES + Buffer.byteLength(role) + Buffer.byteLength(body ?? "");
}

/** Takes the bodies off the latest replies until all fit. Past that, it leaves replies out. */
export function withinBytes(replies: readonly SavedReply[], maxBytes: number): SavedReply[] {
  const counted = replies.slice(0, Math.max(maxBytes, MIN_ROOM_BYTES) / OVERHEAD_BYTES);
  let roomBytes = maxBytes - counted.length * OVERHEAD_BYTES;
  return counted.map((reply) => {
    roomBytes -= frameBytesOf(reply) - OVERHEAD_BYTES;
    return roomBytes >= 0 ? reply : withoutBody(reply);
  });
}

/** Cuts an update into pieces that each fit a frame. An empty update has none. */
export function inPieces({ added, withdrawn }: ReplyUpdate, maxFrameBytes: number): ReplyUpdate[] {
  const pieces: ReplyUpdate[] = [];
  let roomBytes = 0;
  for (const whole of added) {
    const wholeBytes = frameBytesOf(whole);
    const reply = wholeBytes > maxFrameBytes ? withoutBody(whole) : whole;
    if (wholeBytes > roomBytes) {
      pieces.push({ added: [], withdrawn: [] });
      roomBytes = maxFrameBytes;
    }
    pieces.at(-1)?.added.push(reply);
    roomBytes -= wholeBytes;
  }
  return withdrawn.length > 0 ? [...pieces, { added: [], withdrawn }] : pieces;
}
