// Brings dist up to date with the sources. It compares contents and not times, since git and editors reset those.
// Paths are relative to the root of the checkout, which setup.js makes the working directory.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";

export const COMPILER = "node_modules/typescript/bin/tsc";

const CACHE = "node_modules/.cache/rollpool";
/** Holds the hash of each step's inputs when it last succeeded, and the hash of the outputs as the last build left them. */
const HASHES_FILE = join(CACHE, "hashes.json");
/** The compiler's own notes, from which it knows which files an edit affects. */
const COMPILER_NOTES_FILE = join(CACHE, "tsbuildinfo");
/** The compiler's output, from which bundle-code.js makes dist. */
const COMPILED = join(CACHE, "compiled");
/** The files that went into the page, which include some of src. */
const PAGE_INPUTS_FILE = join(CACHE, "page-inputs.json");

const CODE_FOLDERS = ["src", "workers"];
const OUTPUTS = ["dist", COMPILED];
const SETTINGS = ["tsconfig.json", "package.json", "package-lock.json"];

const STEPS = {
  code: {
    message: "Compiling...",
    inputs: () => [...CODE_FOLDERS, "scripts/bundle-code.js", ...SETTINGS],
    run() {
      for (const folder of CODE_FOLDERS) removeOrphans(join(COMPILED, folder));
      const hasNoErrors = runNode(
        COMPILER,
        "--outDir",
        COMPILED,
        "--incremental",
        "--tsBuildInfoFile",
        COMPILER_NOTES_FILE,
      );
      // The compiler writes its output despite a type error, and tests that are being watched run on it.
      return runNode("scripts/bundle-code.js", COMPILED) && hasNoErrors;
    },
  },
  page: {
    message: "Bundling the page...",
    inputs: () => ["page", "scripts/bundle-page.js", ...SETTINGS, ...readJson(PAGE_INPUTS_FILE, [])],
    run() {
      rmSync("dist/page", { recursive: true, force: true });
      return runNode("scripts/bundle-page.js", PAGE_INPUTS_FILE);
    },
  },
};

/** Runs the steps whose inputs have changed. Returns false if one failed, which has then printed why. */
export function build({ fromNothing = false }) {
  let hashes = readJson(HASHES_FILE, {});
  // The compiler trusts its notes, so it would not repair an output that was edited, or whose build was interrupted.
  if (fromNothing || hashes.outputs !== hashFiles(OUTPUTS)) {
    for (const folder of ["dist", CACHE]) rmSync(folder, { recursive: true, force: true });
    hashes = {};
  }
  mkdirSync(CACHE, { recursive: true });

  for (const [name, step] of Object.entries(STEPS)) {
    // The hash is taken first, so that an edit made while the step runs causes another build.
    const inputs = step.inputs();
    const hash = hashFiles(inputs);
    if (hashes[name] === hash) continue;
    console.error(step.message);
    const succeeded = step.run();
    const sameInputs = step.inputs().join() === inputs.join();
    const builtFrom = sameInputs ? hash : hashFiles(step.inputs());
    hashes[name] = succeeded ? builtFrom : null;
    hashes.outputs = hashFiles(OUTPUTS);
    writeFileSync(HASHES_FILE, JSON.stringify(hashes));
    if (!succeeded) return false;
  }
  return true;
}

/** Removes what was compiled from sources that no longer exist, and the folders that this leaves empty. */
function removeOrphans(folder) {
  if (!existsSync(folder)) return;
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    const source = relative(COMPILED, path).replace(/\.(?:(c?)js(?:\.map)?|d\.(c?)ts)$/, ".$1$2ts");
    if (entry.isDirectory()) removeOrphans(path);
    else if (!existsSync(source)) rmSync(path);
  }
  if (readdirSync(folder).length === 0) rmdirSync(folder);
}

function runNode(...args) {
  const { status, error } = spawnSync(process.execPath, args, { stdio: ["ignore", 2, 2] });
  if (error) throw error;
  return status === 0;
}

function readJson(path, otherwise) {
  return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : otherwise;
}

function filesIn(path) {
  if (!existsSync(path)) return [];
  if (!statSync(path).isDirectory()) return [path];
  return readdirSync(path).flatMap((name) => filesIn(join(path, name)));
}

function hashFiles(paths) {
  const hash = createHash("sha256");
  for (const file of paths.flatMap(filesIn).sort()) hash.update(`\0${file}\0`).update(readFileSync(file));
  return hash.digest("hex");
}
