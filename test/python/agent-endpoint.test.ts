import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { play } from "../agent-api/agent.js";
import { toolCall } from "../support/model-server.js";
import { missing } from "../support/needs.js";
import { checkout } from "../support/program.js";
import { fixture } from "../support/scratch.js";

test("a Python program that is given only the endpoint's variables speaks all three APIs", async (context) => {
  const python = join(checkout, ".venv-verifiers/bin/python");
  if (!existsSync(python)) missing(context, "the openai and anthropic packages in .venv-verifiers");
  const { value, result } = await play(
    async ({ endpoint }) => promisify(execFile)(python, [fixture("sdk_agent.py")], { env: (await endpoint()).env }),
    { policy: ({ last }) => (last === "q" ? toolCall("double", { n: 21 }) : last) },
  );
  expect(value.stdout).toBe("42 42 42\n");
  expect(result).toMatchObject({ error: null, warnings: [], stop_condition: "completed" });
  expect(result.trajectory).toHaveLength(6);
});
