// Gives a task's container its image. Each is built or pulled once, however many rollouts, workers and processes ask.
import { mkdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import PQueue from "p-queue";
import { cacheFolder } from "../../../core/cache-home.js";
import { messageOf, RollpoolError } from "../../../core/errors.js";
import { withLock } from "../../../core/file-lock.js";
import { digest } from "../../../records/identity.js";
import { type Engine, runEngine } from "../../../sandbox/engine.js";
import { hashFolder } from "../../folder-hash.js";
import type { HarborSettings } from "../options.js";
import type { TaskFolder } from "../tasks/folder.js";
import type { TaskEnvironment } from "../tasks/task.js";
import { imagesIn, renameImages } from "./dockerfile.js";
import { qualify, standInFor } from "./names.js";
import { type Progress, runWithProgress } from "./progress.js";
import { SharedWork } from "./shared-work.js";

const REPOSITORY = "localhost/rollpool-task";
const BUILDS_AT_ONCE = 2;
/** A host lives for long, and a build may have failed only because a server was down. */
const RETRY_AFTER_MS = 10 * 60_000;

type ImageOptions = Pick<HarborSettings, "hostEnv" | "images" | "prebuilt">;

export interface ImageRequest extends Progress {
  timeoutMs: number;
  signal: AbortSignal;
}

export class Images {
  readonly #engine: Engine;
  readonly #options: ImageOptions;
  readonly #work = new SharedWork<string>();
  readonly #queue = new PQueue({ concurrency: BUILDS_AT_ONCE });
  readonly #loadedAt: number;

  constructor(engine: Engine, options: ImageOptions, loadedAt: number) {
    this.#engine = engine;
    this.#loadedAt = loadedAt;
    this.#options = options;
  }

  /**
   * Resolves to the image's id. A Dockerfile is preferred to a `docker_image`, because the row's hash covers it and
   * many such names are private.
   */
  async of(folder: TaskFolder, { config, buildFolder }: TaskEnvironment, request: ImageRequest): Promise<string> {
    const { images, prebuilt } = this.#options;
    const named = config.docker_image ?? "";
    const standIn = named === "" ? undefined : standInFor(named, images);
    const usesNamed = standIn !== undefined || (prebuilt && named !== "");
    if (usesNamed || buildFolder === undefined) return this.#pull(standIn ?? named, request);
    return this.#build(folder.pathOf(buildFolder), folder.readText(`${buildFolder}/Dockerfile`), request);
  }

  async #pull(name: string, request: ImageRequest): Promise<string> {
    if (!/^\w[\w./:@-]*$/.test(name)) throw failed(`${JSON.stringify(name)} is not the name of an image.`);
    return this.#once(name, request.signal, async (_folder, signal) => {
      // The engine would take the prefix of a local image for a registry on this machine.
      if (name.startsWith("localhost/")) throw failed(`${this.#engine.name} has no image ${name}.`);
      const doing = `Pulling ${name}`;
      await runWithProgress(this.#engine, ["pull", qualify(name)], doing, { ...request, signal });
    });
  }

  async #build(context: string, dockerfile: string, request: ImageRequest): Promise<string> {
    // A stand-in goes by its id, so that what was built on it is built again when its tag moves.
    const standIns = new Map<string, string>();
    for (const image of imagesIn(dockerfile)) {
      const standIn = standInFor(image, this.#options.images);
      if (standIn !== undefined) standIns.set(image, await this.#pull(standIn, request));
    }
    const tag = `${REPOSITORY}:${digest(JSON.stringify([hashFolder(context), dockerfile, [...standIns]]))}`;
    return this.#once(tag, request.signal, async (folder, signal) => {
      const names = new Map<string, string>();
      for (const image of imagesIn(dockerfile)) names.set(image, await this.#baseName(image));
      const file = join(folder, "Dockerfile");
      await writeFile(
        file,
        renameImages(dockerfile, (image) => names.get(image) ?? image),
      );
      // Podman's own format would drop a SHELL instruction.
      const format = this.#engine.name === "podman" ? ["--format", "docker", "--layers"] : [];
      const args = [
        "build",
        ...format,
        ...this.#proxyFlags(),
        "--force-rm",
        "--network",
        "host",
        "--tag",
        tag,
        "--file",
        file,
        context,
      ];
      await runWithProgress(this.#engine, args, `Building the image of ${request.task}`, { ...request, signal });
    });
  }

  /** Podman would give a build the caller's proxy variables, which can hold a password. Docker does not. */
  #proxyFlags(): string[] {
    const isNamed = this.#options.hostEnv.some((name) => /^https?_proxy$/i.test(name));
    return this.#engine.name === "podman" ? [`--http-proxy=${isNamed}`] : [];
  }

  async #baseName(image: string): Promise<string> {
    const standIn = standInFor(image, this.#options.images);
    if (standIn !== undefined) return standIn;
    return this.#engine.name === "podman" && !(await this.#idOf(image)) ? qualify(image) : image;
  }

  /** Has `make` make the image of this name, unless it is there or someone else has just failed to. */
  #once(
    name: string,
    wanted: AbortSignal,
    make: (folder: string, signal: AbortSignal) => Promise<void>,
  ): Promise<string> {
    return this.#work.join(name, wanted, async (signal) => {
      const folder = join(cacheFolder("images"), digest(`${this.#engine.name} ${name}`));
      const failure = join(folder, "failure.txt");
      await this.#repeatFailure(failure);
      const known = await this.#idOf(name);
      if (known) return known;
      await mkdir(folder, { recursive: true });
      const makeUnlessMade = async (): Promise<string> => {
        signal.throwIfAborted();
        const made = await this.#idOf(name);
        if (made) return made;
        await this.#repeatFailure(failure);
        await rm(failure, { force: true });
        try {
          await make(folder, signal);
        } catch (thrown) {
          if (RollpoolError.is(thrown) && thrown.code === "BUILD_FAILED") await writeFile(failure, messageOf(thrown));
          throw thrown;
        }
        const image = await this.#idOf(name);
        if (image) return image;
        throw new RollpoolError("SANDBOX_FAILED", `${this.#engine.name} made the image ${name}, but cannot show it.`);
      };
      return this.#queue.add(() => withLock(folder, makeUnlessMade));
    });
  }

  /** A failure from before this environment was loaded belongs to an earlier run, and is tried again. */
  async #repeatFailure(file: string): Promise<void> {
    const failedAt = (await stat(file).catch(() => undefined))?.mtimeMs ?? 0;
    if (failedAt < Math.max(this.#loadedAt, Date.now() - RETRY_AFTER_MS)) return;
    const message = await readFile(file, "utf8").catch(() => "");
    if (message !== "") throw failed(message);
  }

  async #idOf(name: string): Promise<string | undefined> {
    const { end, stdout } = await runEngine(this.#engine, ["image", "inspect", "--format", "{{.Id}}", "--", name]);
    return end === 0 ? stdout.trim() : undefined;
  }
}

function failed(message: string): RollpoolError {
  return new RollpoolError("BUILD_FAILED", message);
}
