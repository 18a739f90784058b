import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, readlinkSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { RollpoolError, textProperty } from "../core/errors.js";
import { digest } from "../records/identity.js";

// A claim is an empty file whose name says who made it: lock.<machine>.<pid>.<start time>.<random>.
const CLAIM = /^lock\.(\w+)\.(\d+)\.(\d+)\.\w+$/;
const TOUCH_MS = 2000;
/** A claim from another machine or container is dead once it has not been touched for this long. */
const STALE_MS = 20_000;

/** Ends the wait for another machine's claim to go stale. */
export interface Stoppable {
  throwIfAborted(): void;
}

function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** Processes with the same value can see each other's ids. */
function machine(): string {
  const boot = attempt(() => readFileSync("/proc/sys/kernel/random/boot_id", "utf8"));
  return digest(`${hostname()} ${boot} ${attempt(() => readlinkSync("/proc/self/ns/pid"))}`).slice(0, 12);
}

/** When a live process started, which tells it from a later one with its id; "0" where the system does not say. */
function startTime(pid: number): string | undefined {
  const stat = attempt(() => readFileSync(`/proc/${pid}/stat`, "utf8"));
  const fields = stat?.slice(stat.lastIndexOf(")") + 2).split(" ");
  if (fields) return fields[0] === "Z" ? undefined : fields[19];
  try {
    process.kill(pid, 0);
    return "0";
  } catch (thrown) {
    return textProperty(thrown, "code") === "EPERM" ? "0" : undefined;
  }
}

/** The holder's description, if the claim is live. */
async function holderOf(dir: string, name: string, abort?: Stoppable): Promise<string | undefined> {
  const [, where, pid, started] = CLAIM.exec(name) ?? [];
  if (where === machine())
    return [started, "0"].includes(startTime(Number(pid)) ?? "dead") ? `process ${pid}` : undefined;
  const touchedAt = (): number | undefined => attempt(() => statSync(join(dir, name)).mtimeMs);
  const first = touchedAt();
  for (let waited = 0; first !== undefined && waited < STALE_MS && Date.now() - first < STALE_MS; waited += 250) {
    await sleep(250);
    abort?.throwIfAborted();
    const latest = touchedAt();
    if (latest !== first) return latest === undefined ? undefined : `process ${pid} of another machine`;
  }
  return undefined;
}

async function liveRival(
  dir: string,
  own?: string,
  abort?: Stoppable,
): Promise<{ name: string; holder: string } | undefined> {
  for (const name of readdirSync(dir).sort()) {
    if (name === own || !CLAIM.test(name)) continue;
    const holder = await holderOf(dir, name, abort);
    if (holder) return { name, holder };
    if (own) rmSync(join(dir, name), { force: true });
  }
  return undefined;
}

export async function isLocked(dir: string): Promise<boolean> {
  return (await liveRival(dir)) !== undefined;
}

/**
 * Makes this the only writer of a directory, and returns the release. Each writer files its own claim and then looks
 * for others, so taking over from a dead one has no race. Two that collide both step back, and try again apart.
 */
export async function lockDirectory(dir: string, abort: Stoppable): Promise<() => void> {
  const own = `lock.${machine()}.${process.pid}.${startTime(process.pid)}.${randomBytes(4).toString("hex")}`;
  const path = join(dir, own);
  for (let tries = 1; ; tries++) {
    writeFileSync(path, "");
    const timer = setInterval(() => attempt(() => utimesSync(path, new Date(), new Date())), TOUCH_MS).unref();
    const release = (): void => {
      clearInterval(timer);
      attempt(() => rmSync(path, { force: true }));
    };
    const rival = await liveRival(dir, own, abort).catch((thrown) => {
      release();
      throw thrown;
    });
    if (!rival) return release;
    release();
    if (tries === 3) {
      throw new RollpoolError(
        "RUN_LOCKED",
        `${dir} is being written by ${rival.holder}. Wait for it, or use another directory.`,
      );
    }
    await sleep(10 + Math.random() * 40);
  }
}
