import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { loadRun } from "rollpool";
import { expect, test } from "vitest";
import { runCli } from "../support/cli.js";
import { startModel } from "../support/model-server.js";
import { fixture, scratchDir } from "../support/scratch.js";
import { decode, withTokens } from "../support/tokens.js";

test("a run of self-play is shown, exported, audited, scored again and replayed by actor", async () => {
  const cwd = scratchDir();
  const run = async (...args: string[]) => {
    const { status, stdout, stderr } = await runCli(args, { cwd });
    expect(status, stderr).toBe(0);
    return stdout;
  };
  const read = async (dir: string) => Readable.from(await loadRun(join(cwd, dir))).toArray();
  const { baseUrl } = await startModel(withTokens(() => "1"));
  const model = ["-m", "m", "-b", baseUrl, "--return-tokens"];
  await run("eval", fixture("conformance/nim.mjs"), ...model, "-r", "2", "-w", "0", "-C", "winner", "--run-dir", "run");
  const [first] = await read("run");

  const shown = await run("show", "run", first.id);
  expect(shown).toMatch(/actor +reward +advantage +win +last_word\n +x +-1 +0 +-1 +1\n +o +1 +0 +1 +1\n/);
  expect(shown).toMatch(/user to o:\n +You are o\.\n +assistant as x:/);
  await run("audit", "run");

  await run("export", "run", "-o", "winners.jsonl", "-f", "chat", "--min-reward", "1");
  const lines = readFileSync(join(cwd, "winners.jsonl"), "utf8").trimEnd().split("\n");
  const ofWinner = ["Take 1 or 2.\n\nYou are o.\n\nx took 1.", "1", "o took 1.\n\nx took 1.", "1"];
  expect(lines.map((line) => JSON.parse(line).messages.map(({ content }) => content))).toEqual([ofWinner, ofWinner]);

  await run("export", "run", "-o", "atif", "-f", "atif");
  const files = readdirSync(join(cwd, "atif"), { recursive: true, encoding: "utf8" });
  const trajectory = JSON.parse(
    readFileSync(join(cwd, "atif", files.find((file) => file.endsWith("trajectory.json")) ?? ""), "utf8"),
  );
  const lastReply = trajectory.subagent_trajectories[0].steps.findLast(({ source }) => source === "agent");
  expect(lastReply.extra.actor).toBe("o");
  expect(decode(lastReply.metrics.prompt_token_ids)).toBe(`${ofWinner[0]}<1>${ofWinner[2]}<`);

  for (const [dir, ...flags] of [["again"], ["replayed", "--replay"]]) {
    await run("rescore", "run", "-w", "0", "--run-dir", dir, ...flags);
    const [{ actors, trajectory, completion }] = await read(dir);
    expect({ actors, trajectory, completion }).toEqual({
      actors: first.actors,
      trajectory: first.trajectory,
      completion: first.completion,
    });
  }
});
