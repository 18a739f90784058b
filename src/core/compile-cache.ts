import module from "node:module";

/**
 * Lets Node 22 and later keep what they compile from here on, for the next start. It applies to the whole process, so
 * only the command and a worker process call it. Node's own variables move the cache, or turn it off.
 */
export function enableCompileCache(): void {
  if ("enableCompileCache" in module && typeof module.enableCompileCache === "function") module.enableCompileCache();
}
