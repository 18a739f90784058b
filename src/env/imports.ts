// Finds the local files that a script imports, from its text. No loader could report a dynamic import before it runs.
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { dirname, isAbsolute, join, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { textProperty } from "../core/errors.js";
import { isFile } from "../core/is-file.js";
import { tryParseJson } from "../core/json.js";

export const SCRIPT_FILE = /\.[cm]?[jt]sx?$/;

// These may look like imports, and load nothing. Only a comment that starts a line is sure not to be within a string.
const COMMENT = /^[ \t]*(?:\/\/.*|\/\*[\s\S]*?\*\/)/gm;
const TYPE_IMPORT = /^(?:import|export) type\s*(?:\{[^{}]*\}|\w+|\* as \w+)\s*from\s*["'].*?["']/gm;

const STATIC_IMPORT = /\b(?:from|import)\s*["']([^"'\n]{1,1000})["']/g;
/** Any call whose first argument is a literal, as it is or within `new URL`. The first group is what is called. */
const CALL = /\b(createRequire\([\w.]*\)|\w+)\s*\(\s*(?:\/\*.*?\*\/\s*)?(?:new URL\(\s*)?["'`]([^"'`\n]{1,1000})["'`]/g;
const NAMED_REQUIRE = /\b(\w+)\s*=\s*(?:\w+\.)?createRequire\(/g;

const RELATIVE = /^\.\.?(\/|$)/;
const PACKAGE_NAME = /^(@[^/]+\/)?[^/]+/;
/** The loader supplies these itself, and a run records rollpool's version. */
const SUPPLIED_PACKAGES = ["rollpool", "zod"];
const EXTENSIONS = [".ts", ".js", ".mjs", ".mts", ".json", ".cjs", ".cts", ".tsx", ".jsx"];

/** The files that `code` imports by a literal name, other than those of installed packages. */
export function localImports(file: string, code: string): string[] {
  return [...new Set(specifiersIn(code))].flatMap((specifier) => {
    try {
      return filesOf(file, specifier);
    } catch {
      // The text only looked like an import. If it is one, loading the environment says what is wrong with it.
      return [];
    }
  });
}

function specifiersIn(text: string): string[] {
  const code = text.replace(COMMENT, "").replace(TYPE_IMPORT, "");
  const loaders = ["import", "require", ...Array.from(code.matchAll(NAMED_REQUIRE), ([, name]) => name)];
  const imported = Array.from(code.matchAll(STATIC_IMPORT), ([, specifier = ""]) => specifier);
  const called = [...code.matchAll(CALL)].flatMap(([, callee = "", specifier = ""]) =>
    loaders.includes(callee) || callee.startsWith("createRequire(") ? specifier : [],
  );
  return [...imported, ...called];
}

function filesOf(importer: string, specifier: string): string[] {
  if (specifier.startsWith("file:")) return filesAt(fileURLToPath(specifier));
  if (!RELATIVE.test(specifier) && !isAbsolute(specifier)) return aliasedFiles(importer, specifier);
  const path = specifier.replace(/\?.*/, "");
  const target = resolve(dirname(importer), path);
  const beside = [...filesAt(target), ...mainOf(target)];
  // Node resolves the imports of a linked file from where it really is.
  return beside.length > 0 ? beside : filesAt(resolve(dirname(realpathSync(importer)), path));
}

/** Loaders differ in which ending they try first, so every file that the path could mean is counted. */
function filesAt(path: string): string[] {
  if (isFile(path)) return [path];
  const withEndings = EXTENSIONS.map((extension) => path + extension);
  const asTypeScript = [path.replace(/js(x?)$/, "ts$1"), path.replace(/\.js$/, ".tsx")];
  const indexes = EXTENSIONS.map((extension) => join(path, `index${extension}`));
  return [...new Set([...withEndings, ...asTypeScript, ...indexes])].filter(isFile);
}

/** The file that a folder's package.json names. */
function mainOf(folder: string): string[] {
  const path = join(folder, "package.json");
  const main = isFile(path) ? textProperty(tryParseJson(readFileSync(path, "utf8")), "main") : undefined;
  return main ? filesAt(resolve(folder, main)) : [];
}

/** A bare name is local if it is one of tsconfig's `paths`, one of a package's `imports`, or a workspace's package. */
function aliasedFiles(importer: string, specifier: string): string[] {
  const name = PACKAGE_NAME.exec(specifier)?.[0] ?? "";
  if (/\s/.test(specifier) || isBuiltin(specifier) || SUPPLIED_PACKAGES.includes(name)) return [];
  if (isInstalled(name, importer)) return [];
  // Most environments never get here, and so do not pay for loading the resolver.
  const { createJiti }: typeof import("jiti") = createRequire(import.meta.url)("jiti");
  const url = createJiti(importer, { tsconfigPaths: true, fsCache: false }).esmResolve(specifier, { try: true });
  const file = url?.startsWith("file:") ? fileURLToPath(url) : undefined;
  return file && isFile(file) && !isInNodeModules(file) ? [file] : [];
}

function isInstalled(name: string, importer: string): boolean {
  const folders = createRequire(importer).resolve.paths(name) ?? [];
  const found = folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
  return found !== undefined && isInNodeModules(found);
}

function isInNodeModules(path: string): boolean {
  return realpathSync(path).split(sep).includes("node_modules");
}
