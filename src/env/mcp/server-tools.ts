// Presents the tools of an MCP server as an environment's own.
import type { CallToolResult, Tool as ListedTool } from "@modelcontextprotocol/client";
import { z } from "zod";
import { RollpoolError } from "../../core/errors.js";
import { suggest } from "../../core/validation.js";
import type { SetupContext } from "../../records/context.js";
import { mediaTypeOf } from "../../records/image-formats.js";
import { type ImagePart, image } from "../../records/images.js";
import { accessOf } from "../rollout-access.js";
import { MAX_NAME_LENGTH, type Tool, ToolError } from "../tools.js";
import type { McpConnection } from "./connection.js";
import type { ServerSettings } from "./options.js";

/** The model sees the server's own schema, and the server checks the arguments. */
const anyObject = z.looseObject({});

/** The tools that the model is offered, each under the name that it sees. */
export async function toolsOfServer(
  server: string,
  { tools: chosen, prefix }: ServerSettings,
  connection: McpConnection,
): Promise<[name: string, tool: Tool<typeof anyObject>][]> {
  const listed = await connection.tools;
  if (listed.length === 0) throw new RollpoolError("INVALID_ENV", `The MCP server "${server}" has no tools.`);
  const offered = chosen?.map((name) => findTool(server, listed, name)) ?? listed;
  return offered.map(({ name, title, description, inputSchema }) => [
    // Models take fewer characters in a name than MCP does.
    (prefix + name).replace(/[^\w-]/g, "_").slice(0, MAX_NAME_LENGTH),
    {
      description: description ?? title ?? "",
      inputSchema: anyObject,
      jsonSchema: inputSchema,
      async execute(args, context) {
        const result = await connection.call(name, args, context.signal);
        if (result.isError) throw new ToolError(textOfResult(result) || "The tool failed.");
        const parts = result.content.map((block) => partOf(block, name, context));
        if (parts.length === 0) return textOfResult(result);
        return parts.every((part) => typeof part === "string") ? parts.join("\n") : parts;
      },
    },
  ]);
}

function findTool(server: string, listed: readonly ListedTool[], wanted: string): ListedTool {
  const found = listed.find(({ name }) => name === wanted);
  if (found) return found;
  const names = listed.map(({ name }) => name);
  throw new RollpoolError(
    "INVALID_ENV",
    `The MCP server "${server}" has no tool "${wanted}".${suggest(wanted, names)}`,
  );
}

/** A result's text, with that of the resources in it, or its structured content as JSON if it has none. */
export function textOfResult({ content, structuredContent }: CallToolResult): string {
  const texts = content
    .map((block) => (block.type === "resource" ? block.resource : block))
    .flatMap((held) => ("text" in held ? held.text : []));
  return texts.length === 0 && structuredContent !== undefined ? JSON.stringify(structuredContent) : texts.join("\n");
}

function partOf(block: CallToolResult["content"][number], tool: string, context: SetupContext): string | ImagePart {
  if (block.type === "resource_link") return JSON.stringify(block);
  const held = block.type === "resource" ? block.resource : block;
  if ("text" in held) return held.text;
  const bytes = Buffer.from("blob" in held ? held.blob : held.data, "base64");
  if (mediaTypeOf(bytes)) return image(bytes);
  const kind = held.mimeType ?? "an unknown type";
  const message = `The tool returned data of ${kind}, and a model is sent only text and images.`;
  accessOf(context).warn({ code: "CONTENT_DROPPED", name: tool, message });
  return `(Data of ${kind}, which cannot be shown.)`;
}
