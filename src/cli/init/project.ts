import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import { messageOf, textProperty } from "../../core/errors.js";
import { builtInNames } from "../../env/resolve.js";
import { UsageError } from "../usage-error.js";
import { asJsonFile, projectFiles, VENDORED } from "./files.js";

const OWN_ROOT = fileURLToPath(new URL("../../../../", import.meta.url));

const manifestSchema = z.looseObject({
  files: z.array(z.string()),
  dependencies: z.looseObject({ zod: z.string() }),
  devDependencies: z.looseObject({ typescript: z.string(), "@types/node": z.string() }),
});

/** Writes the folder `name` in the working directory: all of it, or nothing. */
export function createProject(name: string): void {
  checkName(name);
  const manifest = manifestSchema.parse(JSON.parse(readFileSync(join(OWN_ROOT, "package.json"), "utf8")));
  const files = projectFiles(name, { ...manifest.devDependencies, zod: manifest.dependencies.zod });
  const cannotWrite = (error: unknown): UsageError => new UsageError(`Cannot write ${name}: ${messageOf(error)}.`);
  try {
    mkdirSync(name);
  } catch (error) {
    if (textProperty(error, "code") !== "EEXIST") throw cannotWrite(error);
    throw new UsageError(`${name} already exists, and init never overwrites. Choose another name, or move it away.`);
  }
  try {
    for (const [file, text] of Object.entries(files)) writeFileSync(join(name, file), text);
    copySelf(join(name, VENDORED), manifest);
  } catch (error) {
    rmSync(name, { recursive: true, force: true });
    throw cannotWrite(error);
  }
}

function checkName(name: string): void {
  if (!/^[a-z0-9]([a-z0-9._-]{0,98}[a-z0-9])?$/.test(name)) {
    const rule = 'up to 100 lower-case letters and digits, with "-", "_" or "." between them, such as my-env';
    throw new UsageError(`${JSON.stringify(name)} cannot name a folder here and a package. Use ${rule}.`);
  }
  const owner = builtInNames().includes(name)
    ? "a built-in environment"
    : ["rollpool", "zod", "typescript", "node_modules"].includes(name) && "something that the package needs";
  if (owner) throw new UsageError(`"${name}" is the name of ${owner}. Choose another, such as my-${name}.`);
}

/**
 * A link to this copy would break when the project moves or npx clears its cache, and npm would run the copy's
 * `prepare` script, which an installed copy lacks. So the project gets the built files, with no scripts.
 */
function copySelf(target: string, manifest: z.infer<typeof manifestSchema>): void {
  mkdirSync(target, { recursive: true });
  const filter = (path: string): boolean => basename(path) !== "__pycache__";
  for (const entry of [...manifest.files, "LICENSE"]) {
    const source = join(OWN_ROOT, entry);
    if (existsSync(source)) cpSync(source, join(target, entry), { recursive: true, filter });
  }
  // `init` reads these versions again when it runs from the copy, and npm installs a linked folder's devDependencies.
  const { typescript, "@types/node": nodeTypes } = manifest.devDependencies;
  const devDependencies = { "@types/node": nodeTypes, typescript };
  writeFileSync(join(target, "package.json"), asJsonFile({ ...manifest, scripts: undefined, devDependencies }));
}
