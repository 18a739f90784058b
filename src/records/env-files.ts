// The files that an environment is made of, as a run records them and as a worker or a host reports them.
import { z } from "zod";

export const envFileSchema = z.object({
  /** From the folder of the environment's first file. For a built-in, its name. */
  path: z.string(),
  /** Of a script's text with LF line endings, or of those of a plan's settings that results depend on. */
  hash: z.string(),
  kind: z.enum(["code", "built_in", "plan"]),
});
export type EnvFile = z.infer<typeof envFileSchema>;

/** What is known of an environment's code. Release 0.1.0 lists no files, and neither does a definition with no file. */
export interface EnvCode {
  env_hash: string | null;
  env_files?: readonly EnvFile[] | null;
}

const MAX_FILES_NAMED = 10;

/** Files are listed in the order in which imports reach them, so equal hashes are the same code under any paths. */
export function isSameCode(before: EnvCode, now: EnvCode): boolean {
  if (!before.env_files || !now.env_files) return before.env_hash === now.env_hash;
  return joinHashes(before.env_files) === joinHashes(now.env_files);
}

function joinHashes(files: readonly EnvFile[]): string {
  return files.map(({ hash }) => hash).join();
}

/** The files that were edited, added or dropped. There are none to name if either side lists no files. */
export function changedFiles({ env_files: before }: EnvCode, { env_files: now }: EnvCode): EnvFile[] {
  if (!before || !now) return [];
  const changed = [...missingFrom(before, now), ...missingFrom(now, before)];
  return [...new Map(changed.map((file) => [file.path, file])).values()];
}

function missingFrom(known: readonly EnvFile[], files: readonly EnvFile[]): EnvFile[] {
  const hashes = new Map(known.map(({ path, hash }) => [path, hash]));
  return files.filter(({ path, hash }) => hashes.get(path) !== hash);
}

/** Names changed files in a message, as in "the environment's files a.ts, b.ts". */
export function describeFiles(files: readonly EnvFile[]): string {
  const paths = files.slice(0, MAX_FILES_NAMED).map(({ path }) => path);
  const rest = files.length > paths.length ? ` and ${files.length - paths.length} more` : "";
  return `the environment's ${files.length > 1 ? "files" : "file"} ${paths.join(", ")}${rest}`.trimEnd();
}
