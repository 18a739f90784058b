// An installed agent is data: what to install, and how to run it.
import { z } from "zod";

const packageSchema = z.string().regex(/^[^-\s]/, "must be a package, and not a flag");
const variableSchema = z.string().regex(/^[A-Za-z_]\w*$/, "must be the name of a variable");
const pathSchema = z
  .string()
  .refine((path) => !/^\/|^$|(^|\/)\.\.(\/|$)/.test(path), "must be a path within AGENT_HOME");

export const agentFields = {
  /** A bash script. The instruction is its standard input. */
  command: z.string().regex(/\S/, "must not be empty"),
  npm: z.array(packageSchema),
  pip: z.array(packageSchema),
  /** A folder of the caller's, which the command can read as `$AGENT_FOLDER`. */
  folder: z.string().min(1),
  /** In these values and in `files`, `$NAME` is replaced if it is one of the variables that every agent is given. */
  env: z.record(variableSchema, z.string()),
  /** Settings files, by their path in `$AGENT_HOME`. */
  files: z.record(pathSchema, z.string()),
};

export interface AgentData {
  command: string;
  npm?: string[];
  pip?: string[];
  folder?: string;
  env?: Record<string, string>;
  files?: Record<string, string>;
}

export interface InstalledAgent extends AgentData {
  name: string;
  /** Null for an agent of the user's own, unless they gave one. */
  version: string | null;
}

/** Where an agent's parts are in the sandbox. */
export const INSIDE = {
  install: "/.rollpool-agent/install",
  folder: "/.rollpool-agent/folder",
  socket: "/.rollpool-agent/policy.sock",
  /** This is not under /tmp, where Codex refuses to put its `apply_patch`, and which a task may clear. */
  home: "/.rollpool-agent/home",
};
