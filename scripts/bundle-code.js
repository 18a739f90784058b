// Makes dist from the compiler's output, whose folder is its argument.
//
// Node spends about a millisecond on each ES module, so the modules that a start needs are joined into a few files in
// dist/bundles. Every module keeps its path in dist, where a bundled one only exports from its bundle. So there is one
// copy of each, by whichever path it is imported.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, posix, relative, resolve, sep } from "node:path";
import { parseSync } from "oxc-parser";
import { rolldown } from "rolldown";

/**
 * What is loaded together, as the modules that it starts from. A module goes into the bundle named for all the starts
 * that import it, so no start loads what it does not use. One that only `import()` reaches stays a file of its own.
 */
const STARTS = {
  library: ["src/index.js", "src/backend/pool/pool.js", "src/backend/pool/start-process.js", "workers/runtime.js"],
  program: ["src/cli/program.js"],
  eval: ["src/cli/evaluate/evaluate.js"],
};

/** Libraries of many modules that every start loads. dist has a copy of each in one file, with its licence. */
const VENDORED = ["zod", "msgpackr", "p-queue", "commander"];
/** src/env/code-hash.ts knows this path. */
const vendorFile = (library) => `vendor/${library}.js`;

/** Stands for the path from a bundle to dist, which the bundler must not try to resolve. */
const TO_DIST = "__TO_DIST__";

const compiled = resolve(process.argv[2]);
const toPosix = (path) => path.replaceAll(sep, "/");
/** A file's name is its path from the compiler's folder, and also from dist. */
const nameOf = (file) => toPosix(relative(compiled, file));
const read = (name) => readFileSync(join(compiled, name), "utf8");

function pathFrom(name, target) {
  const path = posix.relative(posix.dirname(name), target) || ".";
  return path.startsWith(".") ? path : `./${path}`;
}

const parsedModules = new Map();

function parse(name) {
  if (!parsedModules.has(name)) parsedModules.set(name, parseSync(name, read(name)).module);
  return parsedModules.get(name);
}

function staticImportsOf(name) {
  const { staticImports, staticExports } = parse(name);
  return [...staticImports, ...staticExports.flatMap(({ entries }) => entries)]
    .map(({ moduleRequest }) => moduleRequest?.value)
    .filter((specifier) => specifier?.startsWith("."))
    .map((specifier) => posix.join(posix.dirname(name), specifier));
}

/** The bundle of each module that has one. A built-in has none, since its hash is that of the compiler's output. */
function assignBundles(names) {
  const bundles = new Map();
  for (const [start, roots] of Object.entries(STARTS)) {
    // A loop over a set also visits what is added during the loop.
    const reached = new Set(roots);
    for (const name of reached) {
      if (!names.includes(name) || name.startsWith("src/catalog/")) continue;
      bundles.set(name, bundles.has(name) ? `${bundles.get(name)}-${start}` : start);
      for (const imported of staticImportsOf(name)) reached.add(imported);
    }
  }
  return bundles;
}

/** A module's code, in which `import.meta.url` is still the module's own path in dist once it is in a bundle. */
function withOwnUrl(name) {
  const ownUrl = `new URL("${TO_DIST}/${name}", import.meta.url).href`;
  let code = read(name);
  for (const { start, end } of parse(name).importMetas.toReversed()) {
    if (!code.startsWith(".url", end)) throw new Error(`${name} uses a part of import.meta other than its url.`);
    code = code.slice(0, start) + ownUrl + code.slice(end + ".url".length);
  }
  return code;
}

/** The bundles, their source maps, and the file that stands at each bundled module's path. */
async function bundleModules(bundles) {
  if (bundles.size === 0) return [];
  const keepPaths = {
    name: "keep-paths",
    resolveId(specifier, importer) {
      if (importer === undefined) return null;
      if (VENDORED.includes(specifier)) return { id: `${TO_DIST}/${vendorFile(specifier)}`, external: true };
      if (!specifier.startsWith(".")) return { id: specifier, external: true };
      const file = resolve(dirname(importer), specifier);
      return bundles.has(nameOf(file)) ? file : { id: `${TO_DIST}/${nameOf(file)}`, external: true };
    },
    load(file) {
      const name = nameOf(file);
      return bundles.has(name) ? { code: withOwnUrl(name), map: read(`${name}.map`) } : null;
    },
  };
  const build = await rolldown({
    input: Object.fromEntries([...bundles.keys()].map((name) => [name.replace(/\.js$/, ""), join(compiled, name)])),
    platform: "node",
    plugins: [keepPaths],
    tsconfig: false,
    preserveEntrySignatures: "allow-extension",
    checks: { pluginTimings: false, ineffectiveDynamicImport: false },
    experimental: { attachDebugInfo: "none" },
  });
  const { output } = await build.generate({
    dir: "dist",
    chunkFileNames: "bundles/[name].js",
    codeSplitting: { includeDependenciesRecursively: false, groups: [{ name: (file) => bundles.get(nameOf(file)) }] },
    minifyInternalExports: false,
    minify: false,
    comments: false,
    sourcemap: true,
    sourcemapExcludeSources: true,
  });
  return output.map(({ fileName, code, source }) => [
    fileName,
    code?.replaceAll(TO_DIST, pathFrom(fileName, ".")) ?? source,
  ]);
}

/** zod's messages in sixty languages are almost half of it. They come from the installed zod, if someone asks. */
const lazyLocales = {
  name: "lazy-locales",
  load(file) {
    if (!toPosix(file).endsWith("/zod/v4/locales/index.js")) return null;
    const exports = parseSync(file, readFileSync(file, "utf8")).module.staticExports.flatMap(({ entries }) => entries);
    const lines = exports.map(({ exportName: { name } }) => `export const ${name} = () => locales().${name}();`);
    return [
      'import { createRequire } from "node:module";',
      'const locales = () => createRequire(import.meta.url)("zod/v4/locales");',
      ...lines,
    ].join("\n");
  },
};

async function bundleLibrary(library) {
  const build = await rolldown({
    input: library,
    platform: "node",
    plugins: [lazyLocales],
    tsconfig: false,
    // msgpackr looks for its native part when it loads, and does without if it is not installed.
    external: ["msgpackr-extract"],
  });
  const { output } = await build.generate({
    comments: false,
    // V8 reads ASCII faster. Names and lines stay, so that a stack is still readable.
    minify: { compress: false, mangle: false, codegen: { removeWhitespace: false, asciiOnly: true } },
  });
  const [{ code, moduleIds }] = output;
  const packages = new Set(moduleIds.flatMap((id) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(toPosix(id)) ?? []));
  return [vendorFile(library), `/*! This file includes:\n\n${[...packages].map(noticeOf).join("\n")}*/\n${code}`];
}

function noticeOf(folder) {
  const { name, version } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const licence = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
  if (!licence) throw new Error(`${name} has no licence file, so it cannot be bundled.`);
  return `${name} ${version}\n\n${readFileSync(join(folder, licence), "utf8")}`;
}

/** A file as the compiler wrote it, apart from the paths that lead out of dist. */
function copy(name) {
  if (name.endsWith(".map")) {
    const map = JSON.parse(read(name));
    const files = map.sources.map((source) => resolve(compiled, dirname(name), source));
    const sources = files.map((file) => toPosix(relative(resolve("dist", dirname(name)), file)));
    return [name, JSON.stringify({ ...map, sources })];
  }
  if (!name.endsWith(".js")) return [name, read(name)];
  let code = read(name);
  for (const { moduleRequest } of parse(name).staticImports.toReversed()) {
    const { value, start, end } = moduleRequest;
    if (!VENDORED.includes(value)) continue;
    code = `${code.slice(0, start)}"${pathFrom(name, vendorFile(value))}"${code.slice(end)}`;
  }
  return [name, code];
}

/** The Python files among the sources. They need no compiling, and keep their paths in dist. */
function pythonFiles() {
  const inFolder = (folder) => readdirSync(folder, { recursive: true }).map((name) => toPosix(join(folder, name)));
  const names = ["src", "workers"]
    .filter((folder) => existsSync(folder))
    .flatMap(inFolder)
    .filter((name) => name.endsWith(".py"));
  return names.map((name) => [name, readFileSync(name, "utf8")]);
}

/** Removes the files that are no longer built, and the folders that this leaves empty. */
function removeOthers(folder, outputs) {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    const name = toPosix(relative("dist", path));
    // bundle-page.js owns this folder.
    if (name === "page") continue;
    if (entry.isDirectory()) removeOthers(path, outputs);
    else if (!outputs.has(name)) rmSync(path);
  }
  if (readdirSync(folder).length === 0) rmdirSync(folder);
}

const names = readdirSync(compiled, { recursive: true, withFileTypes: true })
  .filter((entry) => entry.isFile())
  .map((entry) => nameOf(join(entry.parentPath, entry.name)))
  .sort();
const bundles = assignBundles(names);
const unbundled = names.filter((name) => !bundles.has(name.replace(/\.map$/, "")));
const [modules, ...libraries] = await Promise.all([bundleModules(bundles), ...VENDORED.map(bundleLibrary)]);
const outputs = new Map([...modules, ...libraries, ...unbundled.map(copy), ...pythonFiles()]);

for (const [name, text] of outputs) {
  const path = join("dist", name);
  if (existsSync(path) && readFileSync(path, "utf8") === text) continue;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}
removeOthers("dist", outputs);
