import type { Message } from "../../../records/messages.js";
import type { OtherCall } from "../../../records/other-calls.js";

/** Every message that was sent in one of a result's `other_calls`, with the part that it `kept` put back. */
export function messagesOfCall(calls: readonly OtherCall[], position: number): Message[] {
  const chain: OtherCall[] = [];
  let at = position;
  for (let call = calls[at]; call; call = calls[at]) {
    chain.push(call);
    // Only a damaged record can name a call that is not an earlier one.
    at = call.kept && call.kept.call < at ? call.kept.call : -1;
  }
  let sent: Message[] = [];
  let context: Message[] = [];
  for (const call of chain.reverse()) {
    sent = withKept(call, context);
    context = call.reply ? [...sent, call.reply] : sent;
  }
  return sent;
}

function withKept({ kept, messages }: OtherCall, context: readonly Message[]): Message[] {
  if (!kept) return messages;
  const end = kept.from + kept.messages;
  const sent = [...messages.slice(0, kept.from), ...context.slice(kept.from, end), ...messages.slice(kept.from)];
  const next = sent[end];
  const earlierText = context[end]?.content;
  if (typeof next?.content === "string" && typeof earlierText === "string") {
    sent[end] = { ...next, content: earlierText.slice(0, kept.characters) + next.content };
  }
  return sent;
}
