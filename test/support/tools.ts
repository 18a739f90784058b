import { completion, startModel } from "./model-server.js";
import { fixture } from "./scratch.js";

export const ROW_TOOLS = fixture("conformance/row-tools.mjs");
export const COUNTER = { command: process.execPath, args: [fixture("conformance/mcp-server.mjs")] };

/** Text, or the tool calls of one message. */
type Move = string | [name: string, args?: object][];

/** A row whose question tells `startScriptedPolicy` what to do on each turn. */
export const scripted = (moves: Move[], info: object = {}) => ({ question: JSON.stringify(moves), ...info });

export function startScriptedPolicy() {
  return startModel(({ body: { messages } }) => {
    const turn = messages.filter(({ role }) => role === "assistant").length;
    const move: Move = JSON.parse(messages[0].content)[turn] ?? "done";
    if (typeof move === "string") return move;
    const tool_calls = move.map(([name, args = {}], index) => ({
      id: `call_${turn}_${index}`,
      type: "function",
      function: { name, arguments: JSON.stringify(args) },
    }));
    return completion({ content: null, tool_calls });
  });
}

export const answersOf = ({ completion }: { completion: { role: string; content?: unknown }[] }) =>
  completion.filter(({ role }) => role !== "assistant").map(({ content }) => content);
