import { join } from "node:path";
import { expect, test } from "vitest";
import { isolations, loadPool, plainBackends } from "../support/backends.js";
import { runCli } from "../support/cli.js";
import { checkout } from "../support/program.js";
import { fixture } from "../support/scratch.js";

const SCRIPTED = fixture("conformance/scripted.mjs");
const SOURCES = join(checkout, "src/");

test("a stack in the command points into src", async () => {
  const { stderr } = await runCli(["eval", "nowhere", "-m", "baseline", "--verbose"]);
  expect(stderr).toContain(SOURCES);
});

test.each(isolations)("a stack in a %s worker points into src", async (isolation) => {
  const error = await loadPool(SCRIPTED, { failLoad: "no luck" }, { isolation }).catch((thrown) => thrown);
  expect(error.cause.stack).toContain(SOURCES);
});

test.each(plainBackends)("a rollout's error keeps only the environment's frames $name", async ({ load }) => {
  const env = await load(SCRIPTED);
  const { error } = await env.runRollout({ question: "q", throwIn: "reward" }, { model: "baseline" });
  const frames = error?.stack?.split("\n");
  expect(frames).toEqual([expect.stringContaining(SCRIPTED), expect.stringContaining(SCRIPTED)]);
});
