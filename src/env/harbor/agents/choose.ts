// Reads the `agent` argument.
import { statSync } from "node:fs";
import { resolve } from "node:path";
import { z } from "zod";
import { RollpoolError } from "../../../core/errors.js";
import { suggest, validate } from "../../../core/validation.js";
import { agentFields, type InstalledAgent } from "./agent.js";
import { KNOWN_AGENTS } from "./known.js";

const versionSchema = z.string().regex(/^\d+\.\d+\.\d[\w.+-]*$/, 'must be an exact version, such as "1.2.3"');
const objectSchema = z.strictObject({ name: z.string().min(1), version: versionSchema, ...agentFields }).partial();

/** A known agent's name, with or without `@VERSION`, or a command line, or an agent's data. */
type AgentChoice = string | z.input<typeof objectSchema>;

export function chooseAgent(choice: unknown): InstalledAgent {
  const given = typeof choice === "string" ? fromText(choice) : choice;
  const { name = "command", version, ...own } = validate(objectSchema, given, "INVALID_ENV", "The agent");
  const known = KNOWN_AGENTS.get(name);
  const data = known?.data(version ?? known.version, process.arch);
  const command = own.command ?? data?.command;
  if (command === undefined) throw unknownAgent(name);
  return {
    name,
    version: version ?? known?.version ?? null,
    command,
    npm: own.npm ?? data?.npm,
    pip: own.pip ?? data?.pip,
    folder: own.folder && findFolder(own.folder),
    env: { ...data?.env, ...own.env },
    files: { ...data?.files, ...own.files },
  };
}

/** A lone word is taken for a name, so that a misspelt one is refused before any sandbox starts. */
function fromText(text: string): AgentChoice {
  const [, name, version] = /^([\w-]+)(?:@(\S*))?$/.exec(text) ?? [];
  return name ? { name, version } : { command: text };
}

function unknownAgent(name: string): RollpoolError {
  const names = [...KNOWN_AGENTS.keys()];
  const fault = name === "command" ? "The agent has no name." : `There is no agent "${name}".`;
  const otherwise = 'For a program of your own, give {"command": "PROGRAM"}.';
  return new RollpoolError("INVALID_ENV", `${fault}${suggest(name, names)} ${otherwise}`);
}

function findFolder(given: string): string {
  const folder = resolve(given);
  if (statSync(folder, { throwIfNoEntry: false })?.isDirectory()) return folder;
  throw new RollpoolError("INVALID_ENV", `The agent's folder ${folder} does not exist, or is not a folder.`);
}
