import { randomUUID } from "node:crypto";
import { mkdir, realpath } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { SYSTEM_PATH } from "../../sandbox/programs.js";
import { startRemover } from "../../sandbox/remover.js";

export interface ScratchFolder {
  path: string;
  remove(): Promise<void>;
}

/** This script tries several times, because a command that is being killed may still write in the folder. */
const REMOVE = `for attempt in 1 2 3 4 5; do
  rm -rf -- "$1" && exit
  chmod -R u+rwX "$1"
  rm -rf -- "$1" && exit
  sleep 1
done
exit 1`;

/** Makes a private folder. It is removed by a process of its own, so that a crash does not leave it behind. */
export async function makeScratchFolder(): Promise<ScratchFolder> {
  const path = join(await realpath(tmpdir()), `rollpool-shell-${randomUUID()}`);
  const remover = await startRemover(REMOVE, [path], { PATH: SYSTEM_PATH });
  try {
    await mkdir(path, { mode: 0o700 });
  } catch (thrown) {
    await remover.dismiss();
    throw thrown;
  }
  return {
    path,
    async remove() {
      if (!(await remover.remove())) throw new Error(`The folder ${path} could not be removed.`);
    },
  };
}
