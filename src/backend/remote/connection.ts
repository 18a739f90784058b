import type { IncomingMessage } from "node:http";
import { WebSocket } from "ws";
import { messageOf, RollpoolError, textProperty, wrapError } from "../../core/errors.js";
import { isObject, tryParseJson } from "../../core/json.js";
import { MAX_GROUP_BYTES } from "../../core/limits.js";
import { validate } from "../../core/validation.js";
import { hint, words } from "../../core/wording.js";
import { NETWORK_CAPABILITIES } from "../../records/capabilities.js";
import { decodeFrame, FrameReader, FrameWriter } from "../protocol/frames.js";
import { PROTOCOL_VERSION, type ToServer } from "../protocol/messages.js";
import { CHUNK_BYTES, chunksOf, FRAMES_PATH, type FromHost, fromHostSchema, type ToHost } from "../protocol/network.js";

export interface Address {
  /** The host's base URL. It holds no credentials, so messages may show it. */
  base: string;
  token: string | undefined;
}

interface ConnectionEvents {
  frame(frame: Exclude<FromHost, { op: "refused" }>): void;
  /** Called once. Connecting again can help only if the error's code is `HOST_UNAVAILABLE`. */
  ended(error: RollpoolError): void;
}

const HANDSHAKE_MS = 10_000;
const MAX_REFUSAL_LENGTH = 500;
const TICK_MS = 1000;
/**
 * A host sends a heartbeat every two seconds. Silence is counted in ticks and not by the clock, so that a host is not
 * given up for the time that this process was blocked or its machine was asleep.
 */
const MAX_SILENT_TICKS = 20;

export function readAddress(given: string | URL, token: string | undefined): Address {
  const url = URL.canParse(String(given)) ? new URL(given) : undefined;
  if (!url || !/^(http|ws)s?:$/.test(url.protocol)) {
    throw new RollpoolError("INVALID_OPTIONS", "A host's address is a URL such as http://127.0.0.1:8000.");
  }
  if (url.username || url.password || url.search) {
    throw new RollpoolError(
      "INVALID_OPTIONS",
      "A host's URL takes no login and no query. Put its token in ROLLPOOL_TOKEN.",
    );
  }
  const path = url.pathname.replace(/\/+$/, "");
  return { base: `${url.protocol}//${url.host}${path}`, token };
}

/** Only the first chunk is read, because a host's refusal is short and another server's answer may never end. */
async function errorIn(response: IncomingMessage): Promise<{ code: string | null; message: string | undefined }> {
  const chunks = await response
    .take(1)
    .toArray()
    .catch(() => []);
  const body = tryParseJson(chunks.join(""));
  const error = isObject(body) ? body.error : undefined;
  return { code: textProperty(error, "code"), message: textProperty(error, "message")?.slice(0, MAX_REFUSAL_LENGTH) };
}

/** One socket to a host. Once it is open, it does not keep the process alive. */
export class Connection {
  readonly #address: Address;
  readonly #events: ConnectionEvents;
  readonly #socket: WebSocket;
  readonly #reader = new FrameReader(MAX_GROUP_BYTES);
  readonly #writer: FrameWriter<ToServer | ToHost>;
  readonly #timer = setInterval(() => this.#tick(), TICK_MS).unref();
  #silentTicks = 0;
  #ended = false;

  constructor(address: Address, events: ConnectionEvents) {
    this.#address = address;
    this.#events = events;
    const socket = new WebSocket(address.base + FRAMES_PATH, {
      headers: address.token ? { authorization: `Bearer ${address.token}` } : {},
      handshakeTimeout: HANDSHAKE_MS,
      perMessageDeflate: false,
      maxPayload: CHUNK_BYTES,
    });
    this.#socket = socket;
    this.#writer = new FrameWriter((bytes) => {
      for (const chunk of chunksOf(bytes)) socket.send(chunk, () => {});
    });
    socket.on("upgrade", (response) => response.socket.unref());
    socket.on("open", () =>
      this.send({ op: "hello", body: { protocol: PROTOCOL_VERSION, capabilities: [...NETWORK_CAPABILITIES] } }),
    );
    socket.on("message", (data: Buffer) => this.#receive(data));
    socket.on("unexpected-response", (_, response) => void this.#readRefusal(response));
    socket.on("error", (error) => this.#endAsUnavailable(`cannot be reached: ${messageOf(error)}`));
    socket.on("close", () => this.#endAsUnavailable("closed the connection"));
  }

  /** No frame but `hello` may be sent until the host has said `ready`. */
  send(frame: ToServer | ToHost): void {
    if (!this.#ended) this.#writer.send(frame);
  }

  end(error: RollpoolError): void {
    if (this.#ended) return;
    this.#ended = true;
    clearInterval(this.#timer);
    this.#socket.terminate();
    this.#events.ended(error);
  }

  #receive(chunk: Buffer): void {
    this.#silentTicks = 0;
    try {
      for (const raw of this.#reader.push(chunk)) {
        const frame = validate(
          fromHostSchema,
          decodeFrame(raw),
          "PROTOCOL_ERROR",
          "The host sent a frame that is not valid",
        );
        if (frame.op === "refused") throw new RollpoolError(frame.body.code, frame.body.message);
        if (!this.#ended) this.#events.frame(frame);
      }
    } catch (thrown) {
      this.end(wrapError(thrown, "PROTOCOL_ERROR", "The host's answer could not be read"));
    }
  }

  /** Ends the connection with the reason that the host gave over HTTP for not accepting it. */
  async #readRefusal(response: IncomingMessage): Promise<void> {
    const { code, message } = await errorIn(response);
    const status = response.statusCode ?? 0;
    const reason = message ?? `HTTP ${status}. Check that it is a rollpool host.`;
    if (status >= 500 || status === 429) {
      this.#endAsUnavailable(`takes no connection now: ${reason.replace(/\.$/, "")}`);
      return;
    }
    const advice = code === "FORBIDDEN_HOST" ? hint("allow-host") : "";
    const refusal = words`The host at ${this.#address.base} refused the connection: ${reason}${advice}`;
    this.end(new RollpoolError("HOST_REFUSED", refusal));
  }

  #endAsUnavailable(what: string): void {
    this.end(new RollpoolError("HOST_UNAVAILABLE", `The host at ${this.#address.base} ${what}.`));
  }

  #tick(): void {
    this.#silentTicks++;
    if (this.#silentTicks > MAX_SILENT_TICKS) this.#endAsUnavailable(`has been silent for ${MAX_SILENT_TICKS} s`);
  }
}
