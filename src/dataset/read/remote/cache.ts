import { createHash, randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rename, rm, stat, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { cacheFolder } from "../../../core/cache-home.js";
import { messageOf, textProperty } from "../../../core/errors.js";
import { withLock } from "../../../core/file-lock.js";
import { type Download, download } from "./download.js";
import { RateLimited, Unavailable } from "./refusal.js";

const RETRY_DELAYS_MS = [250, 1000];
const FIRST_BACKOFF_MS = 250;
const MAX_RATE_LIMIT_WAITS = 8;
/** This outlasts the Hub's windows of five minutes, and ends before a worker's default time to start does. */
const RATE_LIMIT_PATIENCE_MS = 480_000;

function folderOf(url: URL): string {
  // The name is a hash, since a URL may hold a key.
  return join(cacheFolder("datasets"), createHash("sha256").update(url.href).digest("hex").slice(0, 32));
}

/** The path of a whole copy of a URL. A copy older than `maxAgeMs` is checked, and kept if the server is away. */
export async function cachedFile(request: Download, maxAgeMs: number): Promise<string> {
  const folder = folderOf(request.url);
  const path = join(folder, "data");
  const checkedAt = async (): Promise<number | undefined> => (await stat(path).catch(() => undefined))?.mtimeMs;
  const before = await checkedAt();
  if (before !== undefined && (request.offline || Math.max(0, Date.now() - before) < maxAgeMs)) return path;
  if (request.offline) throw new Error("it is not in the cache, and HF_HUB_OFFLINE is set.");
  let locked = false;
  try {
    await mkdir(folder, { recursive: true });
    await withLock(folder, async () => {
      locked = true;
      if ((await checkedAt()) === before) await refresh(request, folder, before !== undefined);
    });
  } catch (cause) {
    if (locked) throw cause;
    // A filled cache may be mounted read-only.
    if (before !== undefined) return path;
    throw new Error(`its cache cannot be written (${messageOf(cause)}). Set ROLLPOOL_CACHE_DIR.`, { cause });
  }
  return path;
}

async function refresh(request: Download, folder: string, hasCopy: boolean): Promise<void> {
  const path = join(folder, "data");
  const etagPath = join(folder, "etag");
  const part = join(folder, `part.${randomUUID()}`);
  const knownEtag = hasCopy ? await readFile(etagPath, "utf8").catch(() => "") : "";
  try {
    const etag = await downloadWithRetries(request, part, hasCopy, knownEtag);
    // The copy counts as checked even if the server is away, so that the waiting workers do not each try it.
    if (etag === undefined) return await utimes(path, new Date(), new Date());
    await request.verify?.(part);
    await rename(part, path);
    await writeFile(etagPath, etag);
    for (const name of await readdir(folder)) {
      if (name.startsWith("part.")) await rm(join(folder, name), { force: true });
    }
  } catch (thrown) {
    // A downloader that was taken for dead, and was only paused, finds that its successor has finished and cleared up.
    if (textProperty(thrown, "code") !== "ENOENT" || !existsSync(path)) throw thrown;
  } finally {
    await rm(part, { force: true });
  }
}

/** Gives the new ETag, or undefined if the cached copy is to be used: it is current, or the server is away. */
async function downloadWithRetries(
  request: Download,
  path: string,
  hasCopy: boolean,
  etag: string,
): Promise<string | undefined> {
  let failures = 0;
  const rateLimitWaitsMs: number[] = [];
  for (;;) {
    try {
      return await download(request, path, etag);
    } catch (thrown) {
      if (!(thrown instanceof Unavailable)) throw thrown;
      if (hasCopy) return undefined;
      if (thrown instanceof RateLimited) {
        rateLimitWaitsMs.push(nextRateLimitWaitMs(thrown, rateLimitWaitsMs));
        await sleep(rateLimitWaitsMs.at(-1));
      } else {
        if (failures === RETRY_DELAYS_MS.length) throw thrown;
        await sleep(RETRY_DELAYS_MS[failures]);
        failures++;
      }
    }
  }
}

/** What the server asks for, and a back-off on top, since it rounds to seconds or may not say. Throws to give up. */
function nextRateLimitWaitMs(refusal: RateLimited, earlierWaitsMs: number[]): number {
  if (earlierWaitsMs.length === MAX_RATE_LIMIT_WAITS) throw refusal;
  const waitMs = refusal.waitMs + FIRST_BACKOFF_MS * 2 ** earlierWaitsMs.length;
  const totalMs = earlierWaitsMs.reduce((sum, earlierMs) => sum + earlierMs, waitMs);
  if (totalMs <= RATE_LIMIT_PATIENCE_MS) return waitMs;
  const message = `${refusal.message} Its rate limit lasts another ${Math.ceil(refusal.waitMs / 1000)} s. Try again then.`;
  throw new RateLimited(message, refusal.waitMs);
}
