import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { decodeFrame, encodeFrames, FrameReader } from "../../dist/src/backend/protocol/frames.js";
import { checkout } from "../support/program.js";

test("a worker that a pool of the first release starts, after an upgrade, says to start the program again", async () => {
  const stdio = ["ignore", "ignore", "inherit", "pipe", "ignore"] as const;
  const worker = spawn(process.execPath, [join(checkout, "dist/workers/process.js")], { stdio: [...stdio] });
  onTestFinished(() => void worker.kill("SIGKILL"));
  const channel = worker.stdio[3];
  channel.write(encodeFrames([{ op: "start", body: { protocol: 1, config: "{}" } }]));
  const [bytes] = await once(channel, "data");
  const [frame] = new FrameReader(2 ** 20).push(bytes).map(decodeFrame);
  expect(frame).toMatchObject({
    op: "start_failed",
    body: { message: expect.stringContaining("Start the program again") },
  });
});
