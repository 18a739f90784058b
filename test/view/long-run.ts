import { crc32, deflateSync } from "node:zlib";
import { judge, loadEnvironment, ToolEnv } from "rollpool";
import { z } from "zod";
import { startModel, toolCall } from "../support/model-server.js";
import { MARKUP } from "./support.js";

/** A grey PNG of noise, which does not compress, so that it is large enough to be stored once for a group. */
function noise(width: number, height: number): string {
  const chunk = (type: string, data: Buffer): Buffer => {
    const whole = Buffer.concat([Buffer.alloc(4), Buffer.from(type), data, Buffer.alloc(4)]);
    whole.writeUInt32BE(data.length);
    whole.writeUInt32BE(crc32(whole.subarray(4, -4)), whole.length - 4);
    return whole;
  };
  const header = Buffer.from([0, 0, 0, width, 0, 0, 0, height, 8, 0, 0, 0, 0]);
  const lines = Buffer.alloc((width + 1) * height).map((_, at) => (at % (width + 1) === 0 ? 0 : crc32(String(at))));
  const chunks = [chunk("IHDR", header), chunk("IDAT", deflateSync(lines)), chunk("IEND", Buffer.alloc(0))];
  return `data:image/png;base64,${Buffer.concat([Buffer.from("\x89PNG\r\n\x1a\n", "latin1"), ...chunks]).toString("base64")}`;
}

export const IMAGE = noise(160, 90);
export const REMOTE_IMAGE = "http://127.0.0.1/remote-picture.png";

export function program(turn: number): string {
  const symbol = turn === 31 ? 'sp.Symbol("x")' : `sp.Integer(${turn})`;
  return `import sympy as sp\n\ndef step_${turn}():\n    return ${symbol}\n\nprint(step_${turn}())`;
}

/** One row with images, played three times. Each rollout runs 39 programs, and then a judge reads its answer. */
export async function saveLongRun(runDir: string) {
  const model = await startModel(({ body: { model, messages } }) => {
    if (model === "stand-in-judge") return `The reply says seven, and so does the reference.\n${MARKUP}\nyes`;
    const turn = messages.filter(({ role }) => role === "assistant").length + 1;
    return turn < 40 ? toolCall("python", { code: program(turn), timeout: 5 }) : "The root is  seven.";
  });
  const content = [
    { type: "text", text: "Find the root of the curve in this plot." },
    ...[IMAGE, REMOTE_IMAGE].map((url) => ({ type: "image_url", image_url: { url } })),
  ];
  const env = await loadEnvironment(
    new ToolEnv({
      dataset: [{ prompt: [{ role: "user", content }], answer: "7" }],
      maxTurns: 40,
      models: ["judge"],
      tools: {
        python: {
          description: "Runs a program.",
          inputSchema: z.object({ code: z.string(), timeout: z.number() }),
          execute: () => ({ stdout: "first line\nsecond line", status: 0 }),
        },
      },
      rubric: {
        correct: judge(),
        brief: { weight: 0.25, score: () => ({ score: 0.5, reason: "It took 40 turns, and 20 would do." }) },
        letters: { weight: 0, score: ({ text }) => text.length },
      },
    }),
  );
  try {
    const models = { judge: { ...model.options, model: "stand-in-judge" } };
    return await env.evaluate({ ...model.options, models, rolloutsPerExample: 3, runDir });
  } finally {
    await env.close();
  }
}
