import { type Message, textOf } from "../../records/messages.js";

/** SDKs add keys of their own to a reply before they send it back, so only what a model would read is compared. */
function keyOf(message: Message): string {
  const calls = message.tool_calls?.map((call) => [call.function.name, call.function.arguments]) ?? [];
  return JSON.stringify([message.role, textOf(message), message.tool_call_id ?? null, calls]);
}

/** Returns the sent messages that the transcript lacks, even if the agent has reordered, cut or branched its history. */
export function unseenMessages(transcript: readonly Message[], sent: readonly Message[]): Message[] {
  const counts = new Map<string, number>();
  for (const key of transcript.map(keyOf)) counts.set(key, (counts.get(key) ?? 0) + 1);
  const keys = sent.map(keyOf);
  const last = transcript.at(-1);
  // Whatever answers the latest reply is new, even if the same was said before.
  const latestReply = last?.role === "assistant" ? keys.lastIndexOf(keyOf(last)) : -1;
  return sent.filter((_, index) => {
    const key = keys[index] ?? "";
    const copiesLeft = counts.get(key) ?? 0;
    counts.set(key, copiesLeft - 1);
    return copiesLeft <= 0 || (latestReply >= 0 && index > latestReply);
  });
}
