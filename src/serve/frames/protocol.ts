import type { WebSocket } from "ws";
import { BackendServer } from "../../backend/protocol/backend-server.js";
import { decodeFrame, FrameReader, FrameWriter } from "../../backend/protocol/frames.js";
import { type FromServer, PROTOCOL_VERSION } from "../../backend/protocol/messages.js";
import {
  CHUNK_BYTES,
  chunksOf,
  FRAMES_PATH,
  type FromHost,
  type ToHost,
  toHostSchema,
} from "../../backend/protocol/network.js";
import { RollpoolError, wrapError } from "../../core/errors.js";
import { validate } from "../../core/validation.js";
import { usableOverNetwork } from "../../records/capabilities.js";
import type { Share } from "../core/client-backend.js";
import type { Host, Protocol } from "../core/host.js";
import { Outbox } from "../http/outbox.js";

const BEAT_MS = 2000;
/** A client's own loop may be blocked for a while. One that is dropped connects again. */
const MAX_SILENT_BEATS = 60;
const MAX_OPEN_CALLS = 100_000;
const MAX_SETTINGS_LENGTH = 2 ** 27;

/** What `EnvClient.connect` speaks: the pool's own frames. */
export function framesProtocol(host: Host): Protocol {
  return {
    sockets: {
      [FRAMES_PATH]: { maxMessageBytes: CHUNK_BYTES, accept: (socket) => new FramesConnection(host, socket) },
    },
  };
}

/** A connection is new until its client has said hello. */
type Life = { state: "new" | "ended" } | { state: "open"; server: BackendServer };

class FramesConnection {
  readonly #host: Host;
  readonly #socket: WebSocket;
  readonly #share: Share;
  readonly #reader: FrameReader;
  readonly #writer: FrameWriter<FromServer | FromHost>;
  readonly #timer = setInterval(() => this.#beat(), BEAT_MS);
  /** The length of each open call's settings. */
  readonly #open = new Map<string, number>();
  #settingsLength = 0;
  #life: Life = { state: "new" };
  #silentBeats = 0;

  constructor(host: Host, socket: WebSocket) {
    this.#host = host;
    this.#socket = socket;
    this.#share = host.newShare();
    this.#reader = new FrameReader(host.pool.limits.maxFrameBytes);
    const outbox = new Outbox(socket, (full) => this.#share.setPaused(full));
    this.#writer = new FrameWriter((bytes) => {
      for (const chunk of chunksOf(bytes)) outbox.send(chunk);
    });
    socket.on("message", (data: Buffer) => this.#receive(data));
    socket.on("pong", () => (this.#silentBeats = 0));
    socket.on("close", () => this.#end());
  }

  #send(frame: FromServer | FromHost): void {
    if (this.#life.state !== "ended") this.#writer.send(frame);
  }

  #receive(chunk: Buffer): void {
    this.#silentBeats = 0;
    try {
      for (const raw of this.#life.state === "ended" ? [] : this.#reader.push(chunk))
        this.#handle(validate(toHostSchema, decodeFrame(raw), "PROTOCOL_ERROR", "A frame is not valid"));
    } catch (thrown) {
      const { code, message } = wrapError(thrown, "PROTOCOL_ERROR", "A frame could not be read");
      this.#host.countRefusal(code);
      this.#send({ op: "refused", body: { code, message } });
      this.#writer.flush();
      this.#end();
      this.#socket.close(1008);
    }
  }

  #handle(frame: ToHost): void {
    const life = this.#life;
    if (life.state === "new" && frame.op === "hello") this.#greet(frame.body);
    else if (life.state === "open" && frame.op !== "hello") this.#serve(life.server, frame);
    else throw new RollpoolError("PROTOCOL_ERROR", "The first frame, and no other, must be hello.");
  }

  #serve(server: BackendServer, frame: Exclude<ToHost, { op: "hello" }>): void {
    if (frame.op === "open") {
      this.#openCall(server, frame.body.call_id, frame.body.settings);
    } else if ("attempt" in frame) {
      void server.answer(frame, () => server.serve(frame));
    } else {
      if (frame.op === "release") this.#forgetCall(frame.body.call_id);
      server.handle(frame);
    }
  }

  #forgetCall(id: string): void {
    this.#settingsLength -= this.#open.get(id) ?? 0;
    this.#open.delete(id);
  }

  #greet({ protocol, capabilities }: Extract<ToHost, { op: "hello" }>["body"]): void {
    if (protocol !== PROTOCOL_VERSION) {
      const message = `The host speaks protocol ${PROTOCOL_VERSION}, and the client ${protocol}. Upgrade the older one.`;
      throw new RollpoolError("PROTOCOL_ERROR", message);
    }
    const { pool, inbound } = this.#host;
    const peer = { send: (frame: FromServer) => this.#send(frame), capabilities: usableOverNetwork(capabilities) };
    this.#life = { state: "open", server: new BackendServer(this.#share, peer) };
    const [info, limits] = [JSON.stringify(pool.info), JSON.stringify(pool.limits)];
    this.#sendStats();
    this.#send({
      op: "ready",
      body: {
        protocol,
        capabilities: [...this.#share.capabilities],
        info,
        limits,
        allowed_models: inbound.allowedModels,
      },
    });
  }

  #openCall(server: BackendServer, id: string, text: string): void {
    if (this.#open.has(id)) throw new RollpoolError("PROTOCOL_ERROR", "That call is already open.");
    this.#open.set(id, text.length);
    this.#settingsLength += text.length;
    if (this.#open.size > MAX_OPEN_CALLS || this.#settingsLength > MAX_SETTINGS_LENGTH)
      throw new RollpoolError("LIMIT_EXCEEDED", "Too many calls are open on one connection. Make fewer at once.");
    const { pool, inbound } = this.#host;
    const settings = inbound.settings(text, pool.info, pool.limits);
    this.#host.noteRoutes(settings);
    server.open(id, settings);
  }

  #beat(): void {
    if (++this.#silentBeats > (this.#life.state === "new" ? 5 : MAX_SILENT_BEATS)) return void this.#socket.terminate();
    this.#socket.ping();
    if (this.#life.state === "open") this.#sendStats();
  }

  #sendStats(): void {
    const stats = this.#host.pool.stats();
    this.#send({
      op: "beat",
      body: JSON.stringify({ ...stats, workers: stats.workers.map((one) => ({ ...one, pid: null })) }),
    });
  }

  #end(): void {
    this.#life = { state: "ended" };
    clearInterval(this.#timer);
    void this.#share.close();
  }
}
