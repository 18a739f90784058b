import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { loadEnvironment, loadRun, toSamples } from "rollpool";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { openSocket } from "../serve/sockets.js";
import { connect, startHost } from "../support/backends.js";
import { runCli } from "../support/cli.js";
import { completion, type Handler, startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";
import { withTokens } from "../support/tokens.js";
import { needsVerifiers } from "../support/verifiers.js";

let python: string;
beforeEach((context) => {
  python = join(needsVerifiers(context), "bin/python");
  onTestFinished(() => void vi.unstubAllEnvs());
});

async function load(args: object) {
  const env = await loadEnvironment("textarena", args, { python });
  onTestFinished(() => env.close());
  return env;
}

/** Plays GuessTheNumber by halving. The game would refuse the move that it only thinks about. */
const halve: Handler = ({ body }) => {
  let low = 1;
  let high = 20;
  const middle = () => Math.floor((low + high) / 2);
  for (const { content } of body.messages) {
    if (content === "The target number is higher.") low = middle() + 1;
    else if (content === "The target number is lower.") high = middle() - 1;
  }
  return `<think>Not [99].</think>I guess [${middle()}].`;
};

const MOVES = ["[up]", "[left]", "[down]", "[right]"];
const slide: Handler = ({ body }) => MOVES[(body.messages.length / 2) % MOVES.length];

test("a game gives its own reward, says each thing once, and scores the same from its transcript", async () => {
  const env = await load({ game: "GuessTheNumber-v0", games: 8 });
  const { rollouts } = await env.evaluate((await startModel(halve)).options);
  for (const { reward, stop_condition, completion } of rollouts) {
    expect({ reward, stop_condition }).toEqual({ reward: 1, stop_condition: "env_stopped" });
    const said = completion.filter(({ role }) => role === "user").map(({ content }) => content);
    expect(said.join("|")).toMatch(/^(The target number is \w+\.\|)*Congratulations! [\w ]+\.$/);
  }
  expect(new Set(rollouts.map(({ completion }) => completion.at(-2).content)).size).toBeGreaterThan(2);
  const [row] = await env.getDataset();
  const scored = await env.score([row], [rollouts[0].completion]);
  expect(scored.rollouts[0]).toMatchObject({ reward: 1, stop_condition: "env_stopped" });
});

test("interleaved games draw what TextArena draws when it plays each seed alone", async () => {
  const script = `
import json, textarena
boards = []
for seed in (5, 6, 7):
    env = textarena.make("2048-v0-raw")
    env.reset(num_players=1, seed=seed)
    for turn in range(1, 13):
        env.step(${JSON.stringify(MOVES)}[turn % 4])
    boards.append([text for _, text, kind in env.get_observation()[1] if kind.name == "GAME_BOARD"][-1].strip())
print(json.dumps(boards))`;
  const boards: string[] = JSON.parse(execFileSync(python, ["-c", script], { encoding: "utf8" }));
  expect(new Set(boards).size).toBe(3);
  const env = await load({ game: "2048-v0", games: 3, seed: 5, maxTurns: 12 });
  const { rollouts } = await env.evaluate({ ...(await startModel(slide)).options, rolloutsPerExample: 2 });
  expect(rollouts).toHaveLength(6);
  for (const { example_id, completion, stop_condition, reward } of rollouts) {
    expect(completion.at(-1).content).toContain(boards[example_id]);
    expect({ reward, stop_condition }).toEqual({ reward: 0, stop_condition: "max_turns_reached" });
  }
});

// Cryptarithm swaps the reward and the reason of an invalid move, and the sender and the text of a move.
test.each(["Minesweeper-v0-train", "Cryptarithm-v0"])("in %s, invalid moves are scored", async (game) => {
  const env = await load({ game, games: 1 });
  const { rollouts } = await env.evaluate((await startModel(() => "No idea.")).options);
  expect(rollouts[0]).toMatchObject({ error: null, reward: 0, stop_condition: "invalid_move" });
  expect(rollouts[0].completion[1].content).toMatch(/^You attempted an invalid move\. Reason: [A-Z]/);
  expect(rollouts[0].completion[3].content).toMatch(/Invalid Move: [A-Z]/);
});

test("a run on two workers can be resumed, scored again and replayed", async () => {
  const cwd = scratchDir();
  const { baseUrl } = await startModel(halve);
  const run = ["eval", "textarena", "-m", "m", "-b", baseUrl, "-a", '{"game": "GuessTheNumber-v0", "games": 4}'];
  for (const args of [
    [...run, "-w", "2", "--run-dir", "run"],
    [...run, "-w", "0", "--resume", "run"],
    ["rescore", "run", "-w", "0", "--run-dir", "again"],
    ["rescore", "run", "-w", "0", "--replay", "--run-dir", "replayed"],
  ]) {
    const { status, stderr } = await runCli([...args, "--python", python], { cwd });
    expect(status, stderr).toBe(0);
  }
  for (const name of ["again", "replayed"]) {
    const saved = await loadRun(join(cwd, name));
    const rollouts = await Readable.from(saved).toArray();
    expect(rollouts.map(({ reward }) => reward)).toEqual([1, 1, 1, 1]);
    expect(saved.metadata.env_files.map(({ path }) => path)).toEqual([
      "textarena",
      "textarena/textarena_env.py",
      "textarena/arena_checks.py",
      "textarena/arena_game.py",
    ]);
  }
});

test("a host serves it to a feed and to a session", async () => {
  const args = { game: "GuessTheNumber-v0", config: { max_number: 2 } };
  const { url } = await startHost("textarena", args, { python, numWorkers: 1 });
  const model = await startModel(({ body }) => `[${body.messages.length / 2}]`);
  const client = await connect(url);
  for await (const { rollouts } of client.batches({ ...model.options, batchSize: 2, rolloutsPerExample: 1 })) {
    expect(rollouts.map(({ reward }) => reward)).toEqual([1, 1]);
    break;
  }
  const session = await openSocket(`${url}/ws`);
  expect((await session.ask("reset", { seed: 1 })).observation.value).toContain("between 1 and 2 ");
  expect(await session.ask("step", { action: "[3]" })).toMatchObject({ reward: 0, done: false });
  const last = await session.ask("step", { action: "[3]" });
  expect(last).toMatchObject({ done: true, metadata: { stop_condition: "invalid_move" } });
});

/** Player 0 takes the top row, unless the rollout's seed makes it leave the row unfinished and lose to the middle one. */
const ticTacToe = withTokens(({ body }) => {
  const first = body.seed === 0 ? [0, 1, 2] : [0, 1, 8];
  const cells = body.messages[1].content.includes("You are Player 0") ? first : [3, 4, 5];
  return `<think>A secret.</think>Mine is [${cells[body.messages.length / 2 - 1]}]`;
});

test.each([
  ["TicTacToe-v0", true],
  ["TicTacToe-v0-train", false],
])("%s gives each seat its own conversation, reward and advantage", async (game, showsWords) => {
  const model = await startModel(ticTacToe);
  const options = { ...model.options, rolloutsPerExample: 2, returnTokens: true, samplingArgs: { seed: 0 } };
  const { rollouts } = await (await load({ game, games: 1 })).evaluate(options);
  expect(rollouts.map(({ stop_condition }) => stop_condition)).toEqual(["env_stopped", "env_stopped"]);
  expect(toSamples(rollouts)).toMatchObject([
    { actor: "Player 0", steps: [0, 2, 4], reward: 1, advantage: 1 },
    { actor: "Player 1", steps: [1, 3], reward: -1, advantage: -1 },
    { actor: "Player 0", steps: [0, 2, 4], reward: -1, advantage: -1 },
    { actor: "Player 1", steps: [1, 3, 5], reward: 1, advantage: 1 },
  ]);
  const told = rollouts[0].trajectory[1].messages.map(({ content }) => content).join();
  expect(told.includes("[Player 0] Mine is [0]")).toBe(showsWords);
  expect(told).not.toMatch(/secret|You are Player 0/);
});

// Left to itself, PublicGoodsGame hangs once both players are out.
test.each([
  ["Nim-v0", "invalid_move", () => "No idea."],
  ["PublicGoodsGame-v0", "invalid_move", () => "No idea."],
  ["Nim-v0", "max_tokens_reached", () => completion("Let me", { finish_reason: "length" })],
])("in %s, the player who causes %s forfeits", async (game, stop_condition, reply) => {
  const { rollouts } = await (await load({ game, games: 1 })).evaluate((await startModel(reply)).options);
  const actors = { "Player 0": { reward: -1 }, "Player 1": { reward: 1 } };
  expect(rollouts).toMatchObject([{ stop_condition, actors }]);
});

test("a two-player game can be replayed", async () => {
  const cwd = scratchDir();
  const { baseUrl } = await startModel(ticTacToe);
  for (const args of [
    ["eval", "textarena", "-m", "m", "-b", baseUrl, "-a", '{"game": "TicTacToe-v0", "games": 1}', "--run-dir", "run"],
    ["rescore", "run", "--replay", "--run-dir", "replayed"],
  ]) {
    const { status, stderr } = await runCli([...args, "-w", "0", "--python", python], { cwd });
    expect(status, stderr).toBe(0);
  }
  const { metadata } = await loadRun(join(cwd, "replayed"));
  expect(metadata.avg_metrics).toEqual({ outcome: 0, "reward/Player 0": -1, "reward/Player 1": 1 });
});

test("a word game is refused until NLTK has its data", async () => {
  const home = scratchDir();
  vi.stubEnv("HOME", home);
  vi.stubEnv("NLTK_DATA", join(home, "nltk_data"));
  await expect(load({ game: "Hangman-v0" })).rejects.toMatchObject({
    code: "MISSING_PACKAGE",
    message: expect.stringMatching(/needs NLTK data\. Install it with: .* -m nltk\.downloader words/),
  });
  const words = join(home, "nltk_data/corpora/words");
  mkdirSync(words, { recursive: true });
  writeFileSync(join(words, "en-basic"), "apple\n");
  const env = await load({ game: "Hangman-v0" });
  expect((await env.score([{ prompt: "Go." }], ["[apple]"])).rollouts[0].reward).toBe(1);
});

test.each([
  [{ game: "minesweper-v0" }, /no game "minesweper-v0"\. Did you mean "Minesweeper-v0"\?/],
  [{ game: "Minesweeper-v0", config: { row: 3 } }, /no setting "row"\. Did you mean "rows"\?/],
  [{ game: "Codenames-v0" }, /needs three or more players/],
  [{ game: "GuessWho-v0" }, /needs a hosted model/],
  [{ game: "Klondike-v0" }, /cannot be imported from TextArena/],
])("%j is refused", async (args, message) => {
  await expect(load(args)).rejects.toThrow(message);
});

test("it passes rollpool check", async () => {
  const { status, stdout } = await runCli(["check", "textarena", "-a", '{"game": "Set-v0"}', "--python", python]);
  expect(status, stdout).toBe(0);
});
