import { homedir } from "node:os";
import { join, resolve } from "node:path";

/** Where one kind of thing is kept between runs. */
export function cacheFolder(kind: "datasets" | "replies"): string {
  const { ROLLPOOL_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  return resolve(ROLLPOOL_CACHE_DIR || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "rollpool"), kind);
}
