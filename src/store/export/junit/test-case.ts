import { bothEnds } from "../../../core/both-ends.js";
import { textOf } from "../../../records/messages.js";
import type { RolloutResult } from "../../../records/result.js";
import type { Verdict } from "../../gates.js";
import { startTag, xmlText } from "./xml.js";

type Outcome = "passed" | "failure" | "error" | "skipped";

export interface TestCase {
  outcome: Outcome;
  ms: number;
  xml: string;
}

interface Names {
  classname: string;
  name: string;
}

interface Problem {
  outcome: Exclude<Outcome, "passed">;
  type: string;
  message: string;
  /** GitLab shows only this and not the message, so it starts with the message. */
  details: string[];
}

/** A report is read in a browser, and CI servers limit its size. The run has the whole text. */
const MAX_PART_LENGTH = 1000;

/** Keeps both ends, since a prompt's question and a reply's answer come last. */
function shortened(text: string): string {
  return bothEnds(text, MAX_PART_LENGTH);
}

export function seconds(ms: number): string {
  return (ms / 1000).toFixed(3);
}

export function rolloutCase(names: Names, result: RolloutResult, passThreshold: number): TestCase {
  return testCase(names, result.timing.total_ms, problemOf(result, passThreshold));
}

/** Without this, a run that was stopped early would look as if all of it had passed. */
export function unfinishedCase(classname: string): TestCase {
  const message = "The run is not finished, so some of its rollouts are missing from this report.";
  const problem: Problem = { outcome: "error", type: "UNFINISHED", message, details: [message] };
  return testCase({ classname, name: "the run finished" }, 0, problem);
}

export function gateCase(classname: string, { gate, source, status, message }: Verdict): TestCase {
  const names = { classname, name: source === null ? gate : `${source}: ${gate}` };
  const outcome = status === "failed" ? "failure" : "skipped";
  return testCase(names, 0, status === "passed" ? undefined : { outcome, type: "GATE", message, details: [message] });
}

function testCase(names: Names, ms: number, problem: Problem | undefined): TestCase {
  const start = startTag("testcase", { ...names, time: seconds(ms) });
  if (!problem) return { outcome: "passed", ms, xml: `    ${start}</testcase>\n` };
  const { outcome, type, message, details } = problem;
  const child = `${startTag(outcome, { type, message })}${xmlText(details.join("\n\n"))}</${outcome}>`;
  return { outcome, ms, xml: `    ${start}\n      ${child}\n    </testcase>\n` };
}

function problemOf(result: RolloutResult, passThreshold: number): Problem | undefined {
  const { error, reward, stop_condition } = result;
  if (error) {
    const message = shortened(error.message);
    const stack = error.stack ? [shortened(error.stack)] : [];
    return { outcome: "error", type: error.code, message, details: [message, ...stack, ...exchangeOf(result)] };
  }
  if (reward === null) {
    const message = "The rubric gave no reward.";
    return { outcome: "skipped", type: "NO_REWARD", message, details: [message] };
  }
  if (reward >= passThreshold) return undefined;
  const reasons = Object.entries(result.reasons).map(([name, reason]) => `${name}: ${shortened(reason)}`);
  const verdict = `The reward ${reward} is under the pass threshold of ${passThreshold}. Stopped by ${stop_condition}.`;
  const message = reasons.length > 0 ? reasons.join("; ") : verdict;
  return { outcome: "failure", type: "LOW_REWARD", message, details: [...reasons, verdict, ...exchangeOf(result)] };
}

function exchangeOf({ prompt, completion, answer }: RolloutResult): string[] {
  const asked = prompt.findLast(({ role }) => role === "user");
  const replied = completion.findLast(({ role }) => role === "assistant");
  const expected = answer === null || typeof answer === "string" ? answer : JSON.stringify(answer);
  const parts = { Prompt: asked && textOf(asked), Reply: replied && textOf(replied), Answer: expected };
  return Object.entries(parts).flatMap(([title, text]) => (text ? `${title}: ${shortened(text)}` : []));
}
