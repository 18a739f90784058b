import { readdirSync } from "node:fs";
import { loadEnvironment } from "rollpool";
import { expect, onTestFinished, test, vi } from "vitest";
import { column } from "../conformance/suite.js";
import { LONGER_ON_RETRY, scaled } from "../support/clocks.js";
import { send, startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";
import { evaluate, INSTRUCTION, SOLVE, useOwnCache, writeFiles, writeTask } from "./installed-agent-tasks.js";

const installations = useOwnCache();

/** Sends its standard input to the policy, and prints the reply. */
const ASK = `
import { text } from "node:stream/consumers";
const { OPENAI_BASE_URL, OPENAI_API_KEY, AGENT_MODEL } = process.env;
const body = JSON.stringify({ model: AGENT_MODEL, messages: [{ role: "user", content: await text(process.stdin) }] });
const headers = { authorization: "Bearer " + OPENAI_API_KEY };
const response = await fetch(OPENAI_BASE_URL + "/chat/completions", { method: "POST", headers, body });
if (!response.ok) process.exit(3);
console.log((await response.json()).choices[0].message.content);`;

/** An agent that runs the policy's reply. */
const OBEDIENT = {
  files: { "ask.mjs": ASK },
  command: 'set -o pipefail; "$AGENT_BIN/node" "$AGENT_HOME/ask.mjs" | bash',
};

test("a command runs as the task's user, with only a loopback, its own key and the instruction as text", async (context) => {
  const temporary = scratchDir();
  const tasks = writeTask(context);
  const folder = writeFiles({ "program/ask.mjs": ASK });
  const { TMPDIR, NO_PROXY } = process.env;
  vi.stubEnv("TMPDIR", temporary).stubEnv("NO_PROXY", "callers.invalid");
  onTestFinished(() => void vi.stubEnv("TMPDIR", TMPDIR).stubEnv("NO_PROXY", NO_PROXY));
  const look = `echo "devices: $(ls /sys/class/net)"; touch "$AGENT_BIN/x"; cat "$AGENT_HOME/a/settings"; env
[ "$OPENAI_API_KEY" != the-real-key ] && echo "a key of its own"`;
  const model = await startModel(() => `${SOLVE}; ${look}`);
  const agent = {
    folder: `${folder}/program`,
    command: '"$AGENT_BIN/node" "$AGENT_FOLDER/ask.mjs" | bash',
    files: { "a/settings": "model: $AGENT_MODEL, $OTHER\n" },
    env: { MINE: "at $AGENT_BIN" },
  };
  const client = { baseUrl: model.baseUrl, apiKey: "the-real-key" };
  const rollouts = await evaluate({ tasks, agent }, { ...model.options, client, rolloutsPerExample: 2 });

  expect(column(rollouts, "error")).toEqual([null, null]);
  expect(column(rollouts, "reward")).toEqual([1, 1]);
  expect(column(model.requests, "last")).toEqual([INSTRUCTION, INSTRUCTION]);
  const [{ state, trajectory, warnings }] = rollouts;
  expect(trajectory).toHaveLength(1);
  expect(warnings).toEqual([]);
  const output = String(state.agent_output);
  expect(output).toContain("devices: lo\n");
  expect(output).toContain("Read-only file system");
  expect(output).toContain("model: stand-in, $OTHER");
  expect(output).toContain("a key of its own");
  expect(output).toMatch(/^MINE=at \/.*\/bin$/m);
  expect(output).toContain("OPENAI_API_KEY=[redacted]");
  expect(output).not.toMatch(/callers\.invalid|sk-rollpool/);
  expect(readdirSync(temporary).filter((name) => name.startsWith("rollpool-agent"))).toEqual([]);
});

test("workers share one installation of a package, whose program runs in an image with no Node", async (context) => {
  const before = readdirSync(installations()).length;
  const manifest = { name: "asker", version: "1.0.0", bin: "ask.mjs", scripts: { postinstall: "exit 1" } };
  const source = writeFiles({ "package.json": JSON.stringify(manifest), "ask.mjs": `#!/usr/bin/env node${ASK}` });
  const model = await startModel(() => `command -v node || { ${SOLVE}; }`);
  const agent = { npm: [source], command: '"$AGENT_BIN/asker" | bash' };
  const tasks = [writeTask(context), writeTask(context)];
  const runs = await Promise.all(tasks.map((one) => evaluate({ tasks: one, agent }, model.options, true)));
  expect(column(runs.flat(), "error")).toEqual([null, null]);
  expect(column(runs.flat(), "reward")).toEqual([1, 1]);
  expect(readdirSync(installations())).toHaveLength(before + 1);
});

test("a Python agent runs on a copy of this machine's Python, with its packages and their programs", async (context) => {
  const main = `import json, os, sqlite3, ssl, sys, urllib.request, charset_normalizer
body = json.dumps({"model": "any", "messages": [{"role": "user", "content": sys.stdin.read()}]}).encode()
headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
os.system(json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"])
print(sys.prefix)`;
  const agent = {
    pip: ["charset-normalizer==3.4.3"],
    files: { "main.py": main },
    // An image's own settings for Python must not reach the agent's, nor its proxy come between the agent and the policy.
    env: { PYTHONHOME: "/nowhere", http_proxy: "http://127.0.0.1:9" },
    command: "$AGENT_BIN/python $AGENT_HOME/main.py && $AGENT_BIN/normalizer --version",
  };
  const model = await startModel(() => SOLVE);
  const [result] = await evaluate({ tasks: writeTask(context), agent }, model.options);
  expect(result).toMatchObject({ error: null, reward: 1, warnings: [] });
  expect(column(model.requests, "last")).toEqual([INSTRUCTION]);
  expect(String(result.state.agent_output)).toMatch(/\.rollpool-agent\/install\/python\n.* 3\.4\.3 /);
});

test("an agent that exits with an error is graded, and its output is kept", async (context) => {
  const model = await startModel(() => `${SOLVE}; echo gave up >&2; exit 5`);
  const [result] = await evaluate({ tasks: writeTask(context), agent: OBEDIENT }, model.options);
  expect(result).toMatchObject({ reward: 1, stop_condition: "completed" });
  expect(result.warnings).toMatchObject([
    { code: "AGENT_STOPPED", message: expect.stringMatching(/with 5.*gave up/s) },
  ]);
});

test("an agent that runs out of time is graded, and waits for a server use none", LONGER_ON_RETRY, async (context) => {
  const limitMs = scaled(2000);
  const model = await startModel((_, response) => {
    if (model.requests.length > 1) return `${SOLVE}; sleep 600`;
    return send(response, 429, { error: { message: "slow down" } }, { "retry-after-ms": String(limitMs + 100) });
  });
  const tasks = writeTask(context, { timeoutSec: limitMs / 1000 });
  const [result] = await evaluate({ tasks, agent: OBEDIENT }, model.options);
  expect(result).toMatchObject({ reward: 1, stop_condition: "agent_timeout", state: { agent_output: ["nobody\n"] } });
});

test("an agent that fills its context is graded", async (context) => {
  const model = await startModel(({ last }, response) =>
    last === INSTRUCTION ? SOLVE : send(response, 400, { error: { code: "context_length_exceeded" } }),
  );
  const agent = { ...OBEDIENT, command: `${OBEDIENT.command}; ${OBEDIENT.command}` };
  const [result] = await evaluate({ tasks: writeTask(context), agent }, model.options);
  expect(result).toMatchObject({ reward: 1, stop_condition: "prompt_too_long" });
});

test("each step starts the agent again, and what an earlier one left running cannot reach the policy", async (context) => {
  const late = 'curl -s -H "authorization: Bearer $OPENAI_API_KEY" "$OPENAI_BASE_URL/models"';
  const replies = {
    first: `${SOLVE}; (until [ -e /tmp/go ]; do sleep 0.1; done; ${late}; echo "curl: $?" >/tmp/late) &>/dev/null &`,
    second: "touch /tmp/go; until [ -s /tmp/late ]; do sleep 0.1; done; cat /tmp/late",
  };
  const model = await startModel(({ last }) => replies[last]);
  const tasks = writeTask(context, { steps: ["first", "second"] });
  const [result] = await evaluate({ tasks, agent: OBEDIENT }, model.options);
  expect(result).toMatchObject({ reward: 1, state: { agent_output: ["nobody\n", "curl: 7\n"] } });
  expect(result.trajectory).toHaveLength(2);
});

test("a failed model call in one step is not hidden by the next", async (context) => {
  const model = await startModel(({ last }, response) =>
    last === "second" ? SOLVE : send(response, 400, { error: { message: "bad" } }),
  );
  const tasks = writeTask(context, { steps: ["first", "second"] });
  const [result] = await evaluate({ tasks, agent: OBEDIENT }, model.options);
  expect(result).toMatchObject({ reward: null, error: { code: "MODEL_ERROR" } });
});

test.for([
  ["cannot start", "no-such-program --now", /exited with 127 without calling the policy.*command not found/s],
  ["solves the task without the policy", SOLVE, /exited with 0 without calling the policy/],
  ["cannot be installed", { command: "x", npm: ["/no/such/package.tgz"] }, /could not be installed.*ENOENT/s],
] as const)("an agent that %s is an error, and not a score", async ([, agent, message], context) => {
  const model = await startModel();
  const [result] = await evaluate({ tasks: writeTask(context), agent }, model.options);
  expect(result).toMatchObject({
    reward: null,
    error: { code: "AGENT_FAILED", message: expect.stringMatching(message) },
  });
});

test.for([
  ["claud-code", 'Did you mean "claude-code"?'],
  ["codex@latest", "must be an exact version"],
  [{ command: "x", files: { "../settings": "" } }, "files"],
  [{ command: "x", pip: ["--pre"] }, "not a flag"],
  [{ command: "x", folder: "/no/such/folder" }, "does not exist"],
  [{ name: "codex", comand: "x" }, "comand"],
] as const)("the agent %j is refused as the environment loads", async ([agent, words], context) => {
  await expect(loadEnvironment("harbor", { tasks: writeTask(context), agent })).rejects.toThrow(words);
});
