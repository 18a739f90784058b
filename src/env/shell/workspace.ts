import { randomUUID } from "node:crypto";
import { chmod, mkdir, statfs, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type Command, type Outcome, runCommand } from "../../sandbox/bubblewrap/command.js";
import { type Disks, openDisks } from "../../sandbox/bubblewrap/disks.js";
import { CALLER, type Folders, INSIDE, type Launch, type Launcher } from "../../sandbox/bubblewrap/launch.js";
import { nameFiles } from "../../sandbox/bubblewrap/program.js";
import { placeFiles } from "./files.js";
import { makeScratchFolder, type ScratchFolder } from "./scratch-folder.js";
import type { Files } from "./task.js";

/** The agent and the verifier each have a disk, so that the one cannot use up the other's room. */
const AGENT_DISK = "agent";
const VERIFIER_DISK = "verifier";
const NAME_FILES = Object.entries(nameFiles(CALLER.uid, CALLER.gid, INSIDE.temporary));

/** One rollout's folders. Their paths are as bubblewrap sees them, and `reach` gives the paths for this process. */
export class Workspace {
  readonly folders: Folders;
  readonly #root: ScratchFolder;
  readonly #disks: Disks;
  readonly #launcher: Launcher;
  readonly #hiddenFolders: readonly string[];
  #busy: Promise<unknown> = Promise.resolve();

  private constructor(root: ScratchFolder, disks: Disks, launcher: Launcher, hiddenFolders: readonly string[]) {
    this.folders = {
      workspace: join(root.path, AGENT_DISK, "workspace"),
      temporary: join(root.path, AGENT_DISK, "tmp"),
      names: Object.fromEntries(NAME_FILES.map(([name]) => [name, join(root.path, name)])),
    };
    this.#root = root;
    this.#disks = disks;
    this.#launcher = launcher;
    this.#hiddenFolders = hiddenFolders;
  }

  static async open(launcher: Launcher, files: Files, hiddenFolders: readonly string[]): Promise<Workspace> {
    const root = await makeScratchFolder();
    let disks: Disks | undefined;
    try {
      disks = await openDisks([join(root.path, AGENT_DISK), join(root.path, VERIFIER_DISK)], launcher);
      const workspace = new Workspace(root, disks, launcher, hiddenFolders);
      for (const [name, text] of NAME_FILES) await writeFile(join(root.path, name), text);
      await placeFiles(files, disks.reach(workspace.folders.workspace), "keep");
      return workspace;
    } catch (thrown) {
      disks?.release();
      await root.remove();
      throw thrown;
    }
  }

  /** Registers work that `close` must wait for. */
  track<T>(work: Promise<T>): Promise<T> {
    this.#busy = Promise.allSettled([this.#busy, work]);
    return work;
  }

  reach(path: string): string {
    return this.#disks.reach(path);
  }

  async prepare(folders = this.folders): Promise<Launch> {
    const sharedMemory = `${folders.temporary}-shm`;
    // A command may have locked its own folders or, unconfined, removed them.
    for (const folder of [folders.workspace, folders.temporary, sharedMemory]) {
      await mkdir(this.reach(folder), { recursive: true });
      await chmod(this.reach(folder), 0o700);
    }
    const launch = this.#launcher.launch({ ...folders, sharedMemory }, this.#hiddenFolders);
    return { ...launch, prefix: [...this.#disks.enter, ...launch.prefix] };
  }

  run(command: Command, signal: AbortSignal): Promise<Outcome> {
    return this.track(this.prepare().then((launch) => runCommand(launch, command, signal)));
  }

  /** Whether the agent has filled a disk that is its alone. */
  async isFull(): Promise<boolean> {
    if (!this.#disks.arePrivate) return false;
    const { bavail, ffree } = await statfs(this.reach(this.folders.workspace));
    return bavail === 0 || ffree === 0;
  }

  /** Returns a random path on the verifier's disk, so that no command can have left anything at it. */
  freshPath(): string {
    return join(this.#root.path, VERIFIER_DISK, randomUUID());
  }

  async close(): Promise<void> {
    await this.#busy;
    this.#disks.release();
    await this.#root.remove();
  }
}
