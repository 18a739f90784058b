import { fileURLToPath } from "node:url";

/** This file runs as dist/src/core/own-frames.js. */
const PACKAGE_ROOT = new URL("../../../", import.meta.url);

/**
 * With source maps on, a frame names the source file in place of the built one. It gives either a path or a URL.
 * dist/vendor is left out, since it holds a library that environments call too.
 */
const OWN_FOLDERS = ["dist/bundles/", "dist/src/", "dist/workers/", "src/", "workers/"]
  .map((folder) => new URL(folder, PACKAGE_ROOT))
  .flatMap((url) => [fileURLToPath(url), url.pathname]);

/** Whether a line of a stack trace is in rollpool's code, as opposed to an environment's or a library's. */
export function isOwnFrame(frame: string): boolean {
  return OWN_FOLDERS.some((folder) => frame.includes(folder));
}
