// What a person types, as an assistant message.

import { isObject, type Json, type JsonObject, setOwn, tryParseJson } from "../../core/json.js";
import { suggest } from "../../core/validation.js";
import type { Message, ToolDefinition } from "../../records/messages.js";
import { type Parameter, parametersOf } from "../print/parameters.js";
import { UsageError } from "../usage-error.js";

const FENCE = '"""';
const PAIR = /([\w.-]+)=("(?:[^"\\]|\\.)*"|'[^']*'|\S*)(?:\s+|$)/gy;

/** One reply's text, or undefined if the input ends first. A stray Enter is no reply; an empty block is. */
export async function readReply(
  nextLine: (first: boolean) => Promise<string | undefined>,
): Promise<string | undefined> {
  let line = await nextLine(true);
  while (line?.trim() === "") line = await nextLine(true);
  const lines: string[] = [];
  if (line?.trim() === FENCE) {
    for (line = await nextLine(false); line?.trim() !== FENCE; line = await nextLine(false)) {
      if (line === undefined) return undefined;
      lines.push(line);
    }
    return lines.join("\n");
  }
  for (; line?.endsWith("\\"); line = await nextLine(false)) lines.push(line.slice(0, -1));
  return line === undefined ? undefined : [...lines, line].join("\n");
}

/** With tools on offer, a line that starts with `/` begins a call, which runs to the next line that names a tool. */
export function parseReply(text: string, tools: readonly ToolDefinition[], turn: number): Message {
  const content: string[] = [];
  const calls: { tool: ToolDefinition["function"]; lines: string[] }[] = [];
  for (const line of text.split("\n")) {
    const [, name, rest = ""] = (tools.length > 0 && /^\/([^\s/]+)(?:\s+(.*))?$/s.exec(line)) || [];
    const tool = tools.find((one) => one.function.name === name)?.function;
    const open = calls.at(-1);
    if (tool) calls.push({ tool, lines: [rest] });
    else if (open) open.lines.push(line);
    else if (name === undefined) content.push(tools.length > 0 ? line.replace(/^\/\//, "/") : line);
    else {
      const names = tools.map((one) => one.function.name);
      throw new UsageError(`There is no tool "${name}".${suggest(name, names)} To send it as text, start with //.`);
    }
  }
  if (calls.length === 0) return { role: "assistant", content: content.join("\n") };
  const tool_calls = calls.map(({ tool, lines }, at) => ({
    id: `call_${turn}_${at}`,
    type: "function" as const,
    function: { name: tool.name, arguments: JSON.stringify(parseArguments(lines.join("\n").trim(), tool)) },
  }));
  return { role: "assistant", content: content.join("\n") || null, tool_calls };
}

function parseArguments(text: string, tool: ToolDefinition["function"]): JsonObject {
  const json = text === "" ? {} : tryParseJson(text);
  if (isObject(json)) return json;
  const parameters = parametersOf(tool.parameters);
  const named = (name: string | undefined): Parameter | undefined => parameters.find((one) => one.name === name);
  const required = parameters.filter((one) => one.required);
  const [only, ...others] = required.length > 0 ? required : parameters;
  const pairs = [...text.matchAll(PAIR)];
  const allPairs = pairs.map(([whole]) => whole).join("") === text;
  // `x=1` is the value of a tool's one argument, such as a line of code, unless the tool has an `x`.
  if (only && others.length === 0 && !named(pairs[0]?.[1]) && !/^\{\s*"/.test(text))
    return { [only.name]: readValue(text, only) };
  if (!allPairs) {
    const example = parameters.map(({ name }) => ` ${name}=...`).join("");
    throw new UsageError(`Those arguments cannot be read. Type /${tool.name}${example}, or give a JSON object.`);
  }
  const given: JsonObject = {};
  for (const [, name = "", value = ""] of pairs) setOwn(given, name, readValue(value, named(name)));
  return given;
}

/** JSON where it parses, except that `007` or `true` stays text for an argument that takes text. */
function readValue(text: string, parameter: Parameter | undefined): Json {
  const json = tryParseJson(text);
  if (typeof json === "string") return json;
  if (json !== undefined && !/^(string$|")/.test(parameter?.type ?? "")) return json;
  return /^'[^']*'$/.test(text) ? text.slice(1, -1) : text;
}
