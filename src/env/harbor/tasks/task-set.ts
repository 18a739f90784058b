import { existsSync } from "node:fs";
import { messageOf, RollpoolError, textProperty } from "../../../core/errors.js";
import { suggest } from "../../../core/validation.js";
import type { RolloutInput } from "../../../records/input.js";
import { hashFolder } from "../../folder-hash.js";
import { TaskFolder } from "./folder.js";
import { locateTasks, type TaskPaths } from "./locate.js";
import { type HarborTask, readTask } from "./task.js";

export interface TaskSetOptions {
  tasks: string;
  dataset?: string;
  ignoreKeys: readonly string[];
}

/** A task that cannot run is still a row, so that it gets its own error and the others go on. */
const NO_INSTRUCTION = "This task cannot be run.";

/** The tasks that one `tasks` argument names. */
export class TaskSet {
  readonly #paths: TaskPaths;
  readonly #ignoredKeys: readonly string[];

  private constructor(paths: TaskPaths, ignoredKeys: readonly string[]) {
    this.#paths = paths;
    this.#ignoredKeys = ignoredKeys;
  }

  static async open({ tasks, dataset, ignoreKeys }: TaskSetOptions): Promise<TaskSet> {
    return new TaskSet(await locateTasks(tasks, dataset), ignoreKeys);
  }

  /** A row reads its folder only when its content is first asked for, so a few rows of a huge set cost little. */
  rows(): RolloutInput[] {
    return Array.from(this.#paths, ([name, path]) => {
      let prompt: string | undefined;
      let hash: string | null | undefined;
      const readPrompt = (): string => this.#firstInstruction(path);
      return {
        example_id: name,
        task: name,
        get prompt() {
          prompt ??= readPrompt();
          return prompt;
        },
        get info() {
          hash ??= tryHash(path);
          return { name, hash };
        },
      };
    });
  }

  /** Reads the task of a row, and refuses one whose folder is no longer what the row's hash says. */
  read({ name, hash }: Record<string, unknown>): HarborTask {
    const path = typeof name === "string" ? this.#paths.get(name) : undefined;
    if (typeof name !== "string" || path === undefined) {
      const advice = typeof name === "string" ? suggest(name, [...this.#paths.keys()]) : "";
      throw new RollpoolError("INVALID_INPUT", `A row's info.name must be the name of one of the tasks.${advice}`);
    }
    const task = this.#read(path);
    if (hash === undefined || hash === tryHash(path)) return task;
    throw new RollpoolError("INVALID_TASK", "Its folder has changed since its row was made.");
  }

  #read(path: string): HarborTask {
    if (!existsSync(path)) throw new RollpoolError("INVALID_TASK", "Its folder is missing.");
    try {
      return readTask(new TaskFolder(path), this.#ignoredKeys);
    } catch (thrown) {
      if (RollpoolError.is(thrown)) throw thrown;
      throw new RollpoolError("INVALID_TASK", `It could not be read: ${messageOf(thrown)}`, { cause: thrown });
    }
  }

  #firstInstruction(path: string): string {
    try {
      return this.#read(path).steps[0]?.instruction ?? NO_INSTRUCTION;
    } catch {
      return NO_INSTRUCTION;
    }
  }
}

/** Null for a folder that is missing or closed to us. Any other failure is the machine's, and no fact about the task. */
function tryHash(path: string): string | null {
  try {
    return hashFolder(path);
  } catch (thrown) {
    if (["ENOENT", "ENOTDIR", "EACCES"].includes(textProperty(thrown, "code") ?? "")) return null;
    throw thrown;
  }
}
