import { readFile } from "node:fs/promises";
import { z } from "zod";
import { tryParseJson } from "../../../core/json.js";
import type { DataFile } from "../data-file.js";
import { cachedFile } from "./cache.js";
import { type Download, StatusError } from "./download.js";
import type { HubAddress } from "./hub-address.js";
import { chooseFiles, configsSchema } from "./hub-splits.js";

const COMMIT = /^[\da-f]{40}$/;
/** What a commit holds never changes, so a cached copy of it is never too old. */
const NO_MAX_AGE = Number.POSITIVE_INFINITY;

const infoSchema = z.object({
  sha: z.string().regex(COMMIT),
  siblings: z.array(z.object({ rfilename: z.string() })),
  cardData: z.object({ configs: z.unknown().optional() }).nullish(),
});

async function readInfo(path: string): Promise<z.output<typeof infoSchema>> {
  const info = infoSchema.safeParse(tryParseJson(await readFile(path, "utf8")));
  if (!info.success) throw new Error("the reply is not the Hub's description of a dataset. Check HF_ENDPOINT.");
  return info.data;
}

/** The files of one split. The revision is resolved to a commit first, so that all of them belong together. */
export async function* hubFiles(address: HubAddress, maxAgeMs: number): AsyncGenerator<DataFile> {
  const { repo, revision = "main" } = address;
  const { HF_ENDPOINT, HF_TOKEN, HF_HUB_OFFLINE = "" } = process.env;
  const endpoint = (HF_ENDPOINT || "https://huggingface.co").replace(/\/+$/, "");
  if (!/^https?:\/\//.test(endpoint) || !URL.canParse(endpoint)) throw new Error("HF_ENDPOINT is not an http(s) URL.");
  const token = HF_TOKEN?.trim();
  // Left to fetch, such a token would be refused with an error that quotes it.
  if (token && /[^!-~]/.test(token)) throw new Error("HF_TOKEN has a space or another character that no token has.");
  const offline = /^(1|true|yes|on)$/i.test(HF_HUB_OFFLINE);

  const get = (path: string, ageMs: number, verify?: Download["verify"]): Promise<string> =>
    cachedFile({ url: new URL(endpoint + path), token, offline, verify }, ageMs).catch((cause: unknown) => {
      if (!(cause instanceof StatusError) || ![401, 403, 404].includes(cause.status)) throw cause;
      const access = token ? "that HF_TOKEN has access" : "set HF_TOKEN";
      const wayOut = `Check its name and the revision "${revision}", and for a private or gated dataset ${access}.`;
      throw new Error(`${cause.message} ${wayOut}`, { cause });
    });

  const infoPath = `/api/datasets/${repo}/revision/${encodeURIComponent(revision)}`;
  const { sha, siblings, cardData } = await readInfo(
    await get(infoPath, COMMIT.test(revision) ? NO_MAX_AGE : maxAgeMs, readInfo),
  );
  const configs = configsSchema.safeParse(address.path ? [] : (cardData?.configs ?? []));
  if (!configs.success) throw new Error(`its card's configs cannot be read. Name its files: hf:${repo}/path.`);
  const files = siblings.map(({ rfilename }) => rfilename).sort();
  for (const file of chooseFiles(files, configs.data, address)) {
    const encoded = file.split("/").map(encodeURIComponent).join("/");
    yield { name: `hf:${repo}/${file}`, path: await get(`/datasets/${repo}/resolve/${sha}/${encoded}`, NO_MAX_AGE) };
  }
}
