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
import { readCallSettings } from "../core/call-settings.js";
import type { ClientBackend } from "../core/client-backend.js";
import type { Host, Protocol } from "../core/host.js";
import { Outbox } from "../http/outbox.js";

const HEARTBEAT_MS = 2000;
const MAX_BEATS_BEFORE_HELLO = 5;
/** The limit is generous because a client's event loop may be blocked. A client that is dropped connects again. */
const MAX_SILENT_BEATS = 60;
const MAX_OPEN_CALLS = 100_000;
/** The limit on the settings of all the calls that are open on one connection. */
const MAX_SETTINGS_LENGTH = 2 ** 27;
/** The WebSocket close code for a message that breaks the endpoint's rules. */
const POLICY_VIOLATION = 1008;

/** The protocol that `EnvClient.connect` speaks, which uses the same frames as a pool and its workers. */
export function framesProtocol(host: Host): Protocol {
  return {
    sockets: {
      [FRAMES_PATH]: { maxMessageBytes: CHUNK_BYTES, accept: (socket) => new FramesConnection(host, socket) },
    },
  };
}

/** A connection is new until its client has said hello. */
type ConnectionState = { state: "new" | "ended" } | { state: "open"; server: BackendServer };

class FramesConnection {
  readonly #host: Host;
  readonly #socket: WebSocket;
  readonly #backend: ClientBackend;
  readonly #reader: FrameReader;
  readonly #writer: FrameWriter<FromServer | FromHost>;
  readonly #heartbeatTimer = setInterval(() => this.#heartbeat(), HEARTBEAT_MS);
  /** The length of each open call's settings. */
  readonly #openCalls = new Map<string, number>();
  #settingsLength = 0;
  #current: ConnectionState = { state: "new" };
  #silentBeats = 0;

  constructor(host: Host, socket: WebSocket) {
    this.#host = host;
    this.#socket = socket;
    this.#backend = host.newClientBackend();
    this.#reader = new FrameReader(host.pool.limits.maxFrameBytes);
    const outbox = new Outbox(socket, (full) => this.#backend.setPaused(full));
    this.#writer = new FrameWriter((bytes) => {
      for (const chunk of chunksOf(bytes)) outbox.send(chunk);
    });
    socket.on("message", (data: Buffer) => this.#receive(data));
    socket.on("pong", () => {
      this.#silentBeats = 0;
    });
    socket.on("close", () => this.#end());
  }

  #send(frame: FromServer | FromHost): void {
    if (this.#current.state !== "ended") this.#writer.send(frame);
  }

  #receive(chunk: Buffer): void {
    this.#silentBeats = 0;
    if (this.#current.state === "ended") return;
    try {
      for (const raw of this.#reader.push(chunk)) {
        this.#handle(validate(toHostSchema, decodeFrame(raw), "PROTOCOL_ERROR", "A frame is not valid"));
      }
    } catch (thrown) {
      this.#refuse(wrapError(thrown, "PROTOCOL_ERROR", "A frame could not be read"));
    }
  }

  /** Tells the client why its connection is being closed, and closes it. */
  #refuse({ code, message }: RollpoolError): void {
    this.#host.countRefusal(code);
    this.#send({ op: "refused", body: { code, message } });
    this.#writer.flush();
    this.#end();
    this.#socket.close(POLICY_VIOLATION);
  }

  #handle(frame: ToHost): void {
    const current = this.#current;
    if (current.state === "new" && frame.op === "hello") this.#greet(frame.body);
    else if (current.state === "open" && frame.op !== "hello") this.#serve(current.server, frame);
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
    this.#settingsLength -= this.#openCalls.get(id) ?? 0;
    this.#openCalls.delete(id);
  }

  #greet({ protocol, capabilities }: Extract<ToHost, { op: "hello" }>["body"]): void {
    if (protocol !== PROTOCOL_VERSION) {
      const message = `The host speaks protocol ${PROTOCOL_VERSION}, and the client ${protocol}. Upgrade the older one.`;
      throw new RollpoolError("PROTOCOL_ERROR", message);
    }
    const { pool, allowlist } = this.#host;
    const peer = { send: (frame: FromServer) => this.#send(frame), capabilities: usableOverNetwork(capabilities) };
    this.#current = { state: "open", server: new BackendServer(this.#backend, peer) };
    this.#sendStats();
    this.#send({
      op: "ready",
      body: {
        protocol,
        capabilities: [...this.#backend.capabilities],
        info: JSON.stringify(pool.info),
        limits: JSON.stringify(pool.limits),
        allowed_models: allowlist.baseUrls,
      },
    });
  }

  #openCall(server: BackendServer, id: string, text: string): void {
    if (this.#openCalls.has(id)) throw new RollpoolError("PROTOCOL_ERROR", "That call is already open.");
    this.#openCalls.set(id, text.length);
    this.#settingsLength += text.length;
    if (this.#openCalls.size > MAX_OPEN_CALLS || this.#settingsLength > MAX_SETTINGS_LENGTH) {
      throw new RollpoolError("LIMIT_EXCEEDED", "Too many calls are open on one connection. Make fewer at once.");
    }
    const { pool, allowlist } = this.#host;
    const settings = readCallSettings(text, pool, allowlist);
    this.#host.noteRoutes(settings);
    server.open(id, settings);
  }

  #heartbeat(): void {
    this.#silentBeats++;
    const maxSilentBeats = this.#current.state === "new" ? MAX_BEATS_BEFORE_HELLO : MAX_SILENT_BEATS;
    if (this.#silentBeats > maxSilentBeats) {
      this.#socket.terminate();
      return;
    }
    this.#socket.ping();
    if (this.#current.state === "open") this.#sendStats();
  }

  #sendStats(): void {
    const stats = this.#host.pool.stats();
    // A process id is of no use on another machine.
    const workers = stats.workers.map((worker) => ({ ...worker, pid: null }));
    this.#send({ op: "beat", body: JSON.stringify({ ...stats, workers }) });
  }

  #end(): void {
    this.#current = { state: "ended" };
    clearInterval(this.#heartbeatTimer);
    void this.#backend.close();
  }
}
