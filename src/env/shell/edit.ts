import { posix } from "node:path";
import { ToolError } from "../tools.js";
import { type CommandLimits, describeEnd } from "./bash.js";
import type { Workspace } from "./workspace.js";

export interface Edit {
  path: string;
  old_text?: string | null;
  new_text: string;
}

/** The file that an edit names. Both methods throw a `ToolError` for what the model should hear. */
export interface EditedFile {
  read(): Promise<Buffer>;
  write(bytes: Buffer): Promise<unknown>;
}

export const MAX_FILE_BYTES = 8 * 2 ** 20;
const MAX_PATH_BYTES = 4096;

/** This script takes "read" or "write" and the parts of a path. It runs in the sandbox, and never follows a link. */
const ACCESS = `action=$1; shift
refuse() { echo "$1"; exit 1; }
while :; do
  [ -L "./$1" ] && refuse "$1 is a symbolic link. Give the real path."
  [ $# = 1 ] && break
  [ "$action" = read ] || [ -e "./$1" ] || mkdir "./$1" || exit
  cd "./$1" || exit
  shift
done
[ -e "./$1" ] && [ ! -f "./$1" ] && refuse "$1 is not a regular file."
[ "$action" = write ] && exec cat >"./$1"
[ -e "./$1" ] || refuse "there is no file $1. Leave old_text out to create it."
exec cat "./$1"`;

export async function fileInWorkspace(
  workspace: Workspace,
  path: string,
  limits: CommandLimits,
  signal: AbortSignal,
): Promise<EditedFile> {
  const launch = await workspace.track(workspace.prepare());
  const parts = partsOf(path, launch.env.WORKSPACE ?? "");
  const access = async (action: "read" | "write", input?: Buffer): Promise<Buffer> => {
    const command = { ...limits, script: ACCESS, args: [action, ...parts], input, maxOutputBytes: MAX_FILE_BYTES };
    const { end, output } = await workspace.run(command, signal);
    const bytes = output.bytes();
    if (!bytes) throw new ToolError(`${path} is larger than ${MAX_FILE_BYTES / 2 ** 20} MiB. Change it with bash.`);
    if (end === 0) return bytes;
    const explanation = typeof end === "number" ? output.text().trim() : "";
    throw new ToolError(explanation || describeEnd(end, limits));
  };
  return { read: () => access("read"), write: (bytes) => access("write", bytes) };
}

/** The `edit` tool. It works on bytes, so the rest of a file stays as it was in any encoding. */
export async function edit(file: EditedFile, { path, old_text, new_text }: Edit): Promise<string> {
  if (old_text === undefined || old_text === null) {
    await file.write(Buffer.from(new_text));
    return `Wrote ${path}.`;
  }
  await file.write(await replaceOnce(() => file.read(), path, old_text, new_text));
  return `Edited ${path}.`;
}

export async function replaceOnce(
  read: () => Promise<Buffer>,
  path: string,
  old_text: string,
  new_text: string,
): Promise<Buffer> {
  if (old_text === "") throw new ToolError("old_text is empty. Leave it out to write the whole file.");
  const before = await read();
  const at = before.indexOf(old_text);
  if (at === -1) throw new ToolError(`old_text is not in ${path}. It must match exactly, white space included.`);
  if (before.includes(old_text, at + 1)) {
    throw new ToolError(`old_text is in ${path} more than once. Include more of the text around it.`);
  }
  const rest = before.subarray(at + Buffer.byteLength(old_text));
  return Buffer.concat([before.subarray(0, at), Buffer.from(new_text), rest]);
}

export function checkPath(path: string): void {
  if (path.includes("\0") || Buffer.byteLength(path) > MAX_PATH_BYTES) throw new ToolError("that is not a valid path.");
}

export function partsOf(path: string, root: string): string[] {
  checkPath(path);
  const parts = posix.relative(root, posix.resolve(root, path)).split("/");
  if (parts[0] === ".." || parts[0] === "") throw new ToolError(`the path must name a file inside ${root}.`);
  return parts;
}
