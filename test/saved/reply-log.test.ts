import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ReplyLog } from "../../dist/src/store/reply-log.js";
import { scratchDir } from "../support/scratch.js";

const MIB = 2 ** 20;
const reply = (body: string) => ({ rollout: 0, key: "k", role: "policy", tokens: null, usage: null, body });
const written = () => new Promise((resolve) => setImmediate(resolve));

function openLog(dir: string, maxBytes = 256 * MIB) {
  const run = { dir, runId: "run", journal: { read: () => undefined } };
  return new ReplyLog(run, { maxBytes, clean: (body) => body, onNotice: () => {} });
}

test("the file stays small while groups come and go behind a straggler, whose reply it keeps", async () => {
  const dir = scratchDir();
  const log = openLog(dir);
  log.add(0, { added: [reply("the straggler's")], withdrawn: [] });
  for (let group = 1; group <= 40; group++) {
    log.add(group, { added: [reply("x".repeat(MIB / 2))], withdrawn: [] });
    await written();
    log.forget(group);
    expect(statSync(join(dir, "saved-replies.jsonl")).size).toBeLessThan(6 * MIB);
  }
  log.close();
  expect(openLog(dir).get(0)).toEqual([reply("the straggler's")]);
});

test("past its limit, the file has only what a reply cost", () => {
  const dir = scratchDir();
  const log = openLog(dir, 5);
  log.add(0, { added: [reply("fits"), reply("does not")], withdrawn: [] });
  log.close();
  expect(openLog(dir).get(0)).toEqual([reply("fits"), { ...reply(""), body: null }]);
});

test("a run that stops with no unfinished group leaves no file", async () => {
  const dir = scratchDir();
  const log = openLog(dir);
  log.add(0, { added: [reply("a")], withdrawn: [] });
  await written();
  log.forget(0);
  log.close();
  expect(existsSync(join(dir, "saved-replies.jsonl"))).toBe(false);
});
