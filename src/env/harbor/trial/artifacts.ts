// Carries artifacts from the agent's container to a separate verifier's. The agent may have replaced any program in
// its container, so files go one by one, and only to the paths that the task names. An archive could reach /tests.
import { posix } from "node:path";
import picomatch from "picomatch";
import { RollpoolError } from "../../../core/errors.js";
import type { Sandbox } from "../../../sandbox/contract.js";
import { quote } from "../../../sandbox/quoting.js";
import type { Artifact } from "../tasks/config.js";
import { mustRun, ROOT } from "./commands.js";

const ALWAYS: Pick<Artifact, "source" | "exclude"> = { source: "/logs/artifacts", exclude: [] };
const MAX_FILES = 20_000;
const MAX_BYTES = 256 * 2 ** 20;
const MAX_LISTING_BYTES = 16 * 2 ** 20;

/** Prints a letter for the kind of each entry at or under $top, and then its path from there. */
const LIST = `shopt -s globstar dotglob nullglob
show() {
  if [[ -f $1 && -x $1 ]]; then printf 'x%s\\0' "$2"
  elif [[ -f $1 ]]; then printf 'f%s\\0' "$2"
  elif [[ -d $1 && ( ! -L $1 || ! $2 ) ]]; then printf 'd%s\\0' "$2"; fi
}
show "$top" ""
[[ -d $top ]] && cd -- "$top" && for name in **; do show "./$name" "$name"; done`;

/** An artifact that the agent did not make is left out, and the verifier judges that. */
export async function carryArtifacts(
  from: Sandbox,
  to: Sandbox,
  { artifacts, workdir }: { artifacts: readonly Artifact[]; workdir: string },
  signal: AbortSignal,
): Promise<void> {
  const asRoot = { user: ROOT, signal };
  let filesLeft = MAX_FILES;
  let bytesLeft = MAX_BYTES;
  const all = artifacts.some(({ source }) => posix.resolve(workdir, source) === ALWAYS.source) ? [] : [ALWAYS];
  for (const { source, exclude } of [...all, ...artifacts]) {
    const top = posix.resolve(workdir, source);
    const listing = await from.run(`top=${quote(top)}\n${LIST}`, { ...asRoot, maxOutputBytes: MAX_LISTING_BYTES });
    const isExcluded = matcherOf(exclude);
    const entries = listing.stdout
      .split("\0")
      .slice(0, -1)
      .map((entry) => ({ kind: entry[0], name: entry.slice(1) }))
      .filter(({ name }) => !name.split("/").includes("..") && !isExcluded(name));
    filesLeft -= entries.length;
    if (filesLeft < 0 || typeof listing.end !== "number") {
      throw new RollpoolError("SANDBOX_FILE_FAILED", `The artifacts have more than ${MAX_FILES} files.`);
    }
    const folders = entries.filter(({ kind }) => kind === "d").map(({ name }) => quote(posix.join(top, name)));
    if (folders.length > 0) {
      // What the agent has deleted must not come back from the verifier's image.
      const empty = `shopt -s dotglob; rm -rf -- ${quote(top)}/*`;
      const make = folders.map((folder) => `mkdir -p -- ${folder}`).join(" &&\n");
      await mustRun(to, `${empty} && ${make} && chmod 777 ${quote(top)}`, asRoot);
    }
    for (const { kind, name } of entries.filter((entry) => entry.kind !== "d")) {
      const path = posix.join(top, name);
      const data = await from.readFile(path, { ...asRoot, maxBytes: Math.max(bytesLeft, 1) });
      if (data === undefined) continue;
      bytesLeft -= data.length;
      await to.writeFile(path, data, { ...asRoot, mode: kind === "x" ? 0o755 : 0o644 });
    }
  }
}

/** As with tar, a pattern may match at any depth, and takes all that is under it. */
function matcherOf(patterns: readonly string[]): (name: string) => boolean {
  const plain = patterns.map((pattern) => pattern.replace(/^\.\/|\/$/g, ""));
  const globs = plain.flatMap((pattern) => [`**/${pattern}`, `**/${pattern}/**`]);
  return picomatch(globs, { dot: true, nobrace: true, noextglob: true });
}
