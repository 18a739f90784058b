// Text from a row, a model or an environment is indented, so that it cannot pass for a heading or for a score.
import { count, counted, oneLine, table } from "../../analysis/report/text.js";
import { speakerOf } from "../../analysis/view/portable/message-text.js";
import { type RewardSum, type RewardTerm, rewardSum } from "../../analysis/view/portable/reward-sum.js";
import { type Message, textOf } from "../../records/messages.js";
import type { Metadata } from "../../records/metadata.js";
import type { OtherCall } from "../../records/other-calls.js";
import type { RolloutResult, Usage } from "../../records/result.js";
import { qualifiedId } from "../../run/row-matcher.js";

function indent(text: string): string {
  return text.replace(/^(?=.)/gm, "  ");
}

function section(heading: string, lines: readonly string[]): string[] {
  return lines.length > 0 ? [`${heading}\n${indent(lines.join("\n"))}`] : [];
}

/** Precise enough for a reader to check the sum, without the noise of binary fractions. */
function number(value: number | null): string {
  return value === null ? "none" : String(Number(value.toPrecision(6)));
}

export function renderRollout(result: RolloutResult, metadata: Metadata): string {
  const { error, warnings, answer, prompt, completion, other_calls } = result;
  const sum = rewardSum(result, metadata);
  return [
    renderOutcome(result),
    ...section("Error", error ? [`${error.code}: ${error.message}`, ...(error.stack ? [error.stack] : [])] : []),
    ...section("Sum", renderSum(sum, metadata.hidden_metrics)),
    ...section("Actors", renderActors(result)),
    ...section("Reasons", sum.terms.flatMap(renderReason)),
    ...section(
      "Warnings",
      warnings.map(({ code, name, message }) => `${oneLine(code)} (${oneLine(name)}):\n${indent(message)}`),
    ),
    ...section("Answer", answer === null ? [] : [typeof answer === "string" ? answer : JSON.stringify(answer)]),
    ...section("Transcript", [...prompt, ...completion].map(renderMessage)),
    ...other_calls.flatMap((call, position) => section(callHeading(call, position), renderCall(call))),
  ].join("\n\n");
}

function renderOutcome(result: RolloutResult): string {
  const { id, task, reward, stop_condition, token_usage } = result;
  const rows = [
    ["Example", oneLine(qualifiedId(result), 200)],
    ...(task === null ? [] : [["Task", oneLine(task, 200)]]),
    ...(result.batch === undefined ? [] : [["Batch", `${result.batch}, from version ${result.policy_version}`]]),
    ...(result.steering ? [["Steering", JSON.stringify(result.steering)]] : []),
    ["Reward", number(reward)],
    ["Ended by", oneLine(stop_condition)],
    ...(token_usage.policy ? [["Tokens", renderUsage(token_usage.policy)]] : []),
  ];
  return `Rollout ${oneLine(id)}\n${indent(table(rows).join("\n"))}`;
}

function renderUsage({ prompt_tokens, completion_tokens }: Usage): string {
  return `${count(prompt_tokens)} in, ${count(completion_tokens)} out`;
}

function renderSum({ terms, stepRewards, reward, addsUp }: RewardSum, hidden: readonly string[]): string[] {
  const steps = stepRewards.length > 0 ? [`The steps gave ${stepRewards.map(number).join(", ")}.`] : [];
  if (terms.length === 0) return steps;
  const rows = terms.map(({ entry, score, weight, product }) => [
    oneLine(entry) + (hidden.includes(entry) ? " (hidden)" : ""),
    number(score),
    weight === null ? "" : `× ${number(weight)}`,
    product === null ? "" : `= ${number(product)}`,
  ]);
  const lines = table([["entry", "score", "weight", "adds"], ...rows, ["reward", "", "", `= ${number(reward)}`]], [1]);
  if (addsUp) return [...lines, ...steps];
  const hasWeights = terms.some(({ weight }) => weight !== null);
  const why = hasWeights
    ? "The run's weights do not give this reward, so the rubric scored this rollout in another way."
    : "This run did not record its weights.";
  return [...lines, why, ...steps];
}

function renderActors({ actors = {} }: RolloutResult): string[] {
  const [first] = Object.values(actors);
  if (!first) return [];
  const entries = Object.keys(first.metrics);
  const rows = Object.entries(actors).map(([name, { reward, advantage, metrics }]) => [
    oneLine(name),
    ...[reward, advantage, ...entries.map((entry) => metrics[entry] ?? null)].map(number),
  ]);
  return table([["actor", "reward", "advantage", ...entries.map((entry) => oneLine(entry))], ...rows]);
}

function renderReason({ entry, reason }: RewardTerm): string[] {
  return reason === null ? [] : [`${oneLine(entry)}:\n${indent(reason)}`];
}

function renderMessage(message: Message): string {
  const parts = Array.isArray(message.content) ? message.content : [];
  const reasoning = message.reasoning_content || message.reasoning;
  const body = [
    reasoning ? `(reasoning) ${reasoning}` : "",
    textOf(message),
    message.refusal ? `(refusal) ${message.refusal}` : "",
    ...parts.filter(({ text }) => text === undefined).map(({ type }) => `(${type}, not shown)`),
  ].filter((part) => part !== "");
  const toolCalls = (message.tool_calls ?? []).map(
    ({ function: called }) => `calls ${oneLine(called.name)}:\n${indent(called.arguments)}`,
  );
  return [`${oneLine(speakerOf(message))}:`, ...body.map(indent), ...toolCalls].join("\n");
}

function callHeading({ role, model, hook, entry, after_messages, usage }: OtherCall, position: number): string {
  const from = entry === null ? `${hook}, after ${counted(after_messages, "message")}` : `the rubric entry ${entry}`;
  const tokens = usage ? `; tokens: ${renderUsage(usage)}` : "";
  return oneLine(`Call ${position + 1}: ${role} (${model}), from ${from}${tokens}`, 400);
}

/** What a call repeats of an earlier one is named and not printed again, or a long conversation would fill the screen. */
function renderCall({ kept, messages, reply, error }: OtherCall): string[] {
  const asked = messages.map(renderMessage);
  if (kept) {
    const whole = kept.messages > 0 ? [counted(kept.messages, "message")] : [];
    const partial = kept.characters > 0 ? [`the next message's first ${count(kept.characters)} characters`] : [];
    asked.splice(kept.from, 0, `(as in call ${kept.call + 1}: ${[...whole, ...partial].join(" and ")})`);
  }
  const answer = reply ? [renderMessage({ ...reply, role: "reply" })] : [];
  const failure = error ? [`failed with ${oneLine(error.code)}:\n${indent(error.message)}`] : [];
  return [...asked, ...answer, ...failure];
}
