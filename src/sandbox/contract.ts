/** What a sandbox may use. `null` lifts a limit. Which ones a driver enforces is in docs/sandboxes.md. */
export interface SandboxLimits {
  /** Default 2,048. A process that takes the sandbox past it is killed, or is refused the memory. */
  memoryMb?: number | null;
  /** Processes and threads at once. Default 512. */
  processes?: number | null;
  /** What commands may write, beyond the image. Default 2,048. */
  diskMb?: number | null;
  /** Cores' worth of time. By default there is no limit. */
  cpus?: number | null;
}

/** A file, folder or unix socket of the caller's, which commands can use but not change. Both paths are absolute. */
export interface SandboxMount {
  source: string;
  target: string;
}

/** A sandbox's settings are the defaults of its commands, and each command may have its own. */
export interface CommandDefaults {
  /** A name or a number, optionally with `:group`. By default it is the image's user. */
  user?: string;
  /** An absolute path. By default it is the image's. A sandbox's own is made if it is missing. */
  cwd?: string;
  /** Added to the image's variables. None of the caller's is passed on. */
  env?: Record<string, string>;
}

export interface SandboxSettings extends CommandDefaults {
  /** A container image. It needs only bash and coreutils. */
  image?: string;
  /** Runs the image's entry point in the background, with a command that only sleeps. Default false. */
  entrypoint?: boolean;
  limits?: SandboxLimits;
  /** Default false, which leaves a loopback of the sandbox's own. */
  network?: boolean;
  mounts?: readonly SandboxMount[];
  /** Abandons the start. It has no effect on a sandbox that has started. */
  signal?: AbortSignal;
}

export interface CommandOptions extends CommandDefaults {
  /** Standard input. By default it is empty. */
  input?: string | Uint8Array;
  /** Default 60,000. At the limit, the command and what it started are killed. What other commands started goes on. */
  timeoutMs?: number;
  /** How much of `stdout` is kept, half from each end, around a note of what was left out. Default 1 MiB. */
  maxOutputBytes?: number;
  /** The same for `stderr`. By default it is `maxOutputBytes`. */
  maxErrorBytes?: number;
  /** Kills the command as its time limit would, and rejects with the signal's reason. */
  signal?: AbortSignal;
}

export interface CommandResult {
  /** The exit status, which is 128 plus the number of a signal that ended it, or the limit at which it was killed. */
  end: number | "time" | "output";
  /** Start a command with `exec 2>&1` to have both streams here, in the order written. */
  stdout: string;
  stderr: string;
}

export interface FileOptions {
  /** Whose permissions apply, and who owns a new file. By default it is the sandbox's user. */
  user?: string;
  signal?: AbortSignal;
}

/**
 * A place to run commands. Files and background processes last until `stop`. Calls may overlap.
 *
 * A command that fails, is killed or meets a limit resolves. A rejection has a code that says whose fault it is:
 * - `SANDBOX_DESTROYED`: its own commands left it unusable, as by removing bash or overfilling its disk. Score it.
 * - `SANDBOX_FILE_FAILED`: a file could not be read or written, as for its permissions or size. The sandbox goes on.
 * - `SANDBOX_FAILED`: the machine, the engine or the image is at fault. It is an error, and never a score.
 */
export interface Sandbox {
  /** Runs a script in a new bash. It resolves when that bash ends, whatever it has left in the background. */
  run(command: string, options?: CommandOptions): Promise<CommandResult>;
  /** Resolves to undefined if there is no such file. One that is larger than `maxBytes` (default 64 MiB) is refused. */
  readFile(path: string, options?: FileOptions & { maxBytes?: number }): Promise<Uint8Array | undefined>;
  /** Makes the file's folders too. A relative path starts at the sandbox's working directory. */
  writeFile(path: string, data: string | Uint8Array, options?: FileOptions & { mode?: number }): Promise<void>;
  /** Ends every process, and removes every file. It may be called again. Other calls then reject with `CLOSED`. */
  stop(): Promise<void>;
}

export type SandboxFactory = (settings: SandboxSettings) => Promise<Sandbox>;

export type SandboxDriver = "bubblewrap" | "podman" | "docker";

export interface SandboxOptions extends SandboxSettings {
  /** By default it is bubblewrap or, with an image, the container engine that is installed. */
  driver?: SandboxDriver | SandboxFactory;
}
