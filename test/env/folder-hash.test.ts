import { chmodSync, mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { hashFolder } from "../../dist/src/env/folder-hash.js";
import { scratchDir } from "../support/scratch.js";

function makeFolder(): string {
  const folder = scratchDir();
  mkdirSync(join(folder, "tests"));
  writeFileSync(join(folder, "tests/test.sh"), "exit 1\n");
  writeFileSync(join(folder, ".hidden"), "é");
  symlinkSync("tests/test.sh", join(folder, "link"));
  return folder;
}

test("a folder's hash is the same in any place and any release", () => {
  expect(hashFolder(makeFolder())).toBe("0a80378ad49631317d07882cd6d5b3cd");
});

test.each<[string, (folder: string) => void]>([
  ["content", (folder) => writeFileSync(join(folder, "tests/test.sh"), "exit 0\n")],
  ["a hidden file", (folder) => rmSync(join(folder, ".hidden"))],
  ["a name", (folder) => renameSync(join(folder, "tests"), join(folder, "tests2"))],
  ["a new empty file", (folder) => writeFileSync(join(folder, "new"), "")],
  ["the executable bit", (folder) => chmodSync(join(folder, "tests/test.sh"), 0o755)],
  [
    "a link's target",
    (folder) => {
      rmSync(join(folder, "link"));
      symlinkSync("nowhere", join(folder, "link"));
    },
  ],
])("a change of %s changes the hash", (_, change) => {
  const folder = makeFolder();
  const before = hashFolder(folder);
  change(folder);
  expect(hashFolder(folder)).not.toBe(before);
});

test("what git does not keep does not count", () => {
  const folder = makeFolder();
  const before = hashFolder(folder);
  chmodSync(join(folder, ".hidden"), 0o400);
  mkdirSync(join(folder, "empty"));
  writeFileSync(join(folder, ".git"), "gitdir: elsewhere");
  expect(hashFolder(folder)).toBe(before);
});

test("a followed link counts as what it leads to, and a loop or a broken link is no error", () => {
  const folder = makeFolder();
  const shared = makeFolder();
  symlinkSync(shared, join(folder, "shared"));
  symlinkSync("..", join(folder, "tests/up"));
  symlinkSync("nowhere", join(folder, "broken"));
  const kept = hashFolder(folder);
  const followed = hashFolder(folder, { links: "follow" });
  writeFileSync(join(shared, "tests/test.sh"), "exit 0\n");
  expect(hashFolder(folder)).toBe(kept);
  expect(hashFolder(folder, { links: "follow" })).not.toBe(followed);
});
