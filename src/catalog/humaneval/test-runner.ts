import { readFile } from "node:fs/promises";
import { RollpoolError, SandboxPool } from "../../index.js";
import type { Solution } from "./code.js";

export interface Problem {
  /** The code that the model was shown: imports, helpers, and the function up to its docstring. */
  stub: string;
  /** Defines `check(candidate)`. */
  test: string;
  entry_point: string;
}

interface Verdict {
  score: boolean;
  reason: string;
}

/** The exit statuses of run_tests.py. Neither is one that a program ends with by accident. */
const PASSED = 40;
const FAILED = 41;
/** A higher status means that a signal ended the process. */
const LAST_OWN_STATUS = 128;
const NOT_FOUND = 127;
const MAX_OUTPUT_BYTES = 2000;
const PROBE_TIMEOUT_MS = 60_000;

/** Runs replies against their tests, each in a new sandbox. */
export class TestRunner {
  readonly #sandboxes: SandboxPool;
  readonly #python: string;
  readonly #timeoutMs: number;
  #script: Promise<string> | undefined;
  #probe: Promise<void> | undefined;

  constructor({ image, python, timeoutMs }: { image?: string; python: string; timeoutMs: number }) {
    this.#sandboxes = new SandboxPool({ image });
    this.#python = python;
    this.#timeoutMs = timeoutMs;
  }

  /** Rejects unless a right solution passes here. Only a success is remembered. */
  assertWorks(): Promise<void> {
    const problem = { stub: "def one():\n", test: "def check(candidate): assert candidate() == 1", entry_point: "one" };
    this.#probe ??= this.#execute(problem, { code: "    return 1", otherBlocks: [] }, PROBE_TIMEOUT_MS)
      .then(({ score, reason }) => {
        if (!score) throw new RollpoolError("SANDBOX_FAILED", `Python does not work in the sandbox. ${reason}`);
      })
      .catch((thrown: unknown) => {
        this.#probe = undefined;
        throw thrown;
      });
    return this.#probe;
  }

  async run(problem: Problem, solution: Solution, signal: AbortSignal): Promise<Verdict> {
    if (solution.code.trim() === "") return { score: false, reason: "Found no code." };
    return this.#execute(problem, solution, this.#timeoutMs, signal);
  }

  async #execute(problem: Problem, solution: Solution, timeoutMs: number, signal?: AbortSignal): Promise<Verdict> {
    this.#script ??= readFile(new URL("./run_tests.py", import.meta.url), "utf8");
    const { stub, test, entry_point } = problem;
    const { end, stdout, stderr } = await this.#sandboxes.run('exec "$PYTHON" -I -X utf8 run_tests.py', {
      env: { PYTHON: this.#python },
      files: { "run_tests.py": await this.#script },
      input: JSON.stringify({ stub, test, entry_point, code: solution.code, other_blocks: solution.otherBlocks }),
      maxOutputBytes: MAX_OUTPUT_BYTES,
      timeoutMs,
      signal,
    });
    if (end === PASSED) return { score: true, reason: "Passed the tests." };
    if (end === FAILED) return { score: false, reason: stdout.trim() };
    if (end === "time") return { score: false, reason: `The tests did not finish in ${timeoutMs} ms.` };
    if (typeof end === "string" || end > LAST_OWN_STATUS) {
      return { score: false, reason: `The tests were killed before they finished. ${stderr}`.trim() };
    }
    if (end === NOT_FOUND) {
      const wayOut = "Install it in /usr, or give an image that has it.";
      throw new RollpoolError("SANDBOX_FAILED", `The sandbox has no ${this.#python}. ${wayOut}`);
    }
    throw new RollpoolError("REWARD_FAILED", `The problem's tests could not be run: ${stderr.trim()}`);
  }
}
