import { homedir } from "node:os";
import { join, resolve } from "node:path";

/** The folder in which downloads, installed agents, model replies and the like are kept between runs. */
export function cacheFolder(kind: "datasets" | "replies" | "agents" | "tasks" | "images"): string {
  const { ROLLPOOL_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  const userCache = XDG_CACHE_HOME || join(homedir(), ".cache");
  return resolve(ROLLPOOL_CACHE_DIR || join(userCache, "rollpool"), kind);
}
