// A lock on a folder, among threads, processes and machines. Lock libraries install signal handlers, which rollpool
// must not, so it has its own.
//
// Whoever wants the lock first makes a claim, which is an empty file, and then looks for other live claims. Taking over
// from a dead holder therefore has no race. If two claims collide, both are withdrawn and tried again at random times.
// Different releases may share a folder, so the form of a claim's name and the timings below must stay.
import { hash, randomBytes } from "node:crypto";
import { readdirSync, readFileSync, readlinkSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { RollpoolError, textProperty } from "./errors.js";

/** A claim is named lock.<machine>.<pid>.<start time>.<random>. */
const CLAIM_NAME = /^lock\.(\w+)\.(\d+)\.(\d+)\.\w+$/;
/** A holder touches its claim this often, for those who cannot see its process. */
const HEARTBEAT_MS = 2000;
const STALE_MS = 20_000;
const HEARTBEAT_POLL_MS = 250;
const MAX_TRIES = 3;
const UNKNOWN_START_TIME = "0";

/** An `AbortSignal`, or anything else that can stop a wait by throwing. */
export interface Stoppable {
  throwIfAborted(): void;
}

interface LockOptions {
  /** Stops the wait for another machine's heartbeat. */
  abort?: Stoppable;
  /** Set if a holder may be a thread. A thread can be ended while its process lives, so only its heartbeat counts. */
  heldByThreads?: boolean;
}

type Attempt = { release: () => void } | { holder: string };

export async function isLocked(dir: string): Promise<boolean> {
  return (await findHolder(dir, {})) !== undefined;
}

/** Makes the caller the only writer of a run directory, or throws if it has one. Returns what releases the lock. */
export async function lockDirectory(dir: string, abort: Stoppable): Promise<() => void> {
  for (let tries = 1; ; tries++) {
    const attempt = await tryLock(dir, { abort });
    if ("release" in attempt) return attempt.release;
    if (tries === MAX_TRIES) {
      const message = `${dir} is being written by ${attempt.holder}. Wait for it, or use another directory.`;
      throw new RollpoolError("RUN_LOCKED", message);
    }
    await backOff();
  }
}

/** Waits until no other thread or process holds the folder's lock, and holds it while `work` runs. */
export async function withLock<T>(dir: string, work: () => Promise<T>): Promise<T> {
  const options = { heldByThreads: true };
  for (;;) {
    // Waiters make no claim while the lock is held, so that they do not keep colliding with each other.
    while (await findHolder(dir, options)) await backOff();
    const attempt = await tryLock(dir, options);
    if ("release" in attempt) {
      try {
        return await work();
      } finally {
        attempt.release();
      }
    }
    await backOff();
  }
}

function backOff(): Promise<void> {
  return sleep(10 + Math.random() * 40);
}

async function tryLock(dir: string, options: LockOptions): Promise<Attempt> {
  const name = `lock.${machineId()}.${process.pid}.${startTimeOf(process.pid)}.${randomBytes(4).toString("hex")}`;
  const release = makeClaim(join(dir, name));
  try {
    const holder = await findHolder(dir, options, name);
    if (holder === undefined) return { release };
    release();
    return { holder };
  } catch (thrown) {
    release();
    throw thrown;
  }
}

/** Creates a claim and keeps its heartbeat going. Returns what withdraws it. */
function makeClaim(path: string): () => void {
  writeFileSync(path, "");
  const touch = (): void => ignoringErrors(() => utimesSync(path, new Date(), new Date()));
  const heartbeat = setInterval(touch, HEARTBEAT_MS).unref();
  return () => {
    clearInterval(heartbeat);
    ignoringErrors(() => rmSync(path, { force: true }));
  };
}

/** Describes who has a live claim, other than `ownClaim`. Only a caller that has a claim removes the dead ones. */
async function findHolder(dir: string, options: LockOptions, ownClaim?: string): Promise<string | undefined> {
  for (const name of readdirSync(dir).sort()) {
    const [, machine, pid, startTime] = CLAIM_NAME.exec(name) ?? [];
    if (machine === undefined || name === ownClaim) continue;
    const path = join(dir, name);
    if (machine === machineId()) {
      const threadIsGone = options.heldByThreads && isStale(touchedAt(path));
      if (!threadIsGone && isRunning(Number(pid), startTime)) return `process ${pid}`;
    } else if (await hasHeartbeat(path, options.abort)) {
      return `process ${pid} of another machine`;
    }
    if (ownClaim) rmSync(path, { force: true });
  }
  return undefined;
}

/** Watches a claim until it is touched, is removed or goes stale. */
async function hasHeartbeat(path: string, abort: Stoppable | undefined): Promise<boolean> {
  const first = touchedAt(path);
  // The wait has its own limit, because the other machine's clock may be ahead of this one.
  for (let waitedMs = 0; waitedMs < STALE_MS && !isStale(first); waitedMs += HEARTBEAT_POLL_MS) {
    await sleep(HEARTBEAT_POLL_MS);
    abort?.throwIfAborted();
    const latest = touchedAt(path);
    if (latest !== first) return latest !== undefined;
  }
  return false;
}

function touchedAt(path: string): number | undefined {
  return ignoringErrors(() => statSync(path).mtimeMs);
}

function isStale(touchedAtMs: number | undefined): boolean {
  return touchedAtMs === undefined || Date.now() - touchedAtMs >= STALE_MS;
}

/** Processes that have the same machine id can see each other's process ids. A container has an id of its own. */
function machineId(): string {
  const bootId = ignoringErrors(() => readFileSync("/proc/sys/kernel/random/boot_id", "utf8"));
  const pidNamespace = ignoringErrors(() => readlinkSync("/proc/self/ns/pid"));
  return hash("sha256", `${hostname()} ${bootId} ${pidNamespace}`, "hex").slice(0, 12);
}

/** The start time tells a process from a later one that was given the same id. */
function isRunning(pid: number, claimedStartTime: string | undefined): boolean {
  const startTime = startTimeOf(pid);
  return startTime !== undefined && (startTime === claimedStartTime || startTime === UNKNOWN_START_TIME);
}

/** Returns undefined if the process is dead. */
function startTimeOf(pid: number): string | undefined {
  const stat = ignoringErrors(() => readFileSync(`/proc/${pid}/stat`, "utf8"));
  if (stat !== undefined) {
    // The fields are counted from after the command's name, which may itself hold spaces.
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    const isZombie = fields[0] === "Z";
    return isZombie ? undefined : fields[19];
  }
  try {
    process.kill(pid, 0);
    return UNKNOWN_START_TIME;
  } catch (thrown) {
    return textProperty(thrown, "code") === "EPERM" ? UNKNOWN_START_TIME : undefined;
  }
}

function ignoringErrors<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}
