// The record of the calls that an environment's hooks make to its other models, such as a judge or a simulated user.
import { z } from "zod";
import { messageSchema } from "./messages.js";
import { usageSchema } from "./usage.js";

/** The `hook` of a call that a rubric entry made. */
export const RUBRIC_HOOK = "rubric";

/** The part of a request that repeats an earlier call, whose context is its request followed by its reply. */
const keptSchema = z.object({
  /** The earlier call's position in `other_calls`. */
  call: z.number(),
  /** Where the repeated part begins, both in this request and in that context. */
  from: z.number(),
  /** How many whole messages are repeated. */
  messages: z.number(),
  /** How many characters the message after those repeats at the start of its text. */
  characters: z.number(),
});
export type Kept = z.infer<typeof keptSchema>;

export const otherCallSchema = z.object({
  /** The name under which the environment declares the model. */
  role: z.string(),
  model: z.string(),
  /** `setup`, `step`, `run`, `rubric` or `cleanup`. */
  hook: z.string(),
  /** The rubric entry that made the call, if one did. */
  entry: z.string().nullable(),
  /** How many messages the rollout's completion had when the call began. */
  after_messages: z.number(),
  kept: keptSchema.nullable(),
  /** The request's messages, without the part that is `kept`. */
  messages: z.array(messageSchema),
  reply: messageSchema.nullable(),
  finish_reason: z.string().nullable(),
  usage: usageSchema.nullable(),
  error: z.object({ code: z.string(), message: z.string() }).nullable(),
});
export type OtherCall = z.infer<typeof otherCallSchema>;

function isOfEpisode({ hook }: OtherCall): boolean {
  return hook !== RUBRIC_HOOK && hook !== "cleanup";
}

/** The calls that helped to make the completion. They come before all others. */
export function episodeCalls(calls: readonly OtherCall[] = []): OtherCall[] {
  return calls.filter(isOfEpisode);
}

/** The calls with which `saved` was played, and then those with which it was scored again. */
export function withSavedEpisode(fresh: readonly OtherCall[] = [], saved: readonly OtherCall[] = []): OtherCall[] {
  const played = episodeCalls(saved);
  // A call only repeats one from its own hook, so all those that are kept move by the same distance.
  const shift = played.length - episodeCalls(fresh).length;
  const moved = (call: OtherCall): OtherCall => ({
    ...call,
    kept: call.kept && { ...call.kept, call: call.kept.call + shift },
  });
  return [...played, ...fresh.filter((call) => !isOfEpisode(call)).map(moved)];
}
