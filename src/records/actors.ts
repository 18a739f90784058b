// In self-play a rollout has one transcript, in which each message that only one actor sees has that actor's name.
import type { Message } from "./messages.js";
import type { StoredResult, StoredStep } from "./result.js";

/** The messages that an actor sees, as a model is sent them. With no actor, they are all of them, unchanged. */
export function seenBy(actor: string | null, messages: readonly Message[]): readonly Message[] {
  if (actor === null) return messages;
  return messages.flatMap((message) => {
    const { actor: addressee, ...plain } = message;
    if (addressee === undefined) return message;
    return addressee === null || addressee === actor ? plain : [];
  });
}

/** Marks a message as part of one actor's conversation. */
export function addressedTo(actor: string | null, message: Message): Message {
  return actor === null ? message : { ...message, actor };
}

type Step = Pick<StoredStep, "kept_messages" | "messages" | "reply" | "actor">;

interface RebuiltCall<S> {
  step: S;
  /** The messages and the reply of the same actor's previous step. Its first step has none. */
  before: readonly Message[] | undefined;
  sent: Message[];
}

/** Rebuilds what each model call was sent, from what its step adds. */
export function* rebuildCalls<S extends Step>(
  prompt: readonly Message[],
  steps: readonly S[],
): Generator<RebuiltCall<S>> {
  const contexts = new Map<string | null, Message[]>();
  for (const step of steps) {
    const before = contexts.get(step.actor ?? null);
    const sent = [...(before ?? prompt).slice(0, step.kept_messages), ...step.messages];
    contexts.set(step.actor ?? null, [...sent, step.reply]);
    yield { step, before, sent };
  }
}

/** Whether a step only adds to the history. An SDK may send the last reply back with keys of its own, which counts. */
export function extendsHistory(before: readonly Message[], { kept_messages, messages: [first] }: Step): boolean {
  if (kept_messages === before.length) return true;
  const replacesLastReply = kept_messages === before.length - 1 && first?.role === "assistant";
  return replacesLastReply && (first.content ?? "") === (before.at(-1)?.content ?? "");
}

/** Whether a rollout has anything to teach. In a zero-sum game only its actors do, since its own reward is always 0. */
export function hasAdvantage({ advantage, actors }: Pick<StoredResult, "advantage" | "actors">): boolean {
  return actors ? Object.values(actors).some((actor) => actor.advantage) : Boolean(advantage);
}
