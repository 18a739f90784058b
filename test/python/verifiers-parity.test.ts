import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { loadRun } from "rollpool";
import { expect, test } from "vitest";
import { rewardSum } from "../../dist/src/analysis/view/portable/reward-sum.js";
import { runCli } from "../support/cli.js";
import { completion, type Received, startModel, toolCall } from "../support/model-server.js";
import { runProgram } from "../support/program.js";
import { fixture, scratchDir } from "../support/scratch.js";
import { needsVerifiers, VERIFIERS_VERSIONS } from "../support/verifiers.js";

/** A reply depends only on its request, so both programs get the same one. */
function reply({ body: { messages }, last }: Received) {
  const [, tool, twice] = /^call (\w+)( twice)?/.exec(messages[0]?.content ?? "") ?? [];
  const callsMade = messages.filter(({ role }) => role === "tool").length;
  if (tool && callsMade < (twice ? 2 : 1)) return toolCall(tool, { number: 10 + 5 * callsMade }, `call_${callsMade}`);
  return completion(`${last.slice(0, 20)} <answer>${last.length % 8}</answer>`);
}

function readResults(folder: string) {
  const path = readdirSync(folder, { recursive: true, encoding: "utf8" }).find((one) => one.endsWith("results.jsonl"));
  const lines = readFileSync(join(folder, path ?? ""), "utf8")
    .trimEnd()
    .split("\n");
  return lines.map((line) => JSON.parse(line)).sort((one, other) => one.example_id - other.example_id);
}

/** verifiers saves each tool call as JSON text, with no `function` level. */
function plainMessage({ role, content, tool_calls, tool_call_id }) {
  const calls = (tool_calls ?? []).map((call) =>
    typeof call === "string" ? JSON.parse(call) : { id: call.id, ...call.function },
  );
  return { role, content: content ?? "", calls, tool_call_id };
}

function plainResult({ example_id, prompt, completion, reward, metrics, error }) {
  const messages = { prompt: prompt.map(plainMessage), completion: completion.map(plainMessage) };
  return { example_id, ...messages, reward, metrics, error };
}

function plainRequests(requests: Received[]) {
  const plain = requests.map(({ body }) => [body.model, body.messages.map(plainMessage), body.tools]);
  return plain.map((request) => JSON.stringify(request)).sort();
}

const cases = VERIFIERS_VERSIONS.flatMap((version) => [
  { version, grouped: false, rows: 13 },
  { version, grouped: true, rows: 3 },
]);

test.for(cases)(
  "verifiers $version, grouped $grouped: requests, messages and rewards are those of vf-eval, row by row",
  async ({ version, grouped, rows }, context) => {
    const venv = needsVerifiers(context, version);
    const { baseUrl, requests } = await startModel((request) => ({ ...reply(request), created: 1, model: "stand-in" }));
    const env = { JUDGE_URL: baseUrl, PYTHONPATH: fixture("verifiers"), PYTHONDONTWRITEBYTECODE: "1", KEY: "unused" };
    const flags = ["-a", JSON.stringify({ grouped }), "-m", "stand-in", "-b", baseUrl, "-k", "KEY", "-r", "2"];

    const folder = scratchDir();
    const theirFlags = ["-n", "-1", "-s", "-o", folder, "--disable-tui", "--disable-env-server"];
    const offline = { HF_HUB_OFFLINE: "1", PRIME_DISABLE_VERSION_CHECK: "1", PRIME_API_KEY: "" };
    const vfEval = [join(venv, "bin/vf-eval"), "classic-kinds", ...flags, ...theirFlags];
    const theirs = await runProgram(folder, vfEval, { ...env, ...offline });
    // Its exit status says nothing: it saves the results, and then fails to print members whose metrics differ.
    expect(theirs.stderr).toContain("Evaluation completed");
    const theirRequests = requests.splice(0);

    const ours = await runCli(["eval", "py:classic-kinds", ...flags, "-w", "1"], {
      env: { ...env, VIRTUAL_ENV: venv },
    });
    expect(ours.status, ours.stderr).toBe(0);
    const results = readResults(ours.cwd);
    expect(results).toHaveLength(2 * rows);
    expect(results.map(plainResult)).toEqual(readResults(folder).map(plainResult));
    const { metadata } = await loadRun(/^Saved to +(.*)/m.exec(ours.stdout)?.[1] ?? "");
    for (const result of results)
      expect(rewardSum(result, metadata).addsUp, JSON.stringify(metadata.rubric)).toBe(true);
    expect(plainRequests(requests)).toEqual(plainRequests(theirRequests));
  },
);
