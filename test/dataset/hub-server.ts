import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished, vi } from "vitest";
import { scratchDir } from "../support/scratch.js";

export async function startServer(listener: RequestListener) {
  const requests: IncomingMessage[] = [];
  const server = createServer((request, reply) => {
    requests.push(request);
    listener(request, reply);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => void server.close().closeAllConnections();
  onTestFinished(stop);
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests, stop };
}

/** Gives this test, and the processes that it starts, an empty cache and these variables. */
export function useCache(variables: Record<string, string | undefined> = {}) {
  const cache = scratchDir();
  for (const [name, value] of Object.entries({ ROLLPOOL_CACHE_DIR: cache, ...variables })) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  return cache;
}

export interface Revision {
  files: Record<string, string | Buffer>;
  configs?: unknown;
}

/** With these unset and an empty HF_HOME, a test never uses the login of whoever runs it. */
const NO_LOGIN = {
  HF_HUB_OFFLINE: undefined,
  HF_TOKEN_PATH: undefined,
  HUGGING_FACE_HUB_TOKEN: undefined,
  HF_HUB_DISABLE_IMPLICIT_TOKEN: undefined,
};

/** The Hub's revision and resolve routes for one dataset. As on the Hub, a file is a redirect to another origin. */
export async function startHub(repo: string, revisions: Record<string, Revision>, token?: string) {
  /** Each of these answers one request in the Hub's place, in turn. */
  const interruptions: (((reply: ServerResponse) => void) | undefined)[] = [];
  const shaOf = (revision: Revision) => createHash("sha1").update(JSON.stringify(revision)).digest("hex");
  const find = (name = "") => revisions[name] ?? Object.values(revisions).find((one) => shaOf(one) === name);
  const storage = await startServer((request, reply) => {
    const [, sha, ...path] = String(request.url).split("/").map(decodeURIComponent);
    reply.end(find(sha)?.files[path.join("/")]);
  });
  const hub = await startServer(({ url = "", headers }, reply) => {
    const interruption = interruptions.shift();
    if (interruption) return interruption(reply);
    if (token && headers.authorization !== `Bearer ${token}`) return void reply.writeHead(401).end();
    const file = url.split(`/datasets/${repo}/resolve/`)[1];
    if (file) return void reply.writeHead(302, { location: `${storage.url}/${file}` }).end();
    const revision = find(
      decodeURIComponent(new RegExp(`^/api/datasets/${repo}/revision/([^/]+)$`).exec(url)?.[1] ?? ""),
    );
    if (!revision) return void reply.writeHead(404).end();
    const siblings = Object.keys(revision.files).map((rfilename) => ({ rfilename }));
    reply.end(JSON.stringify({ id: repo, sha: shaOf(revision), siblings, cardData: { configs: revision.configs } }));
  });
  const cache = useCache({ ...NO_LOGIN, HF_HOME: scratchDir(), HF_ENDPOINT: hub.url, HF_TOKEN: token });
  return { hub, storage, shaOf, interruptions, cache };
}
