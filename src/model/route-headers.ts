import { VERSION } from "../core/version.js";
import type { HttpRoute } from "../records/call.js";

/** A request's headers, as names and values in turn: the API's own, then the URL's login, then the caller's. */
export function routeHeaders(route: HttpRoute, ofApi: readonly [name: string, value: string][]): string[] {
  const headers = new Map(ofApi);
  headers.set("user-agent", `rollpool/${VERSION}`);
  const url = route.base_url === null ? undefined : new URL(route.base_url);
  if (url?.username || url?.password) {
    const credentials = `${decodeURIComponent(url.username)}:${decodeURIComponent(url.password)}`;
    headers.set("authorization", `Basic ${Buffer.from(credentials).toString("base64")}`);
  }
  for (const [name, value] of Object.entries(route.headers)) headers.set(name.toLowerCase(), value);
  return [...headers].flat();
}
