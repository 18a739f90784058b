import { expect, test } from "vitest";
import { gate } from "../conformance/suite.js";
import { send } from "../support/model-server.js";
import { play } from "./agent.js";

const failing = (_, response) => send(response, 400, { error: { message: "bad" } });
const full = (_, response) => send(response, 400, { error: { code: "context_length_exceeded" } });

test.each([
  ["failure", failing, { reward: null, error: { code: "MODEL_ERROR" } }],
  ["full context", full, { reward: 1, stop_condition: "prompt_too_long" }],
])("a background call that lands late does not hide a %s", async (_, mainPolicy, expected) => {
  const [arrived, released] = [gate(), gate()];
  function policy(request, response) {
    if (request.last !== "title") return mainPolicy(request, response);
    arrived.open();
    return released.opened.then(() => "A title");
  }
  const { result } = await play(
    async ({ post }) => {
      const title = post("/responses", { input: "title" });
      await arrived.opened;
      await post("/responses", { input: "work" });
      released.open();
      await title;
    },
    { policy },
  );
  expect(result).toMatchObject(expected);
});

test("a program that retries a failing call until its turns are gone has still failed", async () => {
  const { result } = await play(
    async ({ post }) => {
      for (let tries = 0; tries < 4; tries++) await post("/responses", { input: "q" });
    },
    { policy: failing, env: { maxTurns: 2 } },
  );
  expect(result).toMatchObject({ reward: null, error: { code: "MODEL_ERROR" } });
});

test("a program that gets past a full context with a shorter prompt has completed", async () => {
  const { result } = await play(
    ({ post }) => post("/responses", { input: "long" }).then(() => post("/responses", { input: "short" })),
    { policy: (request, response) => (request.last === "long" ? full(request, response) : "ok") },
  );
  expect(result).toMatchObject({ reward: 1, stop_condition: "completed", warnings: [] });
});
