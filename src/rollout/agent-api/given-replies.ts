import { canonicalJson, cloneJson } from "../../core/json.js";
import { digest } from "../../records/identity.js";
import { type Message, type ToolCall, textOf } from "../../records/messages.js";
import { argumentsObject } from "./dialects/translating.js";

interface GivenReply {
  message: Message;
  /** How many messages the request had, which is where the reply stands in a history that only grows. */
  position: number;
}

/**
 * Remembers what the policy said, because a reply loses parts on its way through an agent: its reasoning, its
 * signatures, and the exact text of its arguments. Providers refuse a history without the signatures, and a trainer
 * needs each prompt to continue the tokens of the last.
 */
export class GivenReplies {
  readonly #byKey = new Map<string, GivenReply[]>();

  add(message: Message, position: number): void {
    const key = keyOf(message);
    const alike = this.#byKey.get(key) ?? [];
    alike.push({ message, position });
    this.#byKey.set(key, alike);
  }

  /** Puts back what each earlier reply has lost. What the agent has rewritten stays as the agent wrote it. */
  restore(messages: readonly Message[], carriesReasoning: boolean): Message[] {
    return messages.map((sent, position) => {
      const alike = sent.role === "assistant" ? this.#byKey.get(keyOf(sent)) : undefined;
      const given = alike && choose(alike, sent, position);
      if (!given) return sent;
      if (!sent.tool_calls?.length) return carriesReasoning ? sent : given;
      const tool_calls = sent.tool_calls.map((call, index) => restoreCall(call, given.tool_calls?.[index]));
      if (!carriesReasoning) return { ...given, tool_calls };
      const signed = given.reasoning_details && {
        reasoning_details: sent.reasoning_details ?? given.reasoning_details,
      };
      return { ...sent, tool_calls, ...(signed || undefined) };
    });
  }
}

/** Agents trim a reply's text, and some fill in a tool's default arguments, so neither is part of the key. */
function keyOf(message: Message): string {
  const calls = message.tool_calls?.map((call) => [call.id, call.function.name]) ?? [];
  return digest(JSON.stringify([(textOf(message) || (message.refusal ?? "")).trim(), calls]));
}

/** Tells apart replies that say the same. A message that could be any of them, or an example, is left as it was sent. */
function choose(alike: readonly GivenReply[], sent: Message, position: number): Message | undefined {
  const thought = sent.reasoning_content?.trim();
  const fitting = alike.filter(
    ({ message }) => !thought || (message.reasoning_content || message.reasoning)?.trim() === thought,
  );
  const inPlace = fitting.findLast((given) => given.position === position);
  const canHaveMoved = fitting.length === 1 && Boolean(thought || sent.tool_calls?.length);
  const chosen = inPlace ?? (canHaveMoved ? fitting[0] : undefined);
  return chosen && cloneJson(chosen.message);
}

function restoreCall(sent: ToolCall, given: ToolCall | undefined): ToolCall {
  if (!given) return sent;
  const text = keepsArguments(sent, given) ? given.function.arguments : sent.function.arguments;
  return { ...given, ...sent, function: { ...sent.function, arguments: text } };
}

/** Whether the agent has at most filled in defaults, as Claude Code does, that are false or null. */
function keepsArguments(sent: ToolCall, given: ToolCall): boolean {
  if (sent.function.arguments === given.function.arguments) return true;
  const original = argumentsObject(given.function.arguments);
  const entries = Object.entries(argumentsObject(sent.function.arguments));
  const kept = entries.filter(([name, value]) => Object.hasOwn(original, name) || (value !== false && value !== null));
  return canonicalJson(Object.fromEntries(kept)) === canonicalJson(original);
}
