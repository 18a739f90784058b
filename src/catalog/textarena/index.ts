import { z } from "zod";
import { type EnvDefinition, loadDefinition } from "../../index.js";
import { gamesSchema } from "../tool-games.js";

const gameError = 'must be the id of a TextArena game, as in {"game": "Minesweeper-v0"}';
const seedError = "must be a whole number from 0 to 2,147,483,647";
const turnsError = "must be a whole number from 1 to 1,000,000";

const SYSTEM_PROMPT = "You are playing a game. End each reply with one move, in the form that the rules give.";

export const argsSchema = z.strictObject({
  game: z.string(gameError).min(1, gameError).describe("The id of a game for one player or two."),
  config: z
    .record(z.string(), z.json(), "must be an object of the game's settings")
    .default({})
    .describe("The game's own settings."),
  games: gamesSchema.describe("The number of rows."),
  seed: z
    .int(seedError)
    .min(0, seedError)
    .max(2 ** 31 - 1, seedError)
    .optional()
    .describe("The first row's seed, counted up from there. By default, each group's own."),
  maxTurns: z
    .int(turnsError)
    .min(1, turnsError)
    .max(1_000_000, turnsError)
    .default(1000)
    .describe("Stops a game that has not ended by its own rules."),
  systemPrompt: z.string().optional().describe("Replaces the one that asks for one move in each reply."),
});

/** Lets `rollpool list` say so without starting Python. */
export const hasBaseline = false;

export default function textArena(args: z.output<typeof argsSchema>): Promise<EnvDefinition> {
  const settings = { ...args, systemPrompt: args.systemPrompt ?? SYSTEM_PROMPT };
  return loadDefinition(new URL("./textarena_env.py", import.meta.url), { settings });
}
