import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { basename, join, relative, resolve, sep } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { RollpoolError, textProperty } from "../core/errors.js";
import { createJiti } from "../core/jiti.js";
import { tryParseJson } from "../core/json.js";
import { suggest } from "../core/validation.js";
import { resolveInterpreter } from "./python/interpreter.js";

/** Each folder in the catalog that has an index file is a built-in environment. */
const CATALOG = fileURLToPath(new URL("../catalog/", import.meta.url));
const PLAN_LOADER = fileURLToPath(new URL("../plan/environment.js", import.meta.url));

/** An id, resolved once by the caller so that every worker loads the same file. */
export interface ResolvedEnv {
  id: string;
  file: string;
  builtIn: boolean;
  /** The path of a plan or a manifest. `file` is then rollpool's own loader, which makes a group of its sources. */
  plan?: string;
  /** The name in a `py:` id. `file` is then the folder in which Python looks first. */
  pythonModule?: string;
  /** The interpreter that the caller chose, for this environment or for any that it loads. */
  python?: string;
}

const PYTHON_PREFIX = "py:";

export function isPython({ file, pythonModule }: ResolvedEnv): boolean {
  return pythonModule !== undefined || file.endsWith(".py");
}

/** The environment, to be loaded with the interpreter that a caller's options name, if they name one. */
export function withPython(env: ResolvedEnv, python: string | undefined): ResolvedEnv {
  return python === undefined ? env : { ...env, python: resolveInterpreter(python) };
}

export function builtInNames(): string[] {
  return readdirSync(CATALOG)
    .filter((name) => existsSync(join(CATALOG, name, "index.js")))
    .sort();
}

/** A built-in's file as a path from the catalog, such as "qa/index.js". It is undefined for any other file. */
export function pathInCatalog(file: string): string | undefined {
  return file.startsWith(CATALOG) ? relative(CATALOG, file).replaceAll(sep, "/") : undefined;
}

export function fileInCatalog(path: string): string {
  return join(CATALOG, path);
}

/** Resolves a built-in name, a Python module, a file URL, a path or an npm package, in that order, from the working directory. */
export async function resolveEnv(given: string | URL, from = process.cwd()): Promise<ResolvedEnv> {
  const id = String(given);
  const names = builtInNames();
  if (names.includes(id)) return { id, file: join(CATALOG, id, "index.js"), builtIn: true };
  if (id.startsWith(PYTHON_PREFIX)) return { id, file: resolve(from), builtIn: false, pythonModule: moduleIn(id) };
  const path = pathOf(id, from);
  const file = statOf(path)?.isFile() ? path : ((await findModule(id, path, from)) ?? findPythonFile(path));
  if (file && /\.(toml|json)$/i.test(file)) return { id, file: PLAN_LOADER, builtIn: true, plan: file };
  if (file !== undefined) return { id, file, builtIn: false };
  const why = statOf(path)
    ? `the folder ${path} has no index file, and no package.json that names one.`
    : `it is not built in, there is no file ${path}, and no such package is installed.${suggest(id, names)}`;
  throw new RollpoolError("ENV_NOT_FOUND", `There is no environment "${id}": ${why}`);
}

function moduleIn(id: string): string {
  const name = id.slice(PYTHON_PREFIX.length);
  if (/^[\p{L}\p{N}_-]+(\.[\p{L}\p{N}_]+)*$/u.test(name) && !name.endsWith(".py")) return name;
  throw new RollpoolError("ENV_NOT_FOUND", `"${id}" must name a module, as in py:my_env. A file needs no prefix.`);
}

/** verifiers keeps an environment in a folder, as a module or a package that has the folder's name. */
function findPythonFile(folder: string): string | undefined {
  const name = basename(folder).replaceAll("-", "_");
  const files = [`${name}.py`, join(name, "__init__.py"), "__init__.py"].map((file) => join(folder, file));
  return files.find((file) => statOf(file)?.isFile());
}

function pathOf(id: string, from: string): string {
  try {
    return /^file:/i.test(id) ? fileURLToPath(id) : resolve(from, id);
  } catch {
    return id;
  }
}

function statOf(path: string): ReturnType<typeof statSync> {
  try {
    return statSync(path);
  } catch {
    return undefined;
  }
}

/** Tries the folder's `exports` and `main`, then the path with an ending or an index file, and then a package. */
async function findModule(id: string, path: string, workingDir: string): Promise<string | undefined> {
  const resolveIn = (folder: string, specifier: string | null): string | undefined => {
    if (!specifier) return undefined;
    // jiti resolves from a file, so it is given one that need not exist.
    const importer = pathToFileURL(join(folder, "_")).href;
    const url = createJiti(importer).esmResolve(specifier, { try: true });
    const file = url?.startsWith("file:") ? fileURLToPath(url) : undefined;
    return file && statOf(file)?.isFile() ? file : undefined;
  };
  const packagePath = join(path, "package.json");
  const packageJson = statOf(packagePath) ? tryParseJson(readFileSync(packagePath, "utf8")) : undefined;
  // A package can import itself by name, which is how its `exports` are reached.
  const hasExports = Object.hasOwn(Object(packageJson), "exports");
  const exported = hasExports ? resolveIn(path, textProperty(packageJson, "name")) : undefined;
  const main = textProperty(packageJson, "main");
  return (
    exported ?? resolveIn(path, main && resolve(path, main)) ?? resolveIn(workingDir, path) ?? resolveIn(workingDir, id)
  );
}
