// The <env> argument, and the flags under "Environment:" in --help.
import { existsSync } from "node:fs";
import type { Command } from "commander";
import type { JsonObject } from "../../core/json.js";
import { UsageError } from "../usage-error.js";
import { flag, jsonObject, text } from "./values.js";

export interface EnvironmentFlags {
  envArgs?: JsonObject;
  limits?: JsonObject;
  python?: string;
}

export const ENV_ARGUMENT = "a built-in name, a file, a folder, an npm package or py:MODULE";

export function environmentId(given: string): string {
  if (!/\.(csv|tsv|jsonl|parquet)(\.gz)?$/i.test(given) || !existsSync(given)) return given;
  const wayOut = `For questions and answers, put this in its place: qa -a '{"dataset": ${JSON.stringify(given)}}'`;
  throw new UsageError(`${given} is a dataset, not an environment. ${wayOut}`);
}

export function addEnvironmentFlags(command: Command): void {
  command
    .optionsGroup("Environment:")
    .addOption(flag("-a, --env-args <json>", "the environment's arguments", jsonObject('{"dataset": "test.jsonl"}')));
  addLoadingFlags(command);
}

/** The flags of any command that loads an environment, whether or not it takes arguments for it. */
export function addLoadingFlags(command: Command): void {
  command.addOption(flag("--limits <json>", "limits on sizes and nesting", jsonObject('{"maxRowBytes": 67108864}')));
  addPythonFlag(command);
}

export function addPythonFlag(command: Command): void {
  const about = "runs Python environments (default: the active virtual environment's, or python3)";
  command.addOption(flag("--python <path>", about, text));
}
