// Makes two git repositories of Harbor tasks in a folder, and a plan.toml that names each at its commit.
// Usage: node generate.mjs FOLDER [SANDBOX] [IMAGE]
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";

const [folder = ".", sandbox = "podman", image = "debian:12"] = process.argv.slice(2);

/** Five numbers that no other task has. */
const numbersOf = (at) => [3, 1, 4, 0, 2].map((place) => 100 * place + 7 * at + place * (at % 5));

function sumTask(at) {
  const numbers = numbersOf(at);
  return {
    instruction: `Write the sum of ${numbers.join(", ")} to /tmp/answer.txt.`,
    solution: `echo $((${numbers.join(" + ")})) > /tmp/answer.txt`,
    expected: String(numbers.reduce((sum, number) => sum + number)),
  };
}

function sortTask(at) {
  const numbers = numbersOf(at);
  return {
    instruction: `Write ${numbers.join(", ")} to /tmp/answer.txt, one on each line, with the smallest first.`,
    solution: `printf '%s\\n' ${numbers.join(" ")} | sort -n > /tmp/answer.txt`,
    expected: numbers.toSorted((a, b) => a - b).join("\n"),
  };
}

const TASK_TOML = `schema_version = "1.4"

[agent]
timeout_sec = 300

[environment]
docker_image = "debian:12"
network_mode = "no-network"
`;

const TEST = `#!/bin/bash
if [ "$(cat /tmp/answer.txt)" = "$(cat /tests/expected.txt)" ]; then echo 1; else echo 0; fi > /logs/verifier/reward.txt
`;

function writeTask(dir, { instruction, solution, expected }) {
  const files = {
    "instruction.md": `${instruction}\n`,
    "task.toml": TASK_TOML,
    "solution/solve.sh": `#!/bin/bash\n${solution}\n`,
    "tests/test.sh": TEST,
    "tests/expected.txt": `${expected}\n`,
  };
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), text);
  }
}

// With a fixed author and date and none of the user's settings, the same tasks always give the same commit.
const GIT_ENV = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" };
for (const role of ["AUTHOR", "COMMITTER"]) {
  GIT_ENV[`GIT_${role}_NAME`] = "Example";
  GIT_ENV[`GIT_${role}_EMAIL`] = "example@example.com";
  GIT_ENV[`GIT_${role}_DATE`] = "2025-01-01T00:00:00Z";
}

/** Returns the repository's address, as the `harbor` built-in takes it. */
function makeRepository(name, count, makeTask) {
  const cwd = resolve(folder, name);
  for (let at = 0; at < count; at++) writeTask(join(cwd, "tasks", `${name}-${at}`), makeTask(at));
  const git = (...args) => execFileSync("git", args, { cwd, env: GIT_ENV, encoding: "utf8" }).trim();
  git("-c", "init.defaultBranch=main", "init", "--quiet");
  git("add", "tasks");
  if (git("status", "--porcelain", "tasks") !== "") git("commit", "--quiet", "--message", `Add ${count} tasks`);
  return `${pathToFileURL(cwd)}@${git("rev-parse", "HEAD")}/tasks`;
}

const sums = makeRepository("sums", 63, sumTask);
const sorts = makeRepository("sorts", 40, sortTask);
const values = { sandbox, image, sums, sorts };
const template = readFileSync(new URL("harbor.toml", import.meta.url), "utf8");
const plan = template.replace(/"\{\{(\w+)\}\}"/g, (_, name) => JSON.stringify(values[name]));
writeFileSync(join(folder, "plan.toml"), plan);
