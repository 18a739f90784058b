import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import { messageOf, RollpoolError } from "../../core/errors.js";
import { pageDocument } from "./document.js";
import { Refusal, StillReading } from "./portable/shapes.js";
import { routesOf } from "./routes.js";
import { RunFolder } from "./run-folder.js";

/** Any port is allowed, so that a tunnel works. Other names are not, since a web page can point its own name here. */
const OWN_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

const HEADERS = {
  allow: "GET",
  "cache-control": "no-store",
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
};

interface Reply {
  status: number;
  type: string;
  body: string;
}

function json(status: number, value: unknown): Reply {
  return { status, type: "application/json", body: JSON.stringify(value) };
}

async function reply(
  { method, url = "", headers }: IncomingMessage,
  routes: ReturnType<typeof routesOf>,
  html: string,
): Promise<Reply> {
  const { host = "", origin, "sec-fetch-site": site = "none" } = headers;
  if (!OWN_HOST.test(host)) throw new Refusal(403, "Open this page as 127.0.0.1 or localhost.");
  if (method !== "GET") throw new Refusal(405, "Only GET is served.");
  const [path = ""] = url.split("?", 1);
  if (path === "/") return { status: 200, type: "text/html", body: html };
  const otherOrigin = origin !== undefined && origin !== `http://${host}`;
  const otherSite = site !== "none" && site !== "same-origin";
  if (otherOrigin || otherSite) throw new Refusal(403, "Other sites may not read these runs.");
  const route = routes.get(/^\/api\/(\w+)$/.exec(path)?.[1] ?? "");
  if (!route) throw new Refusal(404, "There is no such page.");
  return json(200, await route(new URLSearchParams(url.slice(path.length))));
}

function failure(thrown: unknown): Reply {
  if (thrown instanceof StillReading) return json(202, { share: thrown.share });
  const body = { message: messageOf(thrown) };
  if (thrown instanceof Refusal) return json(thrown.status, body);
  return json(RollpoolError.is(thrown) ? 422 : 500, body);
}

/** Serves the page for the runs under `root`, on loopback, until the process ends. Resolves to its URL. */
export async function serveRuns(root: string, port: number): Promise<string> {
  const routes = routesOf(new RunFolder(root));
  const { html, policy } = pageDocument();
  const headers = { ...HEADERS, "content-security-policy": `${policy}; frame-ancestors 'none'` };
  const server = createServer(async (request, response) => {
    const { status, type, body } = await reply(request, routes, html).catch(failure);
    response.writeHead(status, { ...headers, "content-type": `${type}; charset=utf-8` }).end(body);
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  const address = server.address();
  return `http://127.0.0.1:${typeof address === "object" ? address?.port : port}/`;
}
