import { readFile, rm, stat, utimes, writeFile } from "node:fs/promises";
import { hostname } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { textProperty } from "../../../core/errors.js";

const POLL_MS = 50;
const HEARTBEAT_MS = 1000;
const STALE_MS = 15_000;

/** A killed thread, or a process on another host, shows only by its missing heartbeat. */
async function isAbandoned(path: string): Promise<boolean> {
  try {
    if (Date.now() - (await stat(path)).mtimeMs > STALE_MS) return true;
    const [host, pid] = (await readFile(path, "utf8")).split("\n");
    if (host === hostname()) process.kill(Number(pid), 0);
    return false;
  } catch (thrown) {
    return textProperty(thrown, "code") === "ESRCH";
  }
}

/**
 * Runs `work` while no other process or thread does for this folder. An abandoned lock is not removed, which two
 * waiters could each do in turn: they race to create the next number, and only one can. The lock libraries install
 * signal handlers, which a library must not.
 */
export async function withLock<T>(folder: string, work: () => Promise<T>): Promise<T> {
  const pathOf = (number: number): string => join(folder, `lock.${number}`);
  let number = 0;
  for (;;) {
    try {
      await writeFile(pathOf(number), `${hostname()}\n${process.pid}`, { flag: "wx" });
      break;
    } catch (thrown) {
      if (textProperty(thrown, "code") !== "EEXIST") throw thrown;
    }
    if (await isAbandoned(pathOf(number))) number++;
    else number = await sleep(POLL_MS, 0);
  }
  const held = pathOf(number);
  const heartbeat = setInterval(() => utimes(held, new Date(), new Date()).catch(() => {}), HEARTBEAT_MS);
  try {
    return await work();
  } finally {
    clearInterval(heartbeat);
    for (let each = 0; each <= number; each++) await rm(pathOf(each), { force: true });
  }
}
