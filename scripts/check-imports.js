// Checks that imports point down the layout, and that no files import each other in a cycle.
// Usage: node scripts/check-imports.js [root]
import { readdirSync, readFileSync } from "node:fs";
import { join, posix, sep } from "node:path";
import { parseSync, Visitor } from "oxc-parser";

/** The folders of src, from the top down. A folder may import its own files and those of the rows below it. */
const LAYERS = [
  ["workers", "cli"],
  ["catalog"],
  ["index"],
  ["serve"],
  ["client", "plan"],
  ["analysis"],
  ["run"],
  ["backend"],
  ["rollout"],
  ["env"],
  ["store"],
  ["model", "cost", "dataset", "scoring", "sandbox"],
  ["records"],
  ["core"],
];

/** Built-ins use the public API alone, and a worker loads only what it needs to serve a back end. */
const MAY_ONLY_IMPORT = { catalog: ["index"], workers: ["backend", "rollout", "env", "records", "core"] };

/** A run knows the back-end contract, and nothing of what lies behind it. */
const MAY_NOT_IMPORT = { run: ["backend", "rollout", "env"] };

/** Files that name a higher folder by path, as `new URL(path, import.meta.url)`, for something else to load later. */
const MAY_NAME_BY_PATH = {
  // A built-in and a plan are environment modules, loaded as a user's file is.
  "src/env/resolve.ts": ["catalog", "plan"],
  // A user's lone file gets this copy of the package when it imports "rollpool".
  "src/env/user-module.ts": ["index"],
  // Workers and their Python processes start from these entry files.
  "src/backend/pool/start-process.ts": ["workers"],
  "src/backend/pool/start-thread.ts": ["workers"],
  "src/env/python/child.ts": ["workers"],
};

/** The folder of src, the file directly in src, or the folder beside src that a path belongs to. */
function partOf(path) {
  const [top, below = ""] = path.split("/");
  return top === "src" ? below.replace(/\.[jt]s$/, "") : top;
}

/** Undefined for a part that has no layer. */
function partsBelow(part) {
  const row = LAYERS.findIndex((parts) => parts.includes(part));
  if (row === -1) return undefined;
  const below = MAY_ONLY_IMPORT[part] ?? LAYERS.slice(row + 1).flat();
  return below.filter((lower) => !MAY_NOT_IMPORT[part]?.includes(lower));
}

/** Every file of ours that a file imports or names by path, as `{ path, line, byPath }`. */
function referencesOf(file, text) {
  const references = [];
  const add = (node, byPath) => {
    const specifier = node?.value ?? node?.quasis?.[0].value.cooked;
    const path = typeof specifier === "string" ? pathOf(file, specifier) : undefined;
    if (path) references.push({ path, byPath, line: text.slice(0, node.start).split("\n").length });
  };
  const addImport = ({ source }) => add(source, false);
  new Visitor({
    ImportDeclaration: addImport,
    ImportExpression: addImport,
    ExportAllDeclaration: addImport,
    ExportNamedDeclaration: addImport,
    TSImportType: addImport,
    NewExpression({ callee, arguments: [path, base] }) {
      if (callee.name === "URL" && base?.object?.type === "MetaProperty") add(path, true);
    },
  }).visit(parseSync(file, text).program);
  return references;
}

function pathOf(file, specifier) {
  if (specifier === "rollpool") return "src/index.ts";
  if (!specifier.startsWith(".")) return undefined;
  return posix.join(posix.dirname(file), specifier).replace(/\.js$/, ".ts");
}

function layerFaults(file, references) {
  const part = partOf(file);
  const allowed = partsBelow(part);
  if (!allowed) return [`${file}: "${part}" has no layer. Add it to LAYERS in scripts/check-imports.js.`];
  const faults = [];
  for (const { path, line, byPath } of references) {
    const target = partOf(path);
    if (target === part || allowed.includes(target)) continue;
    const isCode = LAYERS.flat().includes(target);
    if (byPath && (!isCode || MAY_NAME_BY_PATH[file]?.includes(target))) continue;
    const list = allowed.join(", ") || "nothing of ours";
    faults.push(`${file}:${line}: ${part} must not import ${target}. It may import: ${list}.`);
  }
  return faults;
}

/** Imports of types count too, since a reader has to follow them all the same. */
function cycleFaults(referencesByFile) {
  const faults = [];
  const finished = new Set();
  const visit = (file, trail) => {
    if (finished.has(file)) return;
    if (trail.includes(file)) {
      faults.push(`These files import each other: ${[...trail.slice(trail.indexOf(file)), file].join(" -> ")}`);
      return;
    }
    const imports = (referencesByFile.get(file) ?? []).filter(({ byPath }) => !byPath);
    for (const path of new Set(imports.map(({ path }) => path))) visit(path, [...trail, file]);
    finished.add(file);
  };
  for (const file of referencesByFile.keys()) visit(file, []);
  return faults;
}

const root = process.argv[2] ?? ".";
const files = ["src", "workers"]
  .flatMap((top) => readdirSync(join(root, top), { recursive: true }).map((name) => join(top, name)))
  .map((file) => file.replaceAll(sep, "/"))
  .filter((file) => /\.[cm]?tsx?$/.test(file))
  .sort();
const referencesByFile = new Map(
  files.map((file) => [file, referencesOf(file, readFileSync(join(root, file), "utf8"))]),
);
const faults = [
  ...files.flatMap((file) => layerFaults(file, referencesByFile.get(file))),
  ...cycleFaults(referencesByFile),
];
for (const fault of faults) console.error(fault);
if (faults.length > 0) process.exitCode = 1;
else console.log(`Imports point one way in ${files.length} files.`);
