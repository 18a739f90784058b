// Compares the built package's public surface with its snapshot, or with --write refreshes the snapshot.
// Either way, it first refuses a surface that has lost something that a release offered.
import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Extractor, ExtractorConfig } from "@microsoft/api-extractor";
import { createProgram } from "../dist/src/cli/program.js";
import { builtInNames } from "../dist/src/env/resolve.js";
import { lostSurface } from "./surface-losses.js";

const SNAPSHOT = "test/surface.txt";
const RELEASES = "test/release";

/** The exports of one entry point, and every unexported type that they reach. */
function typesOf(entry, scratch) {
  const config = ExtractorConfig.prepare({
    configObjectFullPath: undefined,
    packageJsonFullPath: resolve("package.json"),
    configObject: {
      projectFolder: resolve("."),
      mainEntryPointFilePath: resolve(entry),
      newlineKind: "lf",
      compiler: {
        overrideTsconfig: {
          compilerOptions: { module: "nodenext", target: "esnext", types: ["node"], skipLibCheck: true },
          files: [entry],
        },
      },
      apiReport: {
        enabled: true,
        includeForgottenExports: true,
        reportFileName: "types",
        reportFolder: scratch,
        reportTempFolder: scratch,
      },
    },
  });
  const { succeeded } = Extractor.invoke(config, {
    localBuild: true,
    messageCallback: (message) => {
      message.handled = message.logLevel !== "error";
    },
  });
  if (!succeeded) throw new Error(`Could not read the types of ${entry}.`);
  const report = readFileSync(join(scratch, "types.api.md"), "utf8");
  // The report's comments say what is documented, which is no part of the surface.
  const lines = report.slice(report.indexOf("```ts") + 5, report.lastIndexOf("```")).split("\n");
  return lines.filter((line) => !/^\s*(\/\/|$)/.test(line));
}

/** Help text is left out. A default that depends on the machine needs a description, which is shown in its place. */
function commandsOf(command, parents = []) {
  const names = [...parents, command.name()];
  const operands = command.registeredArguments.map((one) => {
    const name = one.name() + (one.variadic ? "..." : "");
    return one.required ? `<${name}>` : `[${name}]`;
  });
  const flags = command.options.map((option) => {
    const fallback = option.defaultValueDescription ?? JSON.stringify(option.defaultValue);
    const notes = [
      option.mandatory && "required",
      option.argChoices && `one of ${option.argChoices.join(", ")}`,
      fallback && `default ${fallback}`,
      option.envVar && `from ${option.envVar}`,
    ].filter(Boolean);
    return `  ${option.flags}${notes.length > 0 ? ` (${notes.join("; ")})` : ""}`;
  });
  return [
    [[...names, ...command.aliases().map((alias) => `|${alias}`)].join(" "), ...operands].join(" "),
    ...flags.sort(),
    ...command.commands.flatMap((child) => commandsOf(child, names)),
  ];
}

function describeSurface(scratch) {
  const { bin, exports, engines } = JSON.parse(readFileSync("package.json", "utf8"));
  const typed = Object.entries(exports).filter(([, { types }]) => types);
  const sections = [
    ["Entry points", [JSON.stringify({ engines, bin, exports }, null, 2)]],
    ["Built-in environments", builtInNames()],
    ["Commands", commandsOf(createProgram())],
    ...typed.map(([path, { types }]) => [`Types of rollpool${path.slice(1)}`, typesOf(types, scratch)]),
  ];
  return sections.map(([title, lines]) => `# ${title}\n\n${lines.join("\n")}\n`).join("\n");
}

function lossesSinceReleases(surface) {
  return readdirSync(RELEASES).flatMap((release) => {
    const frozen = join(RELEASES, release, "surface.txt");
    if (!existsSync(frozen)) return [];
    return lostSurface(readFileSync(frozen, "utf8"), surface).map((loss) => `Since ${release}, in ${loss}.`);
  });
}

const scratch = mkdtempSync(join(tmpdir(), "rollpool-surface-"));
try {
  const surface = describeSurface(scratch);
  const losses = lossesSinceReleases(surface);
  if (losses.length > 0) {
    console.error(losses.join("\n"));
    console.error("Programs that were written for a release must keep working. Put back what it offered.");
    process.exitCode = 1;
  } else if (process.argv.includes("--write")) {
    writeFileSync(SNAPSHOT, surface);
    console.log(`Wrote ${SNAPSHOT}.`);
  } else if (surface === readFileSync(SNAPSHOT, "utf8")) {
    console.log("The public surface matches its snapshot.");
  } else {
    const built = join(scratch, "surface.txt");
    writeFileSync(built, surface);
    spawnSync("git", ["--no-pager", "diff", "--no-index", SNAPSHOT, built], { stdio: "inherit" });
    console.error(`The public surface has changed. If you meant that, run \`npm run surface\` and commit ${SNAPSHOT}.`);
    process.exitCode = 1;
  }
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
