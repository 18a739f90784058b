import { z } from "zod";
import { isObject } from "../../core/json.js";
import { validate } from "../../core/validation.js";

interface CommonOptions {
  /** The server's tools that the model is offered. Default: all of them. */
  tools?: readonly string[];
  /** Goes before each tool's name, as the model sees it. */
  prefix?: string;
  /** Whether a worker's rollouts all use one process or session. Default: each has its own. */
  shared?: boolean;
}

/** A program that speaks MCP on its standard streams, or a server that speaks streamable HTTP. */
export type McpServer = CommonOptions &
  (
    | { command: string; args?: readonly string[]; env?: Record<string, string | undefined>; cwd?: string }
    | { url: string; headers?: Record<string, string> }
  );

const common = {
  tools: z.array(z.string()).optional(),
  prefix: z
    .string()
    .regex(/^[\w-]{0,32}$/, "must be at most 32 letters, digits, _ or -")
    .default(""),
  shared: z.boolean().default(false),
};

// `type` is allowed so that an entry of another program's mcp.json can be used as it is.
const programSchema = z.strictObject({
  ...common,
  type: z.literal("stdio").optional(),
  command: z.string("must name a program, unless there is a url").min(1),
  args: z.array(z.string()).default([]),
  env: z.record(z.string(), z.string().optional()).default({}),
  cwd: z.string().optional(),
});

const httpSchema = z.strictObject({
  ...common,
  type: z.enum(["http", "streamable-http"]).optional(),
  url: z.url({ protocol: /^https?$/, error: "must be an http or https URL" }),
  headers: z.record(z.string(), z.string()).default({}),
});

export type ProgramSettings = z.infer<typeof programSchema>;
export type ServerSettings = ProgramSettings | z.infer<typeof httpSchema>;

const serversSchema = z.record(z.string(), z.unknown(), "must be an object of named servers");

export function readServers(given: unknown): Map<string, ServerSettings> {
  const servers = Object.entries(validate(serversSchema, given, "INVALID_ENV", "mcpServers"));
  return new Map(
    servers.map(([name, server]) => {
      const schema: z.ZodType<ServerSettings> = isObject(server) && "url" in server ? httpSchema : programSchema;
      return [name, validate(schema, server, "INVALID_ENV", `The MCP server "${name}"`)];
    }),
  );
}
