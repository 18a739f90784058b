import { hash, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { isIP } from "node:net";
import { hostname } from "node:os";
import { RollpoolError } from "../../core/errors.js";
import { DEFAULT_TOKEN_VAR, readToken } from "../../core/token.js";
import { hint, words } from "../../core/wording.js";
import type { ServerSettings } from "../core/options.js";

export interface HttpRefusal {
  status: number;
  code: string;
  message: string;
}

const sha256 = (text: string): Buffer => hash("sha256", text, "buffer");

export function isLoopback(host: string): boolean {
  return /^(localhost|127\.\d+\.\d+\.\d+|::1)$/i.test(host);
}

/** Decides which requests a host lets in, by their `Host`, `Origin` and token. */
export class Guard {
  readonly #token: Buffer | undefined;
  readonly #names: Set<string>;
  readonly #origins: Set<string>;

  constructor(settings: ServerSettings) {
    const { host, openToAll, allowHosts, allowOrigins } = settings;
    const token = readToken(settings);
    if (!token && !openToAll && !isLoopback(host)) {
      throw new RollpoolError(
        "INVALID_OPTIONS",
        words`${host} can be reached from other machines. Put a token in ${DEFAULT_TOKEN_VAR}, or ${hint("open-to-all", "set openToAll")} to let anyone in.`,
      );
    }
    this.#token = token ? sha256(token) : undefined;
    this.#names = new Set(["localhost", hostname(), host, ...allowHosts].map((name) => hostnameOf(name) ?? name));
    this.#origins = new Set(allowOrigins.map((origin) => origin.toLowerCase().replace(/\/$/, "")));
  }

  /** Keeps out web pages: one that has pointed its own name at this address, and one that calls across origins. */
  checkSource({ host = "", origin }: IncomingHttpHeaders): HttpRefusal | undefined {
    const name = hostnameOf(host);
    if (name === undefined || !(isIP(name) || this.#names.has(name))) {
      return {
        status: 403,
        code: "FORBIDDEN_HOST",
        message: "It does not go by that name. Its operator can add one to allowHosts.",
      };
    }
    if (origin === undefined || this.#origins.has(origin.toLowerCase())) return undefined;
    // Some WebSocket libraries send the server's own origin.
    if (URL.canParse(origin) && new URL(origin).host === host.toLowerCase()) return undefined;
    return {
      status: 403,
      code: "FORBIDDEN_ORIGIN",
      message: "That origin is not allowed. Its operator can add one to allowOrigins.",
    };
  }

  /** Digests are compared, so that neither a token's length nor its start shows in the time taken. */
  checkToken({ authorization = "" }: IncomingHttpHeaders): HttpRefusal | undefined {
    const given = /^bearer +(\S+)$/i.exec(authorization)?.[1] ?? "";
    if (!this.#token || timingSafeEqual(sha256(given), this.#token)) return undefined;
    const what = given ? "The token is wrong." : "It needs a token.";
    return {
      status: 401,
      code: "UNAUTHORIZED",
      message: `${what} Put the host's token in ${DEFAULT_TOKEN_VAR}, or send it as a bearer token.`,
    };
  }
}

/** Gives the name in a `Host` header, without its port or brackets, or undefined if the header is malformed. */
function hostnameOf(host: string): string | undefined {
  if (/[@/\\?#]/.test(host) || !URL.canParse(`http://${host}`)) return undefined;
  return new URL(`http://${host}`).hostname.replace(/^\[|\]$/g, "");
}
