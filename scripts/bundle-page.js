// Bundles page/ and its libraries into dist/page, so that users install neither.
// Its argument names a file, to which it writes the list of our own files that went into the bundle.
import { readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const BUNDLED = ["preact", "uplot"];

const notices = BUNDLED.map((name) => `${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`, "utf8")}`);
const { metafile } = await build({
  entryPoints: ["page/main.tsx"],
  outdir: "dist/page",
  bundle: true,
  minify: true,
  target: "es2022",
  // A browser reads every line ending as \n before it checks the script against its hash.
  banner: { js: `/*! This page includes:\n\n${notices.join("\n").replaceAll("\r", "")}*/` },
  metafile: true,
  logLevel: "warning",
});

for (const input of Object.keys(metafile.inputs)) {
  const name = /.*node_modules\/([^/]+)/.exec(input)?.[1];
  if (name && !BUNDLED.includes(name)) throw new Error(`The page now includes ${name}. Add it to BUNDLED, or drop it.`);
}

const ownInputs = Object.keys(metafile.inputs).filter((input) => !input.includes("node_modules/"));
writeFileSync(process.argv[2], JSON.stringify(ownInputs));
