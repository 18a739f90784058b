// The Hub is read by plain requests. @huggingface/hub has no token file, no wait for a rate limit and no rules for
// dataset cards, and it uses other URLs than those that the cache is keyed by.
import { readFile } from "node:fs/promises";
import { z } from "zod";
import { tryParseJson } from "../../../core/json.js";
import type { DataFile } from "../data-file.js";
import { cachedFile } from "./cache.js";
import type { Download } from "./download.js";
import type { HubAddress } from "./hub-address.js";
import { readCardSettings } from "./hub-card.js";
import { chooseFiles, configsSchema } from "./hub-splits.js";
import { findToken, type HubToken, isSwitchedOn } from "./hub-token.js";
import { RateLimited, StatusError } from "./refusal.js";

const COMMIT = /^[\da-f]{40}$/;
/** What a commit holds never changes, so a cached copy of it is never too old. */
const NO_MAX_AGE = Number.POSITIVE_INFINITY;

const infoSchema = z.object({
  sha: z.string().regex(COMMIT),
  siblings: z.array(z.object({ rfilename: z.string() })),
  cardData: z.object({ configs: z.unknown().optional() }).nullish(),
});
type Info = z.output<typeof infoSchema>;

interface Hub {
  endpoint: string;
  token: HubToken | undefined;
  offline: boolean;
}

async function readInfo(path: string): Promise<Info> {
  const info = infoSchema.safeParse(tryParseJson(await readFile(path, "utf8")));
  if (!info.success) throw new Error("the reply is not the Hub's description of a dataset. Check HF_ENDPOINT.");
  return info.data;
}

/**
 * The files of one split. The revision is resolved to a commit first, so that all of them belong together.
 * `readings` are the meanings that the address may have, the likeliest first.
 */
export async function* hubFiles(readings: HubAddress[], maxAgeMs: number): AsyncGenerator<DataFile> {
  const hub = await findHub();
  const { address, info } = await findRevision(hub, readings, maxAgeMs);
  const { repo } = address;
  const configs = configsSchema.safeParse(address.path ? [] : (info.cardData?.configs ?? []));
  if (!configs.success) throw new Error(`its card's configs cannot be read. Name its files: hf:${repo}/path.`);
  const allFiles = info.siblings.map(({ rfilename }) => rfilename).sort();
  const { files, config } = chooseFiles(allFiles, configs.data, address);
  const declared = config && readCardSettings(config, repo);
  for (const file of files) {
    const encoded = file.split("/").map(encodeURIComponent).join("/");
    const route = `/datasets/${repo}/resolve/${info.sha}/${encoded}`;
    const path = await get(hub, route, NO_MAX_AGE).catch((thrown: unknown) => {
      throw withWayOut(thrown, hub, address);
    });
    yield { name: `hf:${repo}/${file}`, path, declared };
  }
}

async function findHub(): Promise<Hub> {
  const endpoint = (process.env.HF_ENDPOINT || "https://huggingface.co").replace(/\/+$/, "");
  if (!/^https?:\/\//i.test(endpoint) || !URL.canParse(endpoint)) throw new Error("HF_ENDPOINT is not an http(s) URL.");
  return { endpoint, token: await findToken(), offline: isSwitchedOn("HF_HUB_OFFLINE") };
}

/** Gives the first reading whose revision the Hub or the cache has. If none has, the first one's failure is thrown. */
async function findRevision(
  hub: Hub,
  readings: HubAddress[],
  maxAgeMs: number,
): Promise<{ address: HubAddress; info: Info }> {
  const failures: unknown[] = [];
  for (const address of readings) {
    const { repo, revision = "main" } = address;
    const route = `/api/datasets/${repo}/revision/${encodeURIComponent(revision)}`;
    try {
      const path = await get(hub, route, COMMIT.test(revision) ? NO_MAX_AGE : maxAgeMs, readInfo);
      return { address, info: await readInfo(path) };
    } catch (thrown) {
      if (thrown instanceof RateLimited) throw thrown;
      failures.push(withWayOut(thrown, hub, address));
    }
  }
  throw failures[0];
}

/** The path of the cached copy of one of the Hub's routes. */
async function get(hub: Hub, route: string, maxAgeMs: number, verify?: Download["verify"]): Promise<string> {
  const request = { url: new URL(hub.endpoint + route), isHub: true, offline: hub.offline, verify };
  try {
    return await cachedFile({ ...request, token: hub.token?.value }, maxAgeMs);
  } catch (thrown) {
    const isLoginRefused = hub.token?.isFromFile && thrown instanceof StatusError && thrown.status === 401;
    if (!isLoginRefused) throw thrown;
    // A login that has expired must not keep its user from a public dataset.
    return cachedFile(request, maxAgeMs).catch(() => Promise.reject(thrown));
  }
}

function withWayOut(cause: unknown, { token }: Hub, { revision = "main" }: HubAddress): unknown {
  if (!(cause instanceof StatusError) || ![401, 403, 404].includes(cause.status)) return cause;
  const access = token ? `that ${token.origin} has access` : 'set HF_TOKEN or run "hf auth login"';
  const wayOut = `Check its name and the revision "${revision}", and for a private or gated dataset ${access}.`;
  return new Error(`${cause.message} ${wayOut}`, { cause });
}
