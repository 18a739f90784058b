// Copies this machine's Node and Python, each with its own loader and libraries, so that they run in any image.
import { constants, existsSync } from "node:fs";
import { copyFile, cp, mkdir, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import { z } from "zod";
import { INSIDE } from "./agent.js";
import { runOnHost } from "./host-program.js";

/** A binary wheel may count on these, whether or not the interpreter links to them. */
const WHEEL_LIBRARIES = [
  "libdl.so.2",
  "libgcc_s.so.1",
  "libm.so.6",
  "libpthread.so.0",
  "libresolv.so.2",
  "librt.so.1",
  "libstdc++.so.6",
  "libutil.so.1",
  "libz.so.1",
];
const UNUSED_STDLIB = /^(site-packages|test|idlelib|ensurepip|config-.*|sitecustomize\.py)$|_tkinter/;

const DESCRIBE_PYTHON = `import glob, json, os, sys, sysconfig
folder = os.path.dirname(os.__file__)
print(json.dumps({
    "program": os.path.realpath(sys._base_executable),
    "stdlib": folder,
    "place": f"{sys.platlibdir}/{os.path.basename(folder)}",
    "modules": glob.glob(f"{glob.escape(folder)}/lib-dynload/*.so"),
}))`;

const pythonSchema = z.object({
  program: z.string(),
  stdlib: z.string(),
  /** Where the interpreter looks for its standard library, from the folder above its own. */
  place: z.string(),
  modules: z.array(z.string()),
});

const SITE_CUSTOMIZE = `import site, sys
site.addsitedir("${INSIDE.install}/pip")
sys.executable = "${INSIDE.install}/bin/python"
`;

export async function copyNode(root: string): Promise<void> {
  const start = await copyProgram(root, "node", process.execPath, []);
  // The task's variables are for the task's own Node.
  await writeLauncher(root, "node", `env -u NODE_OPTIONS ${start}`);
}

export async function copyPython(root: string, interpreter: string): Promise<void> {
  const description = await runOnHost(interpreter, ["-I", "-c", DESCRIBE_PYTHON]);
  const { program, stdlib, place, modules } = pythonSchema.parse(JSON.parse(description));
  const isUsed = (path: string): boolean => !UNUSED_STDLIB.test(relative(stdlib, path));
  const start = await copyProgram(root, "python", program, modules.filter(isUsed), WHEEL_LIBRARIES);
  const copy = join(root, "python", place);
  // Compiled files are valid only while their sources keep their times.
  await cp(stdlib, copy, { recursive: true, dereference: true, preserveTimestamps: true, filter: isUsed });
  await writeFile(join(copy, "sitecustomize.py"), SITE_CUSTOMIZE);
  await writeLauncher(root, "python", `${start} -E -s -X utf8`);
}

/** Adds a program to `$AGENT_BIN`, unless it has one of that name. */
export async function writeLauncher(root: string, name: string, command: string): Promise<void> {
  const path = join(root, "bin", name);
  await mkdir(dirname(path), { recursive: true });
  if (!existsSync(path)) await writeFile(path, `#!/bin/sh\nexec ${command} "$@"\n`, { mode: 0o755 });
}

/** Returns the command line that starts the copy in a sandbox. `modules` are the libraries that it loads later. */
async function copyProgram(
  root: string,
  name: string,
  program: string,
  modules: readonly string[],
  systemLibraries: readonly string[] = [],
): Promise<string> {
  const [bin, libraries] = [join(root, name, "bin"), join(root, name, "shared")];
  for (const folder of [bin, libraries]) await mkdir(folder, { recursive: true });
  await copyFile(program, join(bin, name), constants.COPYFILE_FICLONE);

  const listing = await runOnHost("ldd", [program, ...modules]);
  const linked = new Set(listing.match(/(?<=^\t(\S+ => )?)\/.*(?= \(0x)/gm));
  const loader = [...linked].find((path) => /^ld[-.\d]/.test(basename(path)));
  if (!loader) throw new Error(`ldd names no loader for ${program}`);
  const system = dirname([...linked].find((path) => basename(path).startsWith("libc.")) ?? loader);
  const assumed = systemLibraries.map((library) => join(system, library)).filter((path) => existsSync(path));
  // Where both have a library, the program's own choice is the one that stays.
  const byName = new Map([...assumed, ...linked].map((path) => [basename(path), path]));
  for (const [library, path] of byName) await copyFile(path, join(libraries, library));

  const inside = `${INSIDE.install}/${name}`;
  return `${inside}/shared/${basename(loader)} --library-path ${inside}/shared ${inside}/bin/${name}`;
}
