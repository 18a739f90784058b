import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { hashEntryFile, hashWithImports } from "../../dist/src/env/code-hash.js";
import { resolveEnv } from "../../dist/src/env/resolve.js";
import { digest } from "../../dist/src/records/identity.js";
import { scratchDir } from "../support/scratch.js";

test("a built-in's hash leaves out what the build adds, in a run and in a manifest", async () => {
  const env = await resolveEnv("qa");
  const [built = ""] = readFileSync(env.file, "utf8").split("//# sourceMappingURL=");
  const code = built.replace('"../../../vendor/zod.js"', '"zod"');
  expect(hashEntryFile(env)).toBe(digest(code));
  expect(hashWithImports([env.file]).get(env.file)).toBe(digest(code));
});

test("a user's file is hashed whole, with any such line", async () => {
  const path = join(scratchDir(), "env.js");
  const code = "export default {};\n//# sourceMappingURL=env.js.map";
  writeFileSync(path, code);
  expect(hashEntryFile(await resolveEnv(path))).toBe(digest(code));
});
