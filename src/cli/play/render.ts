import { figure, oneLine, table } from "../../analysis/report/text.js";
import { type Message, type ToolDefinition, textOf } from "../../records/messages.js";
import type { RolloutResult } from "../../records/result.js";
import { parametersOf, renderParameters } from "../print/parameters.js";

/** Indented, so that no text can pass for a heading or for the outcome. */
function indent(text: string): string {
  return text.replace(/^(?=.)/gm, "  ");
}

/** A whole message: a player needs all that a model would get. */
export function renderTurn(message: Message): string {
  const parts = Array.isArray(message.content) ? message.content : [];
  const unshown = parts.filter((part) => part.text === undefined).map((part) => `(${part.type}, not shown)`);
  const calls = (message.tool_calls ?? []).map((call) => `/${call.function.name} ${call.function.arguments}`);
  const body = [textOf(message), ...unshown, ...calls].filter((part) => part !== "").join("\n");
  return `${oneLine(message.role)}:\n${indent(body)}\n`;
}

export function renderTools(tools: readonly ToolDefinition[]): string {
  if (tools.length === 0) return "";
  const lines = tools.flatMap(({ function: { name, description, parameters } }) => [
    `/${name}${description ? `: ${description}` : ""}`,
    ...renderParameters(parametersOf(parameters)).map(indent),
  ]);
  return `tools (type /name value, /name key=value or /name {"key": "value"}):\n${indent(lines.join("\n"))}\n`;
}

export function renderOutcome(result: RolloutResult): string {
  const { reward, metrics, reasons, answer, error, warnings, stop_condition } = result;
  const scores = Object.entries(metrics).map(([name, value]) => [oneLine(name), figure(value)]);
  return [
    `Reward: ${figure(reward)} (${oneLine(stop_condition)})`,
    ...table(scores, [1]).map(indent),
    ...Object.entries(reasons).map(([name, reason]) => `Reason for ${oneLine(name)}:\n${indent(reason)}`),
    ...(answer === null
      ? []
      : [`Answer: ${oneLine(typeof answer === "string" ? answer : JSON.stringify(answer), 400)}`]),
    ...warnings.map(({ name, message }) => `Warning: ${oneLine(name)} failed: ${oneLine(message, 400)}`),
    ...(error ? [`Error: ${error.code}: ${[error.message, error.stack].filter(Boolean).join("\n")}`] : []),
  ].join("\n");
}
