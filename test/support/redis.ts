import { spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import type { TestContext } from "vitest";
import { needsProgram } from "./needs.js";

let found = false;

export function needsRedis(context: Pick<TestContext, "skip" | "task">) {
  if (!found) found = Boolean(needsProgram(context, "redis-server"));
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** A real Redis on a free loopback port. It saves nothing, so a restart loses every key. */
export async function startRedis(
  given?: number,
  settings: string[] = [],
): Promise<{ url: string; port: number; stop(): Promise<unknown> }> {
  const port = given ?? (await freePort());
  const child = spawn(
    "redis-server",
    ["--bind", "127.0.0.1", "--port", String(port), "--save", "", "--dbfilename", `none-${port}.rdb`, ...settings],
    { cwd: tmpdir() },
  );
  const exited = once(child, "exit");
  const ready = await new Promise<boolean>((resolve) => {
    child.stdout.on("data", (text) => String(text).includes("Ready to accept") && resolve(true));
    exited.then(() => resolve(false));
  });
  // Another test may have taken the port meanwhile.
  if (!ready) return startRedis(given, settings);
  const stop = () => {
    child.kill("SIGKILL");
    return exited;
  };
  return { url: `redis://127.0.0.1:${port}`, port, stop };
}
