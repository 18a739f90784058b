import { chmod, lstat, mkdir, rm, symlink, writeFile } from "node:fs/promises";
import { dirname, posix } from "node:path";
import type { FileOptions, Sandbox } from "./contract.js";
import { fileFailed, MISSING, PIECE_BYTES, quotePath, runFileScript } from "./files.js";
import { quoteBytes } from "./quoting.js";
import { MIB } from "./settings.js";

interface Entry {
  kind: "folder" | "file" | "link";
  mode: number;
  size: number;
  /** Empty for the source itself, and otherwise from a slash on. Each character is a byte. */
  path: string;
}

const KINDS: Record<number, Entry["kind"]> = { 4: "folder", 8: "file", 10: "link" };
const MAX_LISTING_BYTES = 16 * MIB;
const MAX_ENTRIES_AT_ONCE = 500;
/** Prints each entry's mode, size and path, with a folder before what is in it. It follows no link. */
const LIST = `shopt -s nullglob dotglob
list() {
  [[ -r $1 && -x $1 ]] || { echo "$1: Permission denied" >&2; return 1; }
  local entries=("$1"/*) entry at
  for ((at = 0; at < \${#entries[@]}; at += 200)); do stat --printf '%f %s %n\\0' "\${entries[@]:at:200}"; done
  for entry in "\${entries[@]}"; do if [[ -d $entry && ! -L $entry ]]; then list "$entry"; fi; done
}
[[ -e $source ]] || exit ${MISSING}
{
  stat -L --printf '%f %s .\\0' "$source"
  if [[ -d $source ]]; then cd "$source"; list .; fi
} | base64 -w 0`;

/**
 * Copies a folder or a file to a path of the caller's, and resolves to false if there is none. Modes are kept, though the
 * caller can always read and remove the copy. Links stay links and may lead anywhere, so do not follow them. Sockets,
 * pipes and devices hold no data, and are left out. More than `maxBytes` (default 256 MiB) is refused.
 */
export async function copyOut(
  sandbox: Sandbox,
  source: string,
  target: string,
  { maxBytes = 256 * MIB, ...options }: FileOptions & { maxBytes?: number } = {},
): Promise<boolean> {
  const failure = `${source} could not be copied out`;
  const run = (script: string, maxOutputBytes: number) =>
    runFileScript(sandbox, failure, `source=${quotePath(source)}\n${script}`, { ...options, maxOutputBytes });
  const listing = await run(LIST, MAX_LISTING_BYTES);
  if (listing.end === MISSING) return false;
  if (listing.stdout.length > MAX_LISTING_BYTES) throw fileFailed(failure, "it has too many files.");
  const entries = parseListing(Buffer.from(listing.stdout, "base64").toString("latin1"), failure);
  const others = entries.filter(({ kind }) => kind !== "folder");
  if (sizeOf(others) > maxBytes) throw fileFailed(failure, `it is larger than ${maxBytes} bytes.`);

  const placeOf = ({ path }: Entry): Buffer => Buffer.concat([Buffer.from(target), Buffer.from(path, "latin1")]);
  await mkdir(dirname(target), { recursive: true });
  for (const entry of entries) {
    if (entry.kind === "folder") await makeFolder(placeOf(entry), entry.mode);
  }
  for (const batch of inBatches(others)) {
    const { stdout } = await run(batch.map(readLine).join("\n"), Math.ceil((sizeOf(batch) * 4) / 3) + 8 * batch.length);
    const contents = stdout.split("\n");
    for (const [at, entry] of batch.entries()) {
      const place = placeOf(entry);
      const bytes = Buffer.from(contents[at] ?? "", "base64");
      await rm(place, { recursive: true, force: true });
      if (entry.kind === "link") await symlink(bytes, place);
      else await writeFile(place, bytes, { flag: "wx" }).then(() => chmod(place, entry.mode | 0o400));
    }
  }
  return true;
}

/** The sandbox's programs may have been replaced, so each path must be new, and lie in a folder listed before it. */
function parseListing(listing: string, failure: string): Entry[] {
  const entries = new Map<string, Entry>();
  for (const record of listing.split("\0").slice(0, -1)) {
    const [, hex = "", size, path] = /^([\da-f]{1,8}) (\d{1,15}) \.((?:\/[^/]+)*)$/.exec(record) ?? [];
    const mode = Number.parseInt(hex, 16);
    const kind = KINDS[mode >> 12];
    if (path === undefined || !isPlaced(path, entries)) throw fileFailed(failure, "its listing is not valid.");
    if (kind) entries.set(path, { kind, mode: mode & 0o777, size: Number(size), path });
  }
  const top = entries.get("");
  if (top === undefined || top.kind === "link") throw fileFailed(failure, "it is not a file or a folder.");
  return [...entries.values()];
}

function isPlaced(path: string, entries: ReadonlyMap<string, Entry>): boolean {
  if (entries.has(path)) return false;
  if (path === "") return true;
  const parent = entries.get(path.slice(0, path.lastIndexOf("/")));
  return parent?.kind === "folder" && posix.normalize(path) === path;
}

/** A file that is still growing is copied as long as it was when listed. */
function readLine({ kind, size, path }: Entry): string {
  const reader = kind === "link" ? "readlink -n" : `head -c ${size}`;
  return `${reader} "$source"${quoteBytes(Buffer.from(path, "latin1"))} | base64 -w 0; echo`;
}

async function makeFolder(path: Buffer, mode: number): Promise<void> {
  const existing = await lstat(path).catch(() => undefined);
  if (existing?.isDirectory()) return;
  await rm(path, { force: true });
  await mkdir(path);
  await chmod(path, mode | 0o700);
}

function sizeOf(entries: readonly Entry[]): number {
  return entries.reduce((sum, { size }) => sum + size, 0);
}

function* inBatches(entries: readonly Entry[]): Generator<Entry[]> {
  let batch: Entry[] = [];
  for (const entry of entries) {
    batch.push(entry);
    if (batch.length < MAX_ENTRIES_AT_ONCE && sizeOf(batch) < PIECE_BYTES) continue;
    yield batch;
    batch = [];
  }
  if (batch.length > 0) yield batch;
}
