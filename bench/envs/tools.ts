import { type EnvDefinition, readDataset, ToolEnv } from "rollpool";
import { z } from "zod";
import { toolOutput } from "./tool-output.js";

interface Args {
  dataset: string;
  turns: number;
  toolBytes?: number;
}

export default ({ dataset, turns, toolBytes = 0 }: Args): EnvDefinition =>
  new ToolEnv({
    dataset: () => readDataset(dataset),
    maxTurns: turns,
    setup: () => ({ total: 0 }),
    tools: {
      add: {
        description: "Adds to the running total, and returns it.",
        inputSchema: z.object({ amount: z.number() }),
        execute: ({ amount }, { state }) => {
          state.total += amount;
          return toolOutput(state.total, toolBytes);
        },
      },
    },
    rubric: { counted: ({ state }) => state.total === turns - 1 },
  });
