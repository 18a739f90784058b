import { closeSync, mkdirSync, mkdtempSync, openSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { placeOfResult } from "../../results.js";
import type { Selected } from "../table.js";
import type { MediaFiles } from "./content.js";
import { type Trajectory, toTrajectories } from "./trajectories.js";

/** Writes a folder for each rollout, which is named by numbers alone. `path` appears only when it is whole. */
export async function writeAtif({ metadata, rollouts }: Selected, path: string): Promise<void> {
  const scratch = mkdtempSync(`${resolve(path)}.tmp-`);
  const whole = join(scratch, "export");
  try {
    mkdirSync(whole);
    for await (const result of rollouts) {
      // A feed comes back to its rows, so its rollouts are named by their groups.
      const number = result.batch === undefined ? result.row : placeOfResult(result, metadata.run_id)?.group;
      const folder = join(whole, `${number}-${result.rollout_index}`);
      mkdirSync(folder);
      const media: MediaFiles = new Map();
      for (const [name, trajectory] of toTrajectories(result, metadata, media)) {
        writePieces(join(folder, name), jsonPieces(trajectory));
      }
      for (const [name, bytes] of media) {
        mkdirSync(dirname(join(folder, name)), { recursive: true });
        writeFileSync(join(folder, name), bytes);
      }
    }
    renameSync(whole, path);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

function writePieces(path: string, pieces: Iterable<string>): void {
  const fd = openSync(path, "wx");
  try {
    for (const piece of pieces) writeFileSync(fd, piece);
  } finally {
    closeSync(fd);
  }
}

/** Each step repeats the token ids of its whole prompt, so a trajectory can be longer than a string may be. */
function* jsonPieces({ steps, subagent_trajectories, ...fields }: Trajectory): Generator<string> {
  yield `${toText(fields).slice(0, -1)},\n"steps":[`;
  for (const [at, step] of steps.entries()) yield `${at > 0 ? "," : ""}\n${toText(step)}`;
  if (subagent_trajectories) {
    yield '\n],\n"subagent_trajectories":[\n';
    for (const [at, trajectory] of subagent_trajectories.entries()) {
      if (at > 0) yield ",";
      yield* jsonPieces(trajectory);
    }
  }
  yield "\n]}\n";
}

/** Harbor's reader refuses half of a surrogate pair, which is all that `JSON.stringify` escapes in this range. */
function toText(value: object): string {
  return JSON.stringify(value).replace(/\\(?:\\|ud[89a-f][0-9a-f]{2})/g, (found) =>
    found === "\\\\" ? found : "\ufffd",
  );
}
