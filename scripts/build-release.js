// Builds the released commit from this repository's history, once, and prints the folder that holds it.
// Tests and benchmarks load `dist/src/index.js` from there, to stand the release beside today's code.
// It exits with 2 if the commit is not in the clone, as in a shallow clone or a source archive.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const COMMIT = "03e6d3d5356bd70cf74c83fbe17add573e3a453c";
const SHORT_COMMIT = COMMIT.slice(0, 7);
const ROOT = fileURLToPath(new URL("..", import.meta.url));
const FOLDER = join(ROOT, "node_modules", ".cache", `rollpool-release-${SHORT_COMMIT}`);

function hasCommit() {
  return spawnSync("git", ["cat-file", "-e", `${COMMIT}^{commit}`], { cwd: ROOT, stdio: "ignore" }).status === 0;
}

function buildIn(folder) {
  // Standard output is kept for the folder's name.
  const stdio = ["ignore", 2, 2];
  const archive = join(folder, "release.tar");
  execFileSync("git", ["archive", "--output", archive, COMMIT], { cwd: ROOT, stdio });
  execFileSync("tar", ["-xf", "release.tar"], { cwd: folder, stdio });
  rmSync(archive);
  // The release's own script installs what its lock file names, and compiles with the tsc of that time.
  // Most of those packages are today's too, so npm's cache has them.
  const env = { ...process.env, npm_config_prefer_offline: "true" };
  execFileSync(process.execPath, ["scripts/setup.js"], { cwd: folder, stdio, env });
}

/** The folder gets its name only when it is complete, so a build that was interrupted is never used. */
function build() {
  mkdirSync(dirname(FOLDER), { recursive: true });
  const unfinished = mkdtempSync(`${FOLDER}-unfinished-`);
  try {
    buildIn(unfinished);
    renameSync(unfinished, FOLDER);
  } catch (error) {
    // Another process may have finished the same build first.
    if (!existsSync(FOLDER)) throw error;
  } finally {
    rmSync(unfinished, { recursive: true, force: true });
  }
}

if (!existsSync(FOLDER)) {
  if (!hasCommit()) {
    console.error(`The released commit ${SHORT_COMMIT} is not in this clone. Fetch it with "git fetch --unshallow".`);
    process.exit(2);
  }
  build();
}
console.log(FOLDER);
