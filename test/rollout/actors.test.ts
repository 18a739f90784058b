import { AgentEnv, type EnvDefinition, loadEnvironment, MultiTurnEnv, SingleTurnEnv, toSamples } from "rollpool";
import { expect, onTestFinished, test } from "vitest";
import { completion, type Handler, startModel } from "../support/model-server.js";
import { withTokens } from "../support/tokens.js";

const actors = ["a", "b"];
const game = (options: object) => new MultiTurnEnv({ actors, maxTurns: 4, respond: () => "Next.", ...options });

async function play(definition: EnvDefinition, handler: Handler = () => "move", options = {}) {
  const env = await loadEnvironment(definition);
  onTestFinished(() => env.close());
  const model = await startModel(handler);
  const result = await env.runRollout({ prompt: "Go." }, { ...model.options, ...options });
  return { result, sent: model.requests.map(({ body }) => body.messages.map(({ content }) => content)) };
}

test("stored size is linear in the turns, although the conversations interleave", async () => {
  const sizes = [];
  for (const maxTurns of [50, 200]) {
    const { result } = await play(
      game({ maxTurns }),
      withTokens(() => "move"),
      { returnTokens: true },
    );
    expect(toSamples(result)).toHaveLength(2);
    sizes.push(JSON.stringify([result.trajectory, result.completion]).length);
  }
  expect(sizes[1] / sizes[0]).toBeLessThan(4.2);
});

test("nextActor sets the order, and a message with an actor reaches only that one", async () => {
  const order = ["b", "b", "a"];
  const respond = ({ actor }) => ({ role: "user", actor, content: `Only for ${actor}.` });
  const { result, sent } = await play(game({ maxTurns: 3, nextActor: () => order.shift(), respond }));
  expect(result.trajectory.map(({ actor }) => actor)).toEqual(["b", "b", "a"]);
  expect(sent).toEqual([["Go."], ["Go.", "move", "Only for b."], ["Go."]]);
});

test("a score is shared, an actor's score is its own, and each actor is scored on what it saw", async () => {
  const rubric = {
    team: () => 10,
    own: { weight: 2, scoreActor: ({ actor, text }) => (actor === "a" ? Number(text) : null) },
    seen: { weight: 0, scoreActor: (context) => ({ ...context }).completion.length },
  };
  let turn = 0;
  const { result } = await play(game({ maxTurns: 3, rubric }), () => String(++turn));
  expect(result.actors).toEqual({
    a: { reward: 16, advantage: null, metrics: { own: 3, seen: 5 } },
    b: { reward: 10, advantage: null, metrics: { own: null, seen: 4 } },
  });
});

test("a reply that is asked for again, and a summary, stay in their actor's conversation", async () => {
  let calls = 0;
  const cutOnce = () => (++calls === 1 ? completion("cut", { finish_reason: "length" }) : "move");
  const retried = await play(game({ maxTurns: 2, lengthRetries: 1 }), cutOnce);
  expect(retried.sent[2]).toEqual(["Go.\n\nNext."]);
  const compaction = { aboveTokens: 1, summarize: (_: unknown, { actor }) => `Summary for ${actor}.` };
  const { sent } = await play(game({ maxTurns: 6, compaction }));
  expect(sent.slice(4).map((contents) => contents[1])).toEqual(["Summary for a.", "Summary for b."]);
});

test("each actor of an agent has an endpoint of its own", async () => {
  const run = async ({ actAs, prompt }) => {
    for (const actor of ["b", "a"]) {
      const { baseUrl, apiKey } = await actAs(actor).endpoint();
      const headers = { authorization: `Bearer ${apiKey}`, "content-type": "application/json" };
      const body = JSON.stringify({ model: "m", messages: prompt });
      await (await fetch(`${baseUrl}/chat/completions`, { method: "POST", headers, body })).text();
    }
  };
  const { result } = await play(new AgentEnv({ actors, run }));
  expect(result.trajectory.map(({ actor }) => actor)).toEqual(["b", "a"]);
});

test.each([
  [game({ nextActor: () => "c" }), /nextActor returned .c., but the actors are "a", "b"/],
  [game({ respond: () => ({ role: "user", content: "Hi.", actor: "B" }) }), /message is for the actor .B./],
  [game({ respond: () => ({ role: "user", content: "Hi.", actor: "b" }) }), /turn of "a", who has been sent nothing/],
  [game({ rubric: { win: { scoreActor: () => "yes" } } }), /"win" failed: for the actor "a", it returned/],
  [new AgentEnv({ actors, run: ({ actAs }) => actAs("c") }), /actAs was given .c./],
  [new AgentEnv({ run: ({ actAs }) => actAs("a") }), /names no actors/],
  [
    new AgentEnv({ actors, run: ({ client, prompt }) => client.chat.completions.create({ messages: prompt }) }),
    /through context\.actAs/,
  ],
])("a mistake fails the rollout, and gives no actor a reward: %#", async (definition, message) => {
  const { result } = await play(definition);
  expect(result.error?.message).toMatch(message);
  expect(Object.values(result.actors ?? {}).filter(({ reward }) => reward !== null)).toEqual([]);
});

test.each([
  [() => game({ actors: ["a"] }), /at least two/],
  [() => game({ actors: ["a", "a"] }), /repeat/],
  [() => game({ actors: ["a", "__proto__"] }), /start with a letter/],
  [() => game({ actors: undefined, nextActor: () => "a" }), /nextActor needs actors/],
  [() => new SingleTurnEnv({ rubric: { win: { scoreActor: () => 1 } } }), /there are no actors/],
])("a wrong definition is refused: %#", (define, message) => {
  expect(define).toThrow(message);
});
