import { expect, test } from "vitest";
import { InputWindow } from "../../dist/src/backend/remote/input-window.js";
import { gate, SCRIPTED } from "../conformance/suite.js";
import { connect, startHost } from "../support/backends.js";
import { runShell } from "../support/cli.js";
import { startModel } from "../support/model-server.js";

test("inputs that are more than a host holds wait their turn", async () => {
  // An unknown column travels to the host and back, but not to the model.
  const inputs = Array.from({ length: 56 }, (_, at) => ({ question: `q${at}`, scan: "x".repeat(5_000_000) }));
  const { open, opened } = gate();
  const model = await startModel(({ last }) => opened.then(() => last));
  const env = await connect((await startHost(SCRIPTED, {}, { numWorkers: 1, limits: { maxSavedReplyBytes: 0 } })).url);
  const run = env.generate(inputs, model.options);
  await Promise.race([run, expect.poll(() => model.requests.length).toBe(50)]);
  open();
  expect((await run).metadata).toMatchObject({ num_rollouts: 56, num_errors: 0 });
  expect(model.load.peak).toBe(50);
});

test("groups wait in order, and one that is cancelled or fails makes room", async () => {
  const window = new InputWindow();
  const sent = new Map<string, (error: Error) => void>();
  const send = (id: string, mebibytes: number) => {
    const request = { kind: "play", group: 0, members: "x".repeat(mebibytes * 2 ** 20) } as const;
    return window.send(id, request, () => new Promise((_, reject) => sent.set(id, reject))).catch((error) => error);
  };
  const [, cancelled] = [send("first", 200), send("cancelled", 100), send("small", 1), send("huge", 300)];
  expect([...sent.keys()]).toEqual(["first"]);
  window.cancel("cancelled");
  expect(await cancelled).toMatchObject({ code: "CANCELLED" });
  expect([...sent.keys()]).toEqual(["first", "small"]);
  for (const reject of sent.values()) reject(new Error("lost"));
  await expect.poll(() => [...sent.keys()]).toEqual(["first", "small", "huge"]);
});

test.runIf(process.platform === "linux")("a group past the open-file limit is refused before any call", async () => {
  const model = await startModel();
  const flags = ["-m", "m", "-b", model.baseUrl, "-r", "500", "-w", "8"];
  const { status, stderr } = await runShell('ulimit -n 400; exec "$@"', ["eval", SCRIPTED, ...flags]);
  expect(stderr).toMatch(/a group would make 500.*ulimit -n.*\(-r\)/);
  expect(status).toBe(2);
  expect(model.requests).toEqual([]);
});
