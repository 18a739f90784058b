// The known agents, installed from their registries. ROLLPOOL_TEST_AGENTS names the ones to run, with commas between.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { exportRun } from "../../dist/src/store/export/export.js";
import { startModel, toolCall } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";
import { evaluate, INSTRUCTION, SOLVE, useOwnCache, writeTask } from "./installed-agent-tasks.js";

useOwnCache();

/** Each agent's replies. The first solves the task. */
const SCRIPTS = {
  "mini-swe-agent": [
    toolCall("bash", { command: SOLVE }),
    toolCall("bash", { command: "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT" }, "call_2"),
  ],
  codex: [toolCall("exec_command", { cmd: `command -v apply_patch && ${SOLVE}` }), "Done."],
  opencode: [toolCall("bash", { command: `command -v rg && ${SOLVE}`, description: "Solves it" }), "Done."],
  "claude-code": [toolCall("Bash", { command: SOLVE }), "Done."],
};

/** CI has time for only these. */
const CHOSEN = (process.env.ROLLPOOL_TEST_AGENTS ?? "codex").split(",");

test.for(CHOSEN)("%s solves a task with no network, and every call is in the trajectory", async (agent, context) => {
  const script = SCRIPTS[agent];
  const model = await startModel(() => script[model.requests.length - 1]);
  const runDir = join(scratchDir(), "run");
  const [result] = await evaluate({ tasks: writeTask(context), agent }, { ...model.options, runDir });
  expect(result).toMatchObject({ error: null, reward: 1, stop_condition: "completed", warnings: [] });
  expect(result.state.agent_version).toMatch(/^\d+\.\d+/);

  let history = result.prompt;
  const recorded = result.trajectory.map(({ kept_messages, messages, reply }) => {
    const sent = [...history.slice(0, kept_messages), ...messages];
    history = [...sent, reply];
    return sent;
  });
  expect(recorded).toHaveLength(script.length);
  expect(recorded).toEqual(model.requests.map(({ body }) => body.messages));
  expect(JSON.stringify(recorded[0])).toContain(JSON.stringify(INSTRUCTION).slice(1, -1));
  expect(recorded[1].find(({ role }) => role === "tool")?.content).toContain("nobody");

  await exportRun(runDir, `${runDir}-atif`, "atif");
  const exported = JSON.parse(readFileSync(`${runDir}-atif/0-0/trajectory.json`, "utf8"));
  expect(exported.agent).toMatchObject({ name: agent, version: result.state.agent_version });
  expect(exported.steps.filter(({ metrics }) => metrics)).toHaveLength(script.length);
});
