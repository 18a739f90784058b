import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { CLI } from "../support/cli.js";
import { startModel } from "../support/model-server.js";
import { succeed } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";
import { fileOf, parquet } from "./support.js";

const evalArguments = (environment: string, args: object, baseUrl: string) => [
  ...[CLI, "eval", environment, "-a", JSON.stringify(args)],
  ...["-r", "1", "-m", "m", "-b", baseUrl, "--isolation", "thread"],
];
const damagedParquet = parquet([{ question: "a", answer: "1" }]).fill(0xff, 4, 24);

test.each([
  ["open.tsv", 'question\tanswer\n"a\t1\nb\t2\n', "line 2: a cell opens with a quote that is not closed"],
  ["broken.json", '[{"question" "a"}]', "line 1: it is not valid JSON"],
  ["unanswered.csv", "question,level\na,1\n", "line 2: answer"],
  ["cut.csv", Buffer.from("question,answer\ncaf\xc3\xa9 caf\xc3,1\n", "latin1"), "line 2: it is not valid UTF-8"],
  ["damaged.parquet", damagedParquet, "row 1: its row group cannot be read"],
])("the command says what is wrong with %s, and prints no stack", async (name, content, message) => {
  const { baseUrl } = await startModel();
  const command = evalArguments("qa", { dataset: fileOf(content, name) }, baseUrl);
  const { status, stderr } = spawnSync(process.execPath, command, { cwd: scratchDir(), encoding: "utf8" });
  expect(stderr).toContain(message);
  expect(stderr).not.toMatch(/^\s+at /m);
  expect(status).toBe(2);
});

test.each(["qa", "math"])("%s reads its dataset in the encoding that it is given", async (environment) => {
  const model = await startModel();
  const dataset = fileOf(Buffer.from("question,answer\ncaf\xe9 \xa4,1\n", "latin1"), "rows.csv");
  const command = evalArguments(environment, { dataset, encoding: "iso-8859-15" }, model.baseUrl);
  await succeed(scratchDir(), [process.execPath, ...command]);
  expect(JSON.stringify(model.requests)).toContain("café €");
});
