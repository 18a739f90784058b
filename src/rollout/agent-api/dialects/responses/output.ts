// The items in which a response holds the policy's reply, and the events that stream each one.

import type { ChatCompletion } from "../../../../records/context.js";
import type { NamedEvent } from "../dialect.js";
import { reasoningOf } from "../translating.js";
import type { CallItem, OfferedTools } from "./tools.js";

/** Clients drop reasoning that has no encrypted form. The policy's real one stays with the rollout, which puts it back. */
const ENCRYPTED_CONTENT = Buffer.from("rollpool").toString("base64");

const ID_PREFIXES = { function_call: "fc", custom_tool_call: "ctc", tool_search_call: "tsc" };

type OutputPart =
  { type: "output_text"; text: string; annotations: []; logprobs: [] } | { type: "refusal"; refusal: string };
type Summary = { type: "summary_text"; text: string };

export type OutputItem = { id: string; status?: string } & (
  | { type: "reasoning"; summary: [Summary]; encrypted_content?: string }
  | { type: "message"; role: "assistant"; content: [OutputPart] }
  | (CallItem & { execution?: "client" })
);

interface OutputOptions {
  id: string;
  tools: OfferedTools;
  encryptsReasoning: boolean;
  status: string;
}

export function outputOf(reply: ChatCompletion, { id, tools, encryptsReasoning, status }: OutputOptions): OutputItem[] {
  const [{ message }] = reply.choices;
  const items: OutputItem[] = [];
  const reasoning = reasoningOf(reply);
  if (reasoning !== "") {
    const encrypted = encryptsReasoning && { encrypted_content: ENCRYPTED_CONTENT };
    items.push({
      type: "reasoning",
      id: `rs_${id}`,
      summary: [{ type: "summary_text", text: reasoning }],
      ...encrypted,
    });
  }
  const { content, refusal, tool_calls: calls } = message;
  if (content || refusal || !calls) {
    const part: OutputPart =
      refusal && !content
        ? { type: "refusal", refusal }
        : { type: "output_text", text: content ?? "", annotations: [], logprobs: [] };
    items.push({ type: "message", id: `msg_${id}`, role: "assistant", status, content: [part] });
  }
  for (const [index, call] of (calls ?? []).entries()) {
    const item = tools.toCallItem(call);
    const execution = item.type === "tool_search_call" ? "client" : undefined;
    items.push({ ...item, id: `${ID_PREFIXES[item.type]}_${id}${index}`, status, execution });
  }
  return items;
}

export function itemEvents(item: OutputItem, output_index: number): NamedEvent[] {
  const { empty, events } = inPieces(item);
  return [
    {
      type: "response.output_item.added",
      output_index,
      item: { ...item, ...empty, status: item.status && "in_progress" },
    },
    ...events.map((event) => ({ ...event, type: `response.${event.type}`, item_id: item.id, output_index })),
    { type: "response.output_item.done", output_index, item },
  ];
}

/** The fields that an item starts without, and the events that fill them. */
function inPieces(item: OutputItem): { empty: object; events: NamedEvent[] } {
  switch (item.type) {
    case "reasoning":
      return {
        empty: { summary: [] },
        events: summaryEvents(item.summary[0]).map((event) => ({ ...event, summary_index: 0 })),
      };
    case "message":
      return {
        empty: { content: [] },
        events: partEvents(item.content[0]).map((event) => ({ ...event, content_index: 0 })),
      };
    case "function_call":
      return {
        empty: { arguments: "" },
        events: textEvents("function_call_arguments", "arguments", item.arguments, { name: item.name }),
      };
    case "custom_tool_call":
      return { empty: { input: "" }, events: textEvents("custom_tool_call_input", "input", item.input) };
    case "tool_search_call":
      return { empty: {}, events: [] };
  }
}

function summaryEvents(part: Summary): NamedEvent[] {
  return [
    { type: "reasoning_summary_part.added", part: { ...part, text: "" } },
    ...textEvents("reasoning_summary_text", "text", part.text),
    { type: "reasoning_summary_part.done", part },
  ];
}

function partEvents(part: OutputPart): NamedEvent[] {
  const isRefusal = part.type === "refusal";
  return [
    { type: "content_part.added", part: { ...part, [isRefusal ? "refusal" : "text"]: "" } },
    ...(isRefusal
      ? textEvents("refusal", "refusal", part.refusal)
      : textEvents("output_text", "text", part.text, { logprobs: [] })),
    { type: "content_part.done", part },
  ];
}

function textEvents(name: string, field: string, text: string, more: object = {}): NamedEvent[] {
  return [
    { type: `${name}.delta`, delta: text, ...more },
    { type: `${name}.done`, [field]: text, ...more },
  ];
}
