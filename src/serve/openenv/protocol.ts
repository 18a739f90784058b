import { basename } from "node:path";
import { z } from "zod";
import { RollpoolError } from "../../core/errors.js";
import { type Json, jsonObjectSchema } from "../../core/json.js";
import { validate } from "../../core/validation.js";
import { VERSION } from "../../core/version.js";
import type { Host, HttpHandler, Protocol } from "../core/host.js";
import { readBody, sendJson } from "../http/http.js";
import { parseBounded } from "../http/json.js";
import { answerRpc } from "./mcp.js";
import type { EpisodePlayer } from "./player.js";
import { SessionSocket } from "./session-socket.js";
import type { Sessions } from "./sessions.js";
import { schemasOf } from "./shapes.js";
import { mcpFormat, stepFormat, validationErrors } from "./socket-formats.js";

const stepSchema = z.looseObject({
  action: jsonObjectSchema,
  timeout_s: z.unknown().optional(),
  request_id: z.unknown().optional(),
});

/** Makes the OpenAPI document that `openenv validate` reads. */
function describeRoutes(title: string, routes: string[]): object {
  const operation = { responses: { 200: { description: "JSON, as OpenEnv defines it." } } };
  const paths = routes.map((route) => {
    const [method = "", path] = route.split(" ");
    return [path, { [method.toLowerCase()]: operation }];
  });
  // `info.version` is the version of OpenEnv's HTTP profile, and not of rollpool.
  return { openapi: "3.1.0", info: { title, version: "1.0.0" }, paths: Object.fromEntries(paths) };
}

/** Serves OpenEnv's sockets and routes. */
export function openEnvProtocol(host: Host, sessions: Sessions): Protocol {
  const { info, limits } = host.pool;
  const name = basename(info.env_id).replace(/\.[cm]?[jt]s$/, "");
  const steps = stepFormat(host, sessions);
  const rpc = mcpFormat(host, sessions);
  const get =
    (body: () => unknown): HttpHandler =>
    (_, response) =>
      sendJson(response, 200, body());
  const post =
    (answer: (body: Json | undefined) => Promise<object>): HttpHandler =>
    async (request, response) => {
      const body = parseBounded((await readBody(request, host.settings.maxMessageBytes)) || "{}", limits);
      try {
        sendJson(response, 200, await answer(body));
      } catch (thrown) {
        if (!RollpoolError.is(thrown) || thrown.code !== "INVALID_INPUT") throw thrown;
        sendJson(response, 422, { detail: validationErrors(thrown.message) });
      }
    };
  /** As in OpenEnv, these routes keep nothing: each request plays on an episode of its own. */
  const stateless = (use: (player: EpisodePlayer, body: Json) => Promise<object>): HttpHandler =>
    post(async (body) => {
      if (body === undefined) throw new RollpoolError("INVALID_INPUT", "The body is not JSON.");
      return sessions.withTemporarySession((player) => use(player, body));
    });

  const ratios = Object.fromEntries(Object.entries(info.sources).map(([source, { ratio }]) => [source, ratio]));
  const routes: Record<string, HttpHandler> = {
    "GET /metadata": get(() => ({
      name,
      description: `The environment "${name}", hosted by rollpool.`,
      readme_content: null,
      version: VERSION,
      author: null,
      documentation_url: null,
    })),
    "GET /schema": get(() => ({ ...schemasOf(Object.values(info.controls)), controls: info.controls, ratios })),
    "GET /state": get(() => ({ episode_id: null, step_count: 0 })),
    "POST /reset": stateless((player, body) => player.reset(body)),
    "POST /step": stateless(async (player, body) => {
      const {
        action,
        timeout_s: _,
        request_id: __,
        ...reset
      } = validate(stepSchema, body, "INVALID_INPUT", "The body");
      await player.reset(reset);
      return player.step(action);
    }),
    "POST /mcp": post((body) => answerRpc(body, sessions)),
  };
  const openApi = describeRoutes(name, ["GET /health", ...Object.keys(routes)]);
  return {
    routes: { ...routes, "GET /openapi.json": get(() => openApi) },
    sockets: {
      "/ws": {
        accept: (socket, url) => new SessionSocket(socket, sessions, steps, url.searchParams.get("session_id")),
      },
      "/mcp": { accept: (socket) => new SessionSocket(socket, sessions, rpc, null) },
    },
    isBusy: () => sessions.isBusy(),
    close: () => sessions.stop(),
  };
}
