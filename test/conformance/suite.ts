import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Environment, RolloutResult } from "rollpool";
import { afterAll, beforeEach, describe, expect, inject } from "vitest";
import { backends, type TestBackend } from "../support/backends.js";
import { fixture, scratchDir } from "../support/scratch.js";

export const SCRIPTED = fixture("conformance/scripted.mjs");
export const KIT = fixture("conformance/kit.mjs");
export const MIXED = fixture("conformance/mixed.mjs");
export const DATASETS = fixture("conformance/datasets.mjs");
/** The fixtures' scripted policy echoes the last message. */
export const baseline = { model: "baseline" };

interface Subject {
  /** The scripted fixture or another, loaded once for all the tests of this file that give the same arguments. */
  shared(args?: object, id?: string): Promise<Environment>;
  load: TestBackend["load"];
}

declare module "vitest" {
  interface ProvidedContext {
    backends: "in process" | "on workers" | "all";
  }
}

/** The back ends that this vitest project covers. Together the projects run each test once on each back end. */
const chosenBackends = {
  "in process": backends.filter(({ name }) => name === "in process"),
  "on workers": backends.filter(({ name }) => name !== "in process"),
  all: backends,
}[inject("backends")];

/** Declares the same tests for every way of running an environment. */
export function conformance(topic: string, tests: (subject: Subject) => void) {
  describe.each(chosenBackends)(`${topic} $name`, (backend) => {
    const opened = new Map<string, Promise<Environment>>();
    beforeEach((context) => void backend.needs?.(context));
    afterAll(() => Promise.all(Array.from(opened.values(), async (env) => (await env).close())));
    tests({
      load: (...given) => backend.load(...given),
      shared(args = {}, id = SCRIPTED) {
        if (!backend.open) return backend.load(id, args);
        const env = opened.get(JSON.stringify([id, args])) ?? backend.open(id, args);
        opened.set(JSON.stringify([id, args]), env);
        return env;
      },
    });
  });
}

/** A file to which a fixture writes what it did. */
export function eventLog() {
  const log = join(scratchDir(), "events");
  const lines = () => (existsSync(log) ? readFileSync(log, "utf8").trimEnd().split("\n") : []);
  return { log, lines, count: (line: string) => lines().filter((one) => one === line).length };
}

export function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, opened };
}

export const never = () => new Promise(() => {});
export const patiently = { timeout: 60_000, interval: 10 };
export const column = <T, K extends keyof T>(records: readonly T[], key: K) => records.map((record) => record[key]);
export const texts = (rollouts: RolloutResult[]) => rollouts.map(({ completion }) => completion.at(-1)?.content);
export const refusal = (code: string, message: RegExp) => ({ code, message: expect.stringMatching(message) });

/** The exact messages of each model call, rebuilt from what its steps add. */
export function promptsOf({ prompt, trajectory }: RolloutResult) {
  let context = prompt;
  return trajectory.map(({ kept_messages, messages, reply }) => {
    const sent = [...context.slice(0, kept_messages), ...messages];
    context = [...sent, reply];
    return sent;
  });
}
