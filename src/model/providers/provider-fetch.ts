import type { Abort } from "../../core/abort.js";
import { RollpoolError } from "../../core/errors.js";
import { isObject, type JsonObject, tryParseJson } from "../../core/json.js";
import { isSecretName } from "../../core/redact.js";
import type { Exchange, HttpRoute } from "../../records/call.js";
import type { Connections } from "../connections.js";
import { routeHeaders } from "../route-headers.js";
import { layOver } from "./settings.js";

/** Stands in where no key is to be sent, since a package that is given none looks for one in its own variable. */
export const NO_KEY = "rollpool-sends-no-key";

interface FetchContext {
  route: HttpRoute;
  connections: Connections;
  abort: Abort;
  onBytes: (() => void) | undefined;
  nativeSettings: JsonObject;
}

/**
 * The `fetch` of one model call. It goes through `Connections`, so proxies, size limits and aborts hold, and it keeps
 * what the server said, which a package would otherwise reword.
 */
export class ProviderFetch {
  /** The body of the last request. */
  sentBody = "";
  /** What the last request came to. */
  exchange: Exchange | undefined;
  /** An abort, a broken limit or a refused request. It is kept here because a package wraps what `fetch` throws. */
  stoppedBy: unknown;
  /** The keys that were sent, one of which the package may have found by itself. */
  readonly secrets: string[] = [];
  readonly #context: FetchContext;

  constructor(context: FetchContext) {
    this.#context = context;
  }

  readonly fetch: typeof fetch = async (input, init) => {
    try {
      this.exchange = await this.#post(new URL(input instanceof Request ? input.url : input), init ?? {});
    } catch (thrown) {
      this.stoppedBy = thrown;
      throw thrown;
    }
    if (!isSuccess(this.exchange)) throw new Error("The model call failed.");
    return new Response(this.exchange.body, { headers: this.exchange.headers });
  };

  #post(url: URL, { method, headers, body }: RequestInit): Promise<Exchange> {
    const { route, connections, abort, onBytes, nativeSettings } = this.#context;
    const refuse = (what: string): RollpoolError =>
      new RollpoolError("MODEL_NOT_FOUND", `The provider package "${route.provider}" ${what}, so it cannot be used.`);
    if (method?.toUpperCase() !== "POST" || typeof body !== "string") throw refuse("does not post its request as text");
    if (route.base_url !== null) {
      const given = new URL(route.base_url);
      if (url.origin !== given.origin) throw refuse(`calls ${url.origin}, and not the URL that it was given`);
      for (const [name, value] of given.searchParams) url.searchParams.set(name, value);
    }
    const packageHeaders = [...new Headers(headers)].filter(([, value]) => !value.includes(NO_KEY));
    for (const [name, value] of packageHeaders) {
      if (isSecretName(name)) this.secrets.push(value.replace(/^\S+ /, ""));
    }
    this.sentBody = withNativeSettings(body, nativeSettings);
    const target = {
      origin: url.origin,
      path: url.pathname + url.search,
      headers: routeHeaders(route, packageHeaders),
    };
    return connections.post(target, { body: this.sentBody, abort, onBytes });
  }
}

function isSuccess(exchange: Exchange): exchange is Extract<Exchange, { kind: "reply" }> {
  return exchange.kind === "reply" && exchange.status >= 200 && exchange.status < 300;
}

function withNativeSettings(body: string, nativeSettings: JsonObject): string {
  const parsed = Object.keys(nativeSettings).length > 0 ? tryParseJson(body) : undefined;
  return isObject(parsed) ? JSON.stringify(layOver(parsed, nativeSettings)) : body;
}
