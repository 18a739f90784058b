import { expect, test } from "vitest";
import { fileOf, jsonl } from "../dataset/support.js";
import { runCli } from "../support/cli.js";
import { startModel } from "../support/model-server.js";

test.each([
  ["qa", { scorer: "numeric" }],
  ["gsm8k", {}],
])("the summary of %s gives the share of replies with no answer", async (id, args) => {
  // The model echoes, so each question is also its reply.
  const dataset = fileOf(jsonl(["7", "8", "7", "No idea."].map((question) => ({ question, answer: 7 }))));
  const { baseUrl } = await startModel();
  const flags = ["-a", JSON.stringify({ dataset, ...args }), "-b", baseUrl, "-m", "m", "-w", "0"];
  const { stdout } = await runCli(["eval", id, ...flags]);
  expect(stdout).toMatch(/^No answer +25(?:\.0)?% of replies/m);
});
