// Imports an environment's own files, which may be TypeScript.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import type { TransformOptions, TransformResult } from "jiti";
import * as zod from "zod";
import { textProperty } from "../core/errors.js";
import { createJiti } from "../core/jiti.js";
import { tryParseJson } from "../core/json.js";

export function importUserModule(file: string): Promise<Record<string, unknown>> {
  const url = pathToFileURL(file).href;
  const alias = fallbacksFor(file);
  // Loading zod again would take as long as loading all of rollpool, so the files get the copy that is loaded already.
  const virtualModules: { zod?: unknown } = { zod };
  const transformer = createJiti(url);

  /** jiti calls this just before it runs a file. From the first that has another version of zod, each gets its own. */
  const transform = (options: TransformOptions): TransformResult => {
    if (virtualModules.zod && options.source.includes("zod")) {
      const found = jiti.esmResolve("zod", { parentURL: options.filename, try: true });
      const folder = found && dirname(fileURLToPath(found));
      if (!folder || (folder !== alias.zod && !isOurVersionOfZod(folder))) delete virtualModules.zod;
    }
    return { code: transformer.transform(options) };
  };

  const jiti = createJiti(url, {
    alias,
    virtualModules,
    tsconfigPaths: true,
    transform,
    // The transformer keeps the cache, so that `transform` sees every file.
    fsCache: false,
    // Without the module cache, each load starts with fresh module state, as a worker does.
    moduleCache: false,
  });
  return jiti.import(file);
}

/** A lone file must work outside any project, so each of these that it cannot find comes from this copy of rollpool. */
function fallbacksFor(file: string): Record<string, string> {
  const fallbacks = {
    rollpool: fileURLToPath(new URL("../index.js", import.meta.url)),
    "rollpool/ai-sdk": fileURLToPath(new URL("../model/ai-sdk/index.js", import.meta.url)),
    zod: dirname(createRequire(import.meta.url).resolve("zod/package.json")),
  };
  return Object.fromEntries(Object.entries(fallbacks).filter(([name]) => !canResolve(name, file)));
}

/** jiti's own search takes ten times as long to fail. */
function canResolve(specifier: string, importer: string): boolean {
  try {
    createRequire(importer).resolve(specifier);
    return true;
  } catch {
    return false;
  }
}

function isOurVersionOfZod(folder: string): boolean {
  const { major, minor, patch } = zod.core.version;
  try {
    const manifest = tryParseJson(readFileSync(join(folder, "package.json"), "utf8"));
    return (
      textProperty(manifest, "name") === "zod" && textProperty(manifest, "version") === `${major}.${minor}.${patch}`
    );
  } catch {
    return false;
  }
}
