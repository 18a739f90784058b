// An ATIF trajectory is one conversation, and a rollout whose history was branched or rewritten has several.
import { rebuildCalls, seenBy } from "../../../records/actors.js";
import { type Message, textOf } from "../../../records/messages.js";
import type { RolloutResult } from "../../../records/result.js";

export interface Entry {
  message: Message;
  /** For a reply, the position of its model call in the rollout's trajectory. */
  call?: number;
  /** Whether an earlier conversation holds the message too. */
  isCopy?: boolean;
}

/** Messages that only ever grew, so that each reply's prompt is all that stands before it. */
export interface Conversation {
  actor: string | null;
  entries: Entry[];
  calls: number[];
}

export interface Conversations {
  /** The main conversation, and then each that took its place, as after compaction. */
  main: Conversation[];
  /** The rest, such as another actor's, a subagent's or a request for a title. */
  side: Conversation[];
}

export function conversationsOf(result: RolloutResult): Conversations {
  const all = split(result);
  const longest = all.reduce((most, next) => (next.calls.length > most.calls.length ? next : most));
  const sorted: Conversations = { main: [], side: [] };
  for (const conversation of all) {
    const lastMainCall = sorted.main.at(-1)?.calls.at(-1) ?? -1;
    const followsMain = (conversation.calls[0] ?? 0) > lastMainCall;
    const isMain =
      followsMain &&
      conversation.actor === longest.actor &&
      isSame(conversation.entries[0]?.message, longest.entries[0]?.message);
    sorted[isMain ? "main" : "side"].push(conversation);
  }
  return sorted;
}

/** Puts each model call in the conversation that its prompt extends, or else in a new one. */
function split({ prompt, completion, trajectory }: RolloutResult): Conversation[] {
  if (trajectory.length === 0) {
    return [{ actor: null, entries: [...prompt, ...completion].map((message) => ({ message })), calls: [] }];
  }
  const all: Conversation[] = [];
  const seen = new Set<string>();
  let context = prompt;
  let call = 0;
  let current: Conversation | undefined;
  for (const { step, sent } of rebuildCalls(prompt, trajectory)) {
    const { actor, reply } = step;
    context = [...sent, reply];
    current = all.findLast(
      (one) => one.actor === actor && one.entries.every(({ message }, at) => isSame(message, sent[at])),
    );
    if (current) {
      for (const message of sent.slice(current.entries.length)) current.entries.push({ message });
    } else {
      current = { actor, entries: sent.map((message) => ({ message, isCopy: seen.has(keyOf(message)) })), calls: [] };
      all.push(current);
    }
    current.entries.push({ message: reply, call });
    current.calls.push(call);
    call++;
    for (const message of context) seen.add(keyOf(message));
  }
  // What followed the last reply, such as its tools' results, is in no model call's prompt.
  const lastReply = completion.findLastIndex((message) => isSame(message, context.at(-1)));
  if (lastReply >= 0)
    current?.entries.push(...seenBy(current.actor, completion.slice(lastReply + 1)).map((message) => ({ message })));
  return all;
}

function isSame(one: Message | undefined, other: Message | undefined): boolean {
  return one === other || (one !== undefined && other !== undefined && keyOf(one) === keyOf(other));
}

const keys = new WeakMap<Message, string>();

/** Agents send a reply back with keys of their own and its arguments written anew, so those are not compared. */
function keyOf(message: Message): string {
  const known = keys.get(message);
  if (known !== undefined) return known;
  const { role, content, tool_call_id, tool_calls } = message;
  const media = Array.isArray(content) ? content.filter(({ type }) => type !== "text") : [];
  const calls = tool_calls?.map((call) => [call.id, call.function.name]) ?? [];
  const key = JSON.stringify([role, textOf(message), media, tool_call_id ?? null, calls]);
  keys.set(message, key);
  return key;
}
