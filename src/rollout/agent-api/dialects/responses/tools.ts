import { isObject, tryParseJson } from "../../../../core/json.js";
import type { ToolCall, ToolDefinition } from "../../../../records/messages.js";
import { argumentsObject, functionTool, untranslatable } from "../translating.js";
import type { CallableTool, Item, Tool } from "./schema.js";

export const TOOL_SEARCH = "tool_search";

export type CallItem = Extract<Item, { type: `${string}_call` }>;

/** What one of the policy's functions stands for. */
interface OfferedTool {
  type: "function" | "custom" | typeof TOOL_SEARCH;
  name: string;
  namespace?: string;
  definition: ToolDefinition;
}

/** Chat completions have no namespaces, so a tool's namespace becomes part of its name. */
export function functionName({ name, namespace }: { name: string; namespace?: string | null }): string {
  return namespace ? `${namespace.replace(/__$/, "")}__${name}` : name;
}

/** Offers each of a request's tools to the policy as a function, and turns the policy's calls back. */
export class OfferedTools {
  readonly #byFunctionName = new Map<string, OfferedTool>();

  /** A deferred tool waits for a search to find it, if the agent can search. */
  constructor(tools: readonly Tool[], items: readonly Item[]) {
    const canSearch = tools.some(({ type }) => type === TOOL_SEARCH);
    for (const tool of tools) this.#add(tool, undefined, canSearch);
    for (const item of items) {
      if (!("tools" in item)) continue;
      for (const tool of item.tools) this.#add(tool, undefined, false);
    }
  }

  get definitions(): ToolDefinition[] {
    return Array.from(this.#byFunctionName.values(), ({ definition }) => definition);
  }

  /** A call to a function that was never offered is passed on, so that the agent can tell the policy so. */
  toCallItem({ id: call_id, function: called }: ToolCall): CallItem {
    const { type = "function", name = called.name, namespace } = this.#byFunctionName.get(called.name) ?? {};
    if (type === TOOL_SEARCH)
      return { type: "tool_search_call", call_id, arguments: argumentsObject(called.arguments) };
    if (type === "function") return { type: "function_call", call_id, name, namespace, arguments: called.arguments };
    const args = tryParseJson(called.arguments);
    const input = isObject(args) && typeof args.input === "string" ? args.input : called.arguments;
    return { type: "custom_tool_call", call_id, name, namespace, input };
  }

  #add(tool: Tool, namespace: string | undefined, skipsDeferred: boolean): void {
    if (tool.type === "namespace") {
      for (const member of tool.tools) this.#add(member, tool.name, skipsDeferred);
    } else if (tool.type === TOOL_SEARCH) {
      this.#offer({ type: TOOL_SEARCH, name: TOOL_SEARCH, definition: functionTool({ ...tool, name: TOOL_SEARCH }) });
    } else if (!(skipsDeferred && tool.defer_loading)) {
      const { type, name } = tool;
      this.#offer({ type, name, namespace, definition: toDefinition(tool, functionName({ name, namespace })) });
    }
  }

  #offer(tool: OfferedTool): void {
    const { name } = tool.definition.function;
    const earlier = this.#byFunctionName.get(name);
    if (earlier && (earlier.type !== tool.type || earlier.name !== tool.name)) {
      throw untranslatable(`A request with two tools that would both be named "${name}"`);
    }
    this.#byFunctionName.set(name, tool);
  }
}

/** A custom tool takes free text, which becomes a function's one argument. Its grammar is shown, and not enforced. */
function toDefinition(tool: CallableTool, name: string): ToolDefinition {
  if (tool.type === "function") return functionTool({ ...tool, name });
  const { syntax, definition } = tool.format ?? {};
  const grammar = definition ? ` It must follow this ${syntax} grammar:\n${definition}` : "";
  const input = { type: "string", description: `The tool's whole input, as plain text.${grammar}` };
  const parameters = { type: "object", properties: { input }, required: ["input"], additionalProperties: false };
  return functionTool({ name, description: tool.description, parameters });
}
