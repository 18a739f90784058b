import { createReadStream } from "node:fs";
import { lstat, readdir, readlink } from "node:fs/promises";
import type { FileOptions, Sandbox } from "./contract.js";
import { fileFailed, PIECE_BYTES, quotePath, runFileScript } from "./files.js";
import { quoteBytes } from "./quoting.js";

/** A line of a script, and what it takes from standard input. */
interface Step {
  line: string;
  input?: Buffer;
}

const MAX_STEPS = 500;
const SLASH = Buffer.from("/");
/** What is in the way is removed first, so that a link which a command left there leads nowhere. */
const FUNCTIONS = `make_way() { if [[ -e $1 || -L $1 ]]; then rm -rf "$1"; fi; }
folder() { [[ -d $1 && ! -L $1 ]] || { make_way "$1"; mkdir "$1"; }; }
umask 022`;

/**
 * Copies what is in a folder of the caller's into `target`, which is made if it is missing. Modes are kept, and links
 * stay links. What `target` already has is replaced where the names are the same, and otherwise stays.
 */
export async function copyIn(
  sandbox: Sandbox,
  folder: string,
  target: string,
  options: FileOptions = {},
): Promise<void> {
  const enter = `mkdir -p ${quotePath(target)}; cd ${quotePath(target)}`;
  let steps: Step[] = [];
  let bytes = 0;
  const send = async (): Promise<void> => {
    const script = [FUNCTIONS, enter, ...steps.map(({ line }) => line)].join("\n");
    const input = Buffer.concat(steps.flatMap((step) => step.input ?? []));
    await runFileScript(sandbox, `${folder} could not be copied to ${target}`, script, { ...options, input });
    steps = [];
    bytes = 0;
  };
  for await (const step of stepsFor(Buffer.from(folder), Buffer.from("."))) {
    steps.push(step);
    bytes += step.input?.length ?? 0;
    if (bytes >= PIECE_BYTES || steps.length >= MAX_STEPS) await send();
  }
  await send();
}

/** Paths are bytes, since a name need not be UTF-8. */
async function* stepsFor(folder: Buffer, inside: Buffer): AsyncGenerator<Step> {
  for (const name of await readdir(folder, { encoding: "buffer" })) {
    const from = Buffer.concat([folder, SLASH, name]);
    const to = Buffer.concat([inside, SLASH, name]);
    const path = quoteBytes(to);
    const entry = await lstat(from);
    const mode = entry.mode & 0o777;
    if (entry.isSymbolicLink()) {
      yield { line: `make_way ${path}; ln -s -- ${quoteBytes(await readlink(from, "buffer"))} ${path}` };
    } else if (entry.isDirectory()) {
      yield { line: `folder ${path}` };
      yield* stepsFor(from, to);
      if (mode !== 0o755) yield { line: `chmod ${mode.toString(8)} ${path}` };
    } else if (entry.isFile()) {
      yield { line: `make_way ${path}; : >${path}` };
      for await (const input of createReadStream(from, { highWaterMark: Math.min(PIECE_BYTES, entry.size + 1) })) {
        yield { line: `head -c ${input.length} >>${path}`, input };
      }
      if (mode !== 0o644) yield { line: `chmod ${mode.toString(8)} ${path}` };
    } else {
      throw fileFailed(`${from} could not be copied`, "it is not a file, a folder or a link.");
    }
  }
}
