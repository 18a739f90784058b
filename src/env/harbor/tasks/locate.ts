// Finds the tasks that `tasks` names: in a folder, in a registry.json, or in a repository.
import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, posix, resolve, sep } from "node:path";
import { z } from "zod";
import { RollpoolError } from "../../../core/errors.js";
import { tryParseJson } from "../../../core/json.js";
import { redactUrls } from "../../../core/redact.js";
import { suggest, validate } from "../../../core/validation.js";
import { isGitUrl } from "../options.js";
import { checkOut, pathInRepository, readGitAddress } from "./git.js";

/** Each task's folder on this machine, by its name, in the order of the rows. */
export type TaskPaths = Map<string, string>;

const registryTaskSchema = z.object({
  name: z.string().min(1),
  git_url: z.string().nullish(),
  git_commit_id: z.string().nullish(),
  path: z.string(),
});
type RegistryTask = z.output<typeof registryTaskSchema>;
const registrySchema = z.array(
  z.object({ name: z.string(), version: z.string(), tasks: z.array(registryTaskSchema) }),
  "must be a list of datasets, each with a name, a version and tasks",
);

/** A folder with any of these is meant as a task, so if it is broken it gets an error and is not passed over. */
const SIGNS_OF_A_TASK = ["task.toml", "instruction.md", "environment/Dockerfile", "tests/test.sh"];

/** `dataset` picks one of a registry's datasets, as `name` or `name@version`. */
export async function locateTasks(tasks: string, dataset: string | undefined): Promise<TaskPaths> {
  if (!isGitUrl(tasks)) {
    if (isFolder(tasks)) return inFolder(tasks, basename(tasks), tasks, dataset);
    if (!existsSync(tasks)) throw failed(`There is no folder or registry at ${tasks}.`);
    return inRegistry(pickDataset(tasks, tasks, dataset), async (paths) => besideRegistry(tasks, paths));
  }
  const { url, revision, path: given } = readGitAddress(tasks);
  const path = pathInRepository(given);
  const isRegistry = path.endsWith(".json");
  // A checkout has the files beside each folder that is asked for, so this one brings the registry and little else.
  const tree = await checkOut(url, revision, [path]);
  const found = inTree(tree, path);
  if (!existsSync(found)) throw failed(`${url} has nothing at "${path}" in ${revision}.`);
  if (!isRegistry) return inFolder(found, posix.basename(path) || posix.basename(url, ".git"), tasks, dataset);
  return inRegistry(pickDataset(found, tasks, dataset), (paths) => inRepository(url, revision, paths));
}

function inFolder(folder: string, ownName: string, shown: string, dataset: string | undefined): TaskPaths {
  if (dataset !== undefined) throw failed(`"dataset" picks from a registry.json, but ${shown} is a folder.`);
  if (existsSync(join(folder, "task.toml"))) return new Map([[ownName, folder]]);
  const isTask = (name: string): boolean => SIGNS_OF_A_TASK.some((sign) => existsSync(join(folder, name, sign)));
  const names = readdirSync(folder).filter((name) => !name.startsWith(".") && isTask(name));
  if (names.length === 0) throw failed(`There is no task.toml in ${shown}, or in any folder directly inside it.`);
  // The caller's own links may lead anywhere, but a repository's must stay inside it.
  const pathOf = (name: string): string => (isGitUrl(shown) ? inTree(folder, name) : join(folder, name));
  return new Map(names.sort().map((name) => [name, pathOf(name)]));
}

function pickDataset(file: string, shown: string, wanted: string | undefined): RegistryTask[] {
  const json = tryParseJson(readFileSync(file, "utf8"));
  if (json === undefined) throw failed(`${shown} is not JSON. Name a folder of tasks, or a registry.json.`);
  const datasets = validate(registrySchema, json, "DATASET_FAILED", `The registry ${redactUrls(shown)}`);
  const labelOf = ({ name, version }: { name: string; version: string }): string => `${name}@${version}`;
  const matching = datasets.filter((one) => wanted === undefined || wanted === one.name || wanted === labelOf(one));
  if (matching.length === 1 && matching[0]) return matching[0].tasks;
  if (matching.length === 0) {
    const names = datasets.flatMap((one) => [one.name, labelOf(one)]);
    throw failed(`${shown} has no dataset${wanted === undefined ? "." : ` "${wanted}".${suggest(wanted, names)}`}`);
  }
  const examples = matching.slice(0, 10).map(labelOf).join(", ");
  throw failed(
    `${shown} has ${matching.length} datasets that could be meant. Set "dataset" to one, such as ${examples}.`,
  );
}

/** `findOwn` gives the folders of the tasks that name no repository. */
async function inRegistry(
  tasks: readonly RegistryTask[],
  findOwn: (paths: string[]) => Promise<string[]>,
): Promise<TaskPaths> {
  const found: TaskPaths = new Map();
  const byCommit = new Map<string, RegistryTask[]>();
  for (const task of tasks) {
    if (found.has(task.name)) throw failed(`The registry lists the task "${task.name}" twice in one dataset.`);
    found.set(task.name, "");
    const key = JSON.stringify([task.git_url ?? null, task.git_commit_id ?? null]);
    const siblings = byCommit.get(key) ?? [];
    siblings.push(task);
    byCommit.set(key, siblings);
  }
  for (const siblings of byCommit.values()) {
    const url = siblings[0]?.git_url;
    const paths = siblings.map(({ path }) => path);
    const folders = await (url ? inRepository(url, siblings[0]?.git_commit_id ?? "HEAD", paths) : findOwn(paths));
    for (const [index, { name }] of siblings.entries()) found.set(name, folders[index] ?? "");
  }
  return found;
}

function besideRegistry(file: string, paths: readonly string[]): string[] {
  return paths.map((path) => resolve(dirname(file), path));
}

async function inRepository(url: string, revision: string, given: readonly string[]): Promise<string[]> {
  const paths = given.map(pathInRepository);
  const tree = await checkOut(url, revision, paths);
  return paths.map((path) => inTree(tree, path));
}

function inTree(tree: string, name: string): string {
  const path = join(tree, name);
  if (!existsSync(path) || `${realpathSync(path)}${sep}`.startsWith(`${realpathSync(tree)}${sep}`)) return path;
  throw failed(`"${name}" in the repository is a link that leads out of the folder that was asked for.`);
}

function isFolder(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;
}

function failed(message: string): RollpoolError {
  return new RollpoolError("DATASET_FAILED", redactUrls(message));
}
