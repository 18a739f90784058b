// The build joins modules into bundles, and has its own copy of zod. Neither may show.
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as rollpool from "rollpool";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { RollpoolError } from "../../dist/src/core/errors.js";
import { hashEntryFile } from "../../dist/src/env/code-hash.js";
import { builtInNames, resolveEnv } from "../../dist/src/env/resolve.js";
import { importUserModule } from "../../dist/src/env/user-module.js";
import { digest } from "../../dist/src/records/identity.js";
import { z as bundledZod } from "../../dist/vendor/zod.js";
import { checkout, writeFiles } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";

const MANIFEST_OF_ZOD_3 = '{ "name": "zod", "version": "3.25.0", "type": "module", "exports": "./index.js" }';

function projectOf(files: Record<string, string>): string {
  const dir = scratchDir();
  writeFiles(dir, files);
  return dir;
}

test("a class is the same from the package, from its own file and from a lone TypeScript file", async () => {
  const dir = projectOf({ "env.ts": 'export { RollpoolError } from "rollpool";' });
  expect(rollpool.RollpoolError).toBe(RollpoolError);
  expect((await importUserModule(join(dir, "env.ts"))).RollpoolError).toBe(RollpoolError);
});

test("exported classes and functions keep their names", () => {
  const functions = Object.entries(rollpool).filter(([, value]) => typeof value === "function");
  expect(functions.map(([, value]) => value.name)).toEqual(functions.map(([name]) => name));
});

test.each(builtInNames())("the hash of %s is that of the compiler's output", async (name) => {
  const compiled = join(checkout, "node_modules/.cache/rollpool/compiled/src/catalog", name, "index.js");
  const code = readFileSync(compiled, "utf8").replace("//# sourceMappingURL=index.js.map", "");
  expect(hashEntryFile(await resolveEnv(name))).toBe(digest(code));
});

test("each bundled library carries its licence", () => {
  const files = readdirSync(join(checkout, "dist/vendor"));
  expect(files).toContain("zod.js");
  for (const file of files) {
    expect(readFileSync(join(checkout, "dist/vendor", file), "utf8"), file).toMatch(/^\/\*![^*]*Copyright/);
  }
});

test("the bundled zod has all that the installed one has, its languages too", () => {
  expect(Object.keys(bundledZod).sort()).toEqual(Object.keys(z).sort());
  expect(Object.keys(bundledZod.locales).sort()).toEqual(Object.keys(z.locales).sort());
  const inFrench = (zod: typeof z) => zod.string().safeParse(1, { error: zod.locales.fr().localeError }).error?.message;
  expect(inFrench(bundledZod)).toBe(inFrench(z));
});

test("a project with the same version of zod does not load it again", async () => {
  const dir = projectOf({ "env.ts": 'export { ZodObject } from "zod";' });
  cpSync(join(checkout, "node_modules/zod/package.json"), join(dir, "node_modules/zod/package.json"));
  writeFiles(dir, { "node_modules/zod/index.js": "throw Error();", "node_modules/zod/index.cjs": "throw Error();" });
  expect((await importUserModule(join(dir, "env.ts"))).ZodObject).toBe(bundledZod.ZodObject);
});

test.each([
  ["the environment", "", 'export { mark } from "zod";'],
  ["a file that it imports", "other/", 'import "zod"; export { mark } from "./other/helper.ts";'],
])("another version of zod is used where %s has one", async (_, folder, code) => {
  const dir = projectOf({
    "env.ts": code,
    "node_modules/zod/package.json": readFileSync(join(checkout, "node_modules/zod/package.json"), "utf8"),
    "node_modules/zod/index.cjs": "",
    "other/helper.ts": 'export { mark } from "zod";',
    [`${folder}node_modules/zod/package.json`]: MANIFEST_OF_ZOD_3,
    [`${folder}node_modules/zod/index.js`]: 'export const mark = "their own";',
  });
  expect((await importUserModule(join(dir, "env.ts"))).mark).toBe("their own");
});

test("a schema of the installed zod keeps its descriptions, and is explained like any other", async () => {
  const dir = projectOf({
    "env.mjs": `import { z } from ${JSON.stringify(import.meta.resolve("zod"))};
      export const argsSchema = z.strictObject({ word: z.string() });
      export default () => {};`,
  });
  await expect(rollpool.loadEnvironment(join(dir, "env.mjs"), { wrd: "a" })).rejects.toThrow('Did you mean "word"');
  const schema = z.object({ word: z.string().describe("what to look up") });
  expect(bundledZod.toJSONSchema(schema)).toEqual(z.toJSONSchema(schema));
});

test("an error that zod throws keeps the environment's frames", async () => {
  const dir = projectOf({
    "env.ts": `import { SingleTurnEnv } from "rollpool";
      import { z } from "zod";
      export default new SingleTurnEnv({ baseline: () => "a", rubric: { fails: () => z.number().parse("a") } });`,
  });
  const env = await rollpool.loadEnvironment(join(dir, "env.ts"));
  onTestFinished(() => env.close());
  const { error } = await env.runRollout({ question: "q" }, { model: "baseline" });
  expect(error?.stack).toContain(join(dir, "env.ts"));
  expect(error?.stack).not.toContain("bundles");
});
