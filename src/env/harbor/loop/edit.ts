import { posix } from "node:path";
import { RollpoolError } from "../../../core/errors.js";
import type { FileOptions, Sandbox } from "../../../sandbox/contract.js";
import { checkPath, type Edit, MAX_FILE_BYTES, replaceOnce } from "../../shell/edit.js";
import { ToolError } from "../../tools.js";

/** The `edit` tool, for any file that the agent's user may write. */
export async function editFile(
  sandbox: Sandbox,
  folder: string,
  { path, old_text, new_text }: Edit,
  options: FileOptions,
): Promise<string> {
  checkPath(path);
  const file = posix.resolve(folder, path);
  const read = async (): Promise<Buffer> => {
    const bytes = await sandbox.readFile(file, { ...options, maxBytes: MAX_FILE_BYTES });
    if (bytes) return Buffer.from(bytes);
    throw new ToolError(`there is no file ${path}. Leave old_text out to create it.`);
  };
  try {
    if (old_text === undefined || old_text === null) {
      await sandbox.writeFile(file, new_text, options);
      return `Wrote ${path}.`;
    }
    await sandbox.writeFile(file, await replaceOnce(read, path, old_text, new_text), options);
    return `Edited ${path}.`;
  } catch (thrown) {
    throw RollpoolError.is(thrown) && thrown.code === "SANDBOX_FILE_FAILED" ? new ToolError(thrown.message) : thrown;
  }
}
