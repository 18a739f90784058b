// Fetches folders of a git repository at one commit, once for all workers and processes.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { join, posix } from "node:path";
import { cacheFolder } from "../../../core/cache-home.js";
import { RollpoolError } from "../../../core/errors.js";
import { withLock } from "../../../core/file-lock.js";
import { redactUrls } from "../../../core/redact.js";
import { digest } from "../../../records/identity.js";
import { isGitUrl } from "../options.js";

const GIT_TIMEOUT_MS = 30 * 60_000;
const ADDRESS = /^(\w+:\/\/[^/]*\/.*?|[^/:]+:(?!\/\/).+?)@(\w[\w.-]*)(?:[:/#]+(.*))?$/;
const WHOLE_COMMIT = /^[0-9a-f]{40}$/i;
const SHORT_COMMIT = /^[0-9a-f]{7,39}$/i;
/** Files must be the same on every machine, whatever its settings, and the caller's hooks have no business here. */
const SETTINGS = ["core.autocrlf=false", "core.eol=lf", "core.hooksPath=/dev/null", "gc.auto=0"];
/** Inside a git hook, these name the caller's own repository. */
const REPOSITORY_VARIABLES = /^GIT_(DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|COMMON_DIR|PREFIX)$/;

export interface GitAddress {
  url: string;
  /** A commit, a tag or a branch. */
  revision: string;
  path: string;
}

/** Reads `URL@COMMIT`, which may be followed by `/PATH` or `:PATH`. */
export function readGitAddress(text: string): GitAddress {
  const [, url, revision, path = ""] = ADDRESS.exec(text) ?? [];
  if (url && revision) return { url, revision, path };
  throw failed(`${text} names no commit. Write a git URL as URL@COMMIT, or as URL@COMMIT/PATH.`);
}

/** Returns a path inside a repository in its plain form, which is empty for the top. */
export function pathInRepository(given: string): string {
  const path = posix.normalize(given).replace(/^\.?(\/|$)|\/$/g, "");
  if (/^\.\.(\/|$)|^"|\p{Cc}/u.test(path)) throw failed(`${JSON.stringify(given)} is no path inside a repository.`);
  return path;
}

/** Resolves to a folder that has at least these folders of the repository. An empty path stands for all of it. */
export async function checkOut(url: string, revision: string, folders: readonly string[]): Promise<string> {
  if (!isGitUrl(url)) throw failed(`${JSON.stringify(url)} is not an https, ssh, git or file URL.`);
  if (!/^\w[\w./-]*$/.test(revision)) throw failed(`${JSON.stringify(revision)} is not a commit, a tag or a branch.`);
  const cache = cacheFolder("tasks");
  await mkdir(cache, { recursive: true });
  const wanted = [...new Set(folders)].sort();
  const entryOf = (commit: string): string => join(cache, digest(JSON.stringify([redactUrls(url), commit, wanted])));
  const isKnown = WHOLE_COMMIT.test(revision) || existsSync(join(entryOf(revision), "tree"));
  const commit = isKnown ? revision : await resolveRevision(cache, url, revision);
  const entry = entryOf(commit);
  const tree = join(entry, "tree");
  if (existsSync(tree)) return tree;
  await mkdir(entry, { recursive: true });
  await withLock(entry, async () => {
    if (existsSync(tree)) return;
    // Only a whole checkout gets the name that readers look for.
    const partial = join(entry, "partial");
    await rm(partial, { recursive: true, force: true });
    await mkdir(partial);
    try {
      await fetchInto(partial, url, commit, wanted);
      await rm(join(partial, ".git"), { recursive: true });
      await rename(partial, tree);
    } finally {
      await rm(partial, { recursive: true, force: true });
    }
  });
  return tree;
}

/** A tag or a branch can move, so the server is asked each time. The start of a commit's hash stays as it is. */
async function resolveRevision(cwd: string, url: string, revision: string): Promise<string> {
  const names = [`refs/tags/${revision}^{}`, `refs/tags/${revision}`, `refs/heads/${revision}`, revision];
  const lines = (await git(cwd, url, ["ls-remote", "--", url, ...names])).split("\n");
  const line = names.map((name) => lines.find((one) => one.endsWith(`\t${name}`))).find(Boolean);
  if (line) return line.slice(0, line.indexOf("\t"));
  if (SHORT_COMMIT.test(revision)) return revision;
  throw failed(`${url} has no commit, tag or branch "${revision}".`);
}

async function fetchInto(cwd: string, url: string, commit: string, folders: readonly string[]): Promise<void> {
  const run = (args: string[], input?: string): Promise<string> => git(cwd, url, args, input);
  await run(["init", "--quiet", "--template="]);
  await run(["remote", "add", "--", "origin", url]);
  const isSparse = !folders.includes("");
  if (isSparse) await run(["sparse-checkout", "set", "--cone", "--skip-checks", "--stdin"], folders.join("\n"));
  // With the filter, the contents of files are fetched only for what is checked out.
  const fetch = ["fetch", "--quiet", ...(isSparse ? ["--filter=blob:none"] : [])];
  // A server may refuse to be asked for a commit by its hash, and none takes part of a hash.
  await run([...fetch, "--depth=1", "--", "origin", commit]).catch(() => run([...fetch, "--tags", "--", "origin"]));
  await run(["cat-file", "-e", `${commit}^{commit}`]).catch(() => {
    throw failed(`${url} has no commit ${commit}.`);
  });
  await run(["checkout", "--quiet", "--detach", commit, "--"]);
}

function git(cwd: string, url: string, args: readonly string[], input = ""): Promise<string> {
  const inherited = Object.entries(process.env).filter(([name]) => !REPOSITORY_VARIABLES.test(name));
  const env = { ...Object.fromEntries(inherited), GIT_TERMINAL_PROMPT: "0" };
  const all = [...SETTINGS.flatMap((setting) => ["-c", setting]), ...args];
  return new Promise((resolve, reject) => {
    const options = { cwd, env, timeout: GIT_TIMEOUT_MS, maxBuffer: 2 ** 24 };
    const child = execFile("git", all, options, (error, stdout, stderr) => {
      if (!error) resolve(stdout);
      else if (error.code === "ENOENT") reject(failed("Tasks in a repository need git, which is not on the PATH."));
      else if (error.killed) reject(failed(`${url} was not fetched within ${GIT_TIMEOUT_MS / 60_000} minutes.`));
      else reject(failed(`${url} could not be fetched: ${stderr.trim().slice(-2000)}`));
    });
    child.stdin?.on("error", () => {}).end(input);
  });
}

function failed(message: string): RollpoolError {
  return new RollpoolError("DATASET_FAILED", redactUrls(message));
}
