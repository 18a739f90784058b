import { posix } from "node:path";
import { RollpoolError } from "../core/errors.js";
import { validate, validateOptions } from "../core/validation.js";
import { dataSchema, readOptionsSchema, textSchema, writeOptionsSchema } from "./call-options.js";
import { destroyed } from "./channel.js";
import type { CommandOptions, CommandResult, Sandbox } from "./contract.js";
import { SYSTEM_PATH } from "./programs.js";
import { quote } from "./quoting.js";
import { MIB } from "./settings.js";

type Runner = Pick<Sandbox, "run">;

/** A script exits with this to say that its file is not there. */
const MISSING = 44;
export const PIECE_BYTES = 4 * MIB;
const NO_SUCH_PROGRAM = 127;
const TIMEOUT_MS = 300_000;

export function fileFailed(what: string, why: string): RollpoolError {
  return new RollpoolError("SANDBOX_FILE_FAILED", `${what}: ${why}`);
}

/** Runs a script of ours that handles files, and rejects unless it exits with 0 or `MISSING`. */
export async function runFileScript(
  sandbox: Runner,
  failure: string,
  script: string,
  options: CommandOptions,
): Promise<CommandResult> {
  const preamble = `set -eo pipefail; export LC_ALL=C PATH=${SYSTEM_PATH}:$PATH`;
  const result = await sandbox.run(`${preamble}\n${script}`, {
    timeoutMs: TIMEOUT_MS,
    maxErrorBytes: 2048,
    ...options,
  });
  const { end, stderr } = result;
  if (end === 0 || end === MISSING) return result;
  if (end === NO_SUCH_PROGRAM) throw destroyed(`a basic program is gone (${stderr.trim()})`);
  throw fileFailed(
    failure,
    stderr.trim() || (typeof end === "number" ? `exit status ${end}` : `it met the ${end} limit`),
  );
}

export function quotePath(path: string): string {
  validate(textSchema.min(1), path, "INVALID_OPTIONS", "The path");
  return quote(path.startsWith("/") ? path : `./${path}`);
}

export async function readFile(sandbox: Runner, path: string, options: unknown = {}): Promise<Uint8Array | undefined> {
  const { maxBytes, ...rest } = validateOptions(readOptionsSchema, options, "readFile");
  const failure = `${path} could not be read`;
  const script = `file=${quotePath(path)}
if ! why=$(stat -L -- "$file" 2>&1); then
  [[ $why == *"No such file or directory" || $why == *"Not a directory" ]] && exit ${MISSING}
  echo "$why" >&2; exit 1
fi
[[ -f $file ]] || { echo "it is not a regular file." >&2; exit 1; }
head -c ${maxBytes + 1} -- "$file" | base64 -w 0`;
  const maxOutputBytes = Math.ceil((maxBytes + 1) / 3) * 4;
  const { end, stdout } = await runFileScript(sandbox, failure, script, { ...rest, maxOutputBytes });
  if (end === MISSING) return undefined;
  const bytes = Buffer.from(stdout, "base64");
  if (bytes.length > maxBytes) throw fileFailed(failure, `it is larger than ${maxBytes} bytes.`);
  return bytes;
}

export async function writeFile(sandbox: Runner, path: string, data: unknown, options: unknown = {}): Promise<void> {
  const { mode, ...rest } = validateOptions(writeOptionsSchema, options, "writeFile");
  const file = quotePath(path);
  const bytes = Buffer.from(validate(dataSchema, data, "INVALID_OPTIONS", "The file's data"));
  const create = `mkdir -p ${quotePath(posix.dirname(path))}
[[ -f ${file} || ! -e ${file} ]] || { echo "it is not a regular file." >&2; exit 1; }
cat >${file}`;
  for (let at = 0; at === 0 || at < bytes.length; at += PIECE_BYTES) {
    const lines = [at === 0 ? create : `cat >>${file}`];
    if (mode !== undefined && at + PIECE_BYTES >= bytes.length) lines.push(`chmod ${mode.toString(8)} ${file}`);
    const input = bytes.subarray(at, at + PIECE_BYTES);
    await runFileScript(sandbox, `${path} could not be written`, lines.join("\n"), { ...rest, input });
  }
}
