import { z } from "zod";
import { RollpoolError } from "../../core/errors.js";
import { type Engine, runEngine } from "../engine.js";

const inspectedSchema = z.object({
  Config: z
    .object({
      User: z.string().nullish(),
      WorkingDir: z.string().nullish(),
      Env: z.array(z.string()).nullish(),
      Entrypoint: z.array(z.string()).nullish(),
    })
    .nullish(),
});

export interface Image {
  user: string;
  cwd: string;
  /** Each is NAME=VALUE. */
  variables: string[];
  entrypoint: string[];
}

export async function inspectImage(engine: Engine, name: string, signal?: AbortSignal): Promise<Image> {
  const { end, stdout, stderr } = await runEngine(engine, ["image", "inspect", name], { signal });
  if (end !== 0) {
    const isMissing = /no such image|image not known|failed to find image/i.test(stderr);
    const advice = `${engine.name} has no image ${name}. Build it, or fetch it with \`${engine.name} pull ${name}\`.`;
    const cause = `${engine.name} could not inspect the image ${name}: ${stderr.trim() || "it did not answer."}`;
    throw new RollpoolError("SANDBOX_FAILED", isMissing ? advice : cause);
  }
  const [{ Config: config }] = z.tuple([inspectedSchema]).parse(JSON.parse(stdout));
  return {
    user: config?.User || "0",
    cwd: config?.WorkingDir || "/",
    variables: config?.Env ?? [],
    entrypoint: config?.Entrypoint ?? [],
  };
}
