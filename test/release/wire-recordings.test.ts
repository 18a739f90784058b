// Each recording is a conversation of a client and a host of the released commit 03e6d3d.
import { readdirSync } from "node:fs";
import { EnvServer } from "rollpool";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { play, readRecording } from "./wire-player.js";

const FOLDER = new URL("wire/", import.meta.url);

let plainHost: EnvServer;
let judgedHost: EnvServer;

beforeAll(async () => {
  const start = (judged) => EnvServer.start(new URL("quiz.mjs", FOLDER), { judged }, { port: 0, numWorkers: 1 });
  [plainHost, judgedHost] = await Promise.all([start(false), start(true)]);
});
afterAll(() => Promise.all([plainHost?.close(), judgedHost?.close()]));

describe.each([
  ["frames client", "frames-"],
  ["Python client", "python-"],
])("a host answers the released %s as the release did", (_, prefix) => {
  test.each(readdirSync(FOLDER).filter((name) => name.startsWith(prefix)))("%s", async (name) => {
    const { args, events } = readRecording(new URL(name, FOLDER));
    const host = args.judged ? judgedHost : plainHost;
    await expect(play(host.url, events)).resolves.toBeUndefined();
  });
});

test.each([
  ["reward", "frames-score.jsonl", '"reward":1', '"reward":0.5', /to match object/],
  ["row", "python-dataset.jsonl", '"answer":"6"', '"answer":"7"', /to match object/],
  ["capability", "frames-dataset.jsonl", '"capabilities":[', '"capabilities":["gone",', /to match object/],
  ["role", "frames-paced.jsonl", "@permit", "@ticket", /made no model call/],
])("the player fails when a %s differs from the recording", async (_, name, recorded, changed, failure) => {
  const { events } = readRecording(new URL(name, FOLDER));
  const changedEvents = JSON.parse(JSON.stringify(events).replaceAll(recorded, changed));
  await expect(play(plainHost.url, changedEvents)).rejects.toThrow(failure);
});

test("a host may have capabilities that the recorded one lacked", async () => {
  const { events } = readRecording(new URL("frames-dataset.jsonl", FOLDER));
  events.find(({ host }) => host?.op === "ready").host.body.capabilities.shift();
  await expect(play(plainHost.url, events)).resolves.toBeUndefined();
});
