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

/** The read ends when the pipe is closed, or its owner dies. It tries again since a dying command may still write. */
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
  readonly #secrets: readonly string[];
  readonly #remove: () => Promise<boolean>;
  #busy: Promise<unknown> = Promise.resolve();

  private constructor(root: string, sandbox: Sandbox, secrets: readonly string[], remove: () => Promise<boolean>) {
    this.folders = { workspace: join(root, "workspace"), temporary: join(root, "tmp") };
    this.#root = root;
    this.#sandbox = sandbox;
    this.#secrets = secrets;
    this.#remove = remove;
  }

  static async open(sandbox: Sandbox, files: Files, secrets: readonly string[]): Promise<Workspace> {
    const root = join(await realpath(tmpdir()), `rollpool-shell-${randomUUID()}`);
    const workspace = new Workspace(root, sandbox, secrets, await startRemover(root));
    try {
      await mkdir(root, { mode: 0o700 });
      await placeFiles(files, workspace.folders.workspace, "keep");
      return workspace;
    } catch (thrown) {
      await workspace.#remove();
      throw thrown;
    }
  }

  /** Notes work that `close` must wait for. */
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
    return this.#sandbox.launch(folders, this.#secrets);
  }

  run(command: Command, signal: AbortSignal): Promise<Outcome> {
    return this.track(this.prepare().then((launch) => runCommand(launch, command, signal)));
  }

  /** A path beside the workspace at which no command can have left anything. */
  freshPath(): string {
    return join(this.#root, randomUUID());
  }

  async close(): Promise<void> {
    await this.#busy;
    if (!(await this.#remove())) throw new Error(`The folder ${this.#root} could not be removed.`);
  }
}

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
