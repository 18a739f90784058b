import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { RollpoolError } from "../../core/errors.js";
import { redactUrls } from "../../core/redact.js";
import { preview } from "../../core/validation.js";
import type { DataFile } from "./data-file.js";
import { type HubChoice, parseHubAddress } from "./remote/hub-address.js";

export interface Located {
  name: string;
  /** Gives the files in a fixed order. A remote file is fetched only when its turn comes. */
  files(): AsyncIterable<DataFile>;
}

/** Works out what a source names, without touching the disk or the network. */
export function locate(source: unknown, choice: HubChoice, cacheMaxAgeMs: number): Located {
  const refusal = (got: string, cause?: unknown): RollpoolError =>
    new RollpoolError(
      "DATASET_FAILED",
      `readDataset needs a path, a glob, a file, http or https URL, or hf:owner/name (got ${got}).`,
      { cause },
    );
  const text = source instanceof URL ? source.href : source;
  if (typeof text !== "string" || text === "") throw refusal(preview(source));
  const name = redactUrls(text);
  if (/^hf:/i.test(text)) {
    const readings = parseHubAddress(text.replace(/^hf:/i, "hf:"), choice);
    return {
      name,
      async *files() {
        const { hubFiles } = await import("./remote/hub.js");
        yield* hubFiles(readings, cacheMaxAgeMs);
      },
    };
  }
  const [misplaced] = Object.entries(choice).find(([, value]) => value !== undefined) ?? [];
  if (misplaced) {
    throw new RollpoolError("INVALID_OPTIONS", `The option ${misplaced} is only for hf: datasets (got ${name}).`);
  }
  if (/^https?:\/\//i.test(text)) {
    if (!URL.canParse(text)) throw refusal(name);
    const url = new URL(text);
    return {
      name,
      async *files() {
        const { cachedFile } = await import("./remote/cache.js");
        const path = await cachedFile({ url }, cacheMaxAgeMs);
        yield { name: `${url.origin}${url.pathname}`, path };
      },
    };
  }
  let pattern = text;
  try {
    if (source instanceof URL || /^[a-z][a-z\d+]+:\/\//i.test(text)) pattern = fileURLToPath(text);
  } catch (cause) {
    throw refusal(name, cause);
  }
  const cwd = process.cwd();
  return { name: resolve(pattern), files: () => localFiles(pattern, cwd) };
}

async function* localFiles(pattern: string, cwd: string): AsyncGenerator<DataFile> {
  const path = resolve(cwd, pattern);
  if (!/[*?[{]/.test(pattern) || existsSync(path)) {
    yield { name: path, path };
    return;
  }
  const { glob } = await import("tinyglobby");
  const slashed = process.platform === "win32" ? pattern.replaceAll("\\", "/") : pattern;
  const matches = await glob(slashed, { cwd, absolute: true, expandDirectories: false });
  if (matches.length === 0) throw new Error("no file matches it. A relative path starts from the working directory.");
  // The matches are sorted by code unit, so that the order is the same in every locale.
  for (const match of matches.sort()) yield { name: match, path: match };
}
