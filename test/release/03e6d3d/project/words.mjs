import { fileURLToPath } from "node:url";
import { readDataset, SingleTurnEnv } from "rollpool";
import { matches } from "./score.mjs";

const rows = fileURLToPath(new URL("./rows.jsonl", import.meta.url));

export default () => new SingleTurnEnv({ dataset: () => readDataset(rows), rubric: { matches } });
