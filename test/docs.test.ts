// Runs the examples in the README and docs. CONTRIBUTING.md explains the marks on a fenced block.
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { build } from "esbuild";
import Slugger from "github-slugger";
import { marked, type Token } from "marked";
import { describe, expect, test } from "vitest";
import { toManualMarkdown, toMarkdown } from "../bench/report/markdown.js";
import { needsBubblewrap } from "./shell/support.js";
import { startModel } from "./support/model-server.js";
import { checkout, succeed, writeFiles } from "./support/program.js";
import { scratchDir } from "./support/scratch.js";
import { needsVerifiers } from "./support/verifiers.js";

const EXAMPLE_URL = "http://127.0.0.1:8080/v1";

const docs = existsSync(join(checkout, "docs")) ? readdirSync(join(checkout, "docs")) : [];
const pages = ["README.md", "CONTRIBUTING.md", ...docs.map((name) => `docs/${name}`)].filter((name) =>
  name.endsWith(".md"),
);

function tokensOf(page: string) {
  const tokens: Token[] = [];
  marked.walkTokens(marked.lexer(readFileSync(resolve(checkout, page), "utf8")), (token) => void tokens.push(token));
  return tokens;
}

function blocksOf(page: string) {
  return tokensOf(page)
    .flatMap((token) => (token.type === "code" ? [token] : []))
    .map((token, index) => {
      const [language = "", ...marks]: string[] = (token.lang ?? "").split(/\s+/);
      const file = marks.find((mark) => mark.startsWith("file="))?.slice("file=".length);
      const isTs = language === "ts" || language === "typescript";
      return { name: `block-${index + 1}`, text: `${token.text}\n`, language, marks, file, isTs };
    });
}

function anchorsOf(page: string) {
  const slugger = new Slugger();
  return tokensOf(page).flatMap((token) => (token.type === "heading" ? [slugger.slug(token.text)] : []));
}

/** A project that has this build installed. Its `npx` runs only what is installed, so never reaches a registry. */
function project() {
  const dir = scratchDir();
  const programs = {
    "node_modules/.bin/rollpool": '#!/bin/sh\nexec node "$(dirname "$0")/../rollpool/dist/src/cli/main.js" "$@"\n',
    "node_modules/.bin/vitest": '#!/bin/sh\nexec node "$(dirname "$0")/../vitest/vitest.mjs" "$@"\n',
    "node_modules/.bin/npx": '#!/bin/sh\nname=$1\nshift\nexec "$(dirname "$0")/$name" "$@"\n',
  };
  writeFiles(dir, { ...programs, "package.json": '{ "type": "module" }' });
  for (const name of Object.keys(programs)) chmodSync(join(dir, name), 0o755);
  mkdirSync(join(dir, "node_modules/@types"));
  symlinkSync(checkout, join(dir, "node_modules/rollpool"));
  for (const name of ["zod", "openai", "@ai-sdk", "@types/node", "vitest"]) {
    symlinkSync(join(checkout, "node_modules", name), join(dir, "node_modules", name));
  }
  return dir;
}

describe.each(pages)("%s", (page) => {
  const blocks = blocksOf(page);

  test("marks each TypeScript block as a file, an example to run or a signature", () => {
    const unmarked = blocks.filter(
      ({ isTs, file, marks }) => isTs && !file && !marks.includes("run") && !marks.includes("signature"),
    );
    expect(unmarked.map(({ text }) => text)).toEqual([]);
  });

  test("links only to files and headings that exist", () => {
    const links: string[] = tokensOf(page).flatMap((token) => ("href" in token ? [token.href] : []));
    const broken = links.filter((link) => {
      if (/^[a-z]+:/.test(link)) return false;
      const [path, anchor] = decodeURI(link).split("#");
      const target = path ? resolve(checkout, dirname(page), path) : resolve(checkout, page);
      return !existsSync(target) || (anchor && target.endsWith(".md") && !anchorsOf(target).includes(anchor));
    });
    expect(broken).toEqual([]);
  });

  if (!blocks.some(({ marks }) => marks.includes("run"))) return;

  test("has examples that run, in order", { timeout: 600_000 }, async (context) => {
    const { baseUrl } = await startModel();
    const dir = project();
    const env = {
      PATH: join(dir, "node_modules/.bin") + delimiter + process.env.PATH,
      OPENAI_BASE_URL: baseUrl,
      npm_config_offline: "true",
    };
    const examples = blocks.map((block) => ({ ...block, text: block.text.replaceAll(EXAMPLE_URL, baseUrl) }));
    // A page may show a file after the example that uses it. A later block of the same name replaces it in turn.
    for (const { file, text } of examples.toReversed()) if (file) writeFiles(dir, { [file]: text });
    for (const { name, text, language, marks, file, isTs } of examples) {
      if (file) writeFiles(dir, { [file]: text });
      if (!marks.includes("run")) continue;
      if (marks.includes("sandbox")) needsBubblewrap(context);
      if (marks.includes("verifiers")) Object.assign(env, { VIRTUAL_ENV: needsVerifiers(context) });
      if (isTs) {
        const outfile = join(dir, `${name}.mjs`);
        const stdin = { contents: text, loader: "ts", resolveDir: dir } as const;
        await build({
          stdin,
          outfile,
          bundle: true,
          packages: "external",
          platform: "node",
          format: "esm",
          target: "node20",
        });
        await succeed(dir, [process.execPath, outfile], env);
      } else {
        expect(["sh", "bash"], `the language of ${name}, which is marked to run`).toContain(language);
        await succeed(dir, ["bash", "-e", "-o", "pipefail", "-c", text], env);
      }
    }
  });
});

test("the README's table of pages lists every page", () => {
  const [, table] = readFileSync(join(checkout, "README.md"), "utf8").split("\n## Docs\n");
  expect(pages.filter((page) => page !== "README.md" && !table?.includes(`(${page})`))).toEqual([]);
});

test("the benchmark prints its targets, and publishes only what it measured", () => {
  const targets = [{ measure: "Four nodes over one", value: 3, unit: "×", bound: { atLeast: 3.5 } }];
  const results = { machine: "2 cores", data: "sums", contestants: {}, tables: [], targets };
  expect(toMarkdown(results)).toContain("| Four nodes over one | 3× | at least 3.5× | **no** |\n");
  expect(toManualMarkdown(results)).toContain("| Measure | Measured |\n| --- | --- |\n| Four nodes over one | 3× |\n");
});

test("every TypeScript example type-checks", { timeout: 600_000 }, async () => {
  const dir = project();
  for (const page of pages) {
    for (const { name, text, marks, file, isTs } of blocksOf(page)) {
      const replaced = file && existsSync(join(dir, page, file));
      if (file) writeFiles(join(dir, page), { [replaced && isTs ? `${file}.${name}.ts` : file]: text });
      else if (isTs && marks.includes("run")) writeFiles(join(dir, page), { [`${name}.ts`]: text });
    }
  }
  const compilerOptions = {
    target: "esnext",
    module: "nodenext",
    types: ["node"],
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    allowImportingTsExtensions: true,
  };
  writeFiles(dir, { "tsconfig.json": JSON.stringify({ compilerOptions }) });
  const { stdout } = await succeed(dir, [process.execPath, join(checkout, "node_modules/typescript/bin/tsc")]);
  expect(stdout).toBe("");
});
