import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chmod, mkdir, realpath } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Command, type Outcome, runCommand } from "../../sandbox/command.js";
import { type Folders, type Launch, type Sandbox, SYSTEM_PATH } from "../../sandbox/sandbox.js";
import { placeFiles } from "./files.js";
import type { Files } from "./task.js";

/**
 * This script waits until its input is closed, which also happens when the worker dies, and then removes a folder.
 * It tries several times, because a command that is being killed may still write there.
 */
const REMOVER = `read _
for attempt in 1 2 3 4 5; do
  rm -rf -- "$1" && exit
  chmod -R u+rwX "$1"
  rm -rf -- "$1" && exit
  sleep 1
done
exit 1`;

/** One rollout's folders. They are removed by a process of their own, so that a crash leaves none behind. */
export class Workspace {
  readonly folders: Folders;
  readonly #root: string;
  readonly #sandbox: Sandbox;
  readonly #hiddenFolders: readonly string[];
  readonly #remove: () => Promise<boolean>;
  #busy: Promise<unknown> = Promise.resolve();

  private constructor(
    root: string,
    sandbox: Sandbox,
    hiddenFolders: readonly string[],
    remove: () => Promise<boolean>,
  ) {
    this.folders = { workspace: join(root, "workspace"), temporary: join(root, "tmp") };
    this.#root = root;
    this.#sandbox = sandbox;
    this.#hiddenFolders = hiddenFolders;
    this.#remove = remove;
  }

  static async open(sandbox: Sandbox, files: Files, hiddenFolders: readonly string[]): Promise<Workspace> {
    const root = join(await realpath(tmpdir()), `rollpool-shell-${randomUUID()}`);
    const workspace = new Workspace(root, sandbox, hiddenFolders, await startRemover(root));
    try {
      await mkdir(root, { mode: 0o700 });
      await placeFiles(files, workspace.folders.workspace, "keep");
      return workspace;
    } catch (thrown) {
      await workspace.#remove();
      throw thrown;
    }
  }

  /** Registers work that `close` must wait for. */
  track<T>(work: Promise<T>): Promise<T> {
    this.#busy = Promise.allSettled([this.#busy, work]);
    return work;
  }

  async prepare(folders = this.folders): Promise<Launch> {
    // A command may have locked its own folders or, unconfined, removed them.
    for (const folder of [folders.workspace, folders.temporary]) {
      await mkdir(folder, { recursive: true });
      await chmod(folder, 0o700);
    }
    return this.#sandbox.launch(folders, this.#hiddenFolders);
  }

  run(command: Command, signal: AbortSignal): Promise<Outcome> {
    return this.track(this.prepare().then((launch) => runCommand(launch, command, signal)));
  }

  /** Returns a random path beside the workspace, so that no command can have left anything at it. */
  freshPath(): string {
    return join(this.#root, randomUUID());
  }

  async close(): Promise<void> {
    await this.#busy;
    if (!(await this.#remove())) throw new Error(`The folder ${this.#root} could not be removed.`);
  }
}

/** Resolves to a function that removes the folder, and says whether that worked. */
async function startRemover(root: string): Promise<() => Promise<boolean>> {
  const shell = spawn("/bin/sh", ["-c", REMOVER, "rollpool-remover", root], {
    cwd: "/",
    env: { PATH: SYSTEM_PATH },
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  await once(shell, "spawn");
  const removed = new Promise<boolean>((resolve) => shell.on("exit", (status) => resolve(status === 0)));
  return () => {
    shell.stdin.destroy();
    return removed;
  };
}
