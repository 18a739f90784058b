// Serves whole calls as JSON, so that a client need not implement a run's ordering and statistics. See docs/python.md.
import type { WebSocket } from "ws";
import { z } from "zod";
import { exchangeSchema } from "../../backend/protocol/network.js";
import { BackendEnvironment } from "../../client/backend-environment.js";
import { cancelled, RollpoolError, wrapError } from "../../core/errors.js";
import { jsonObjectSchema } from "../../core/json.js";
import { suggest, validate, wholeNumber } from "../../core/validation.js";
import type { Price } from "../../records/price.js";
import type { Host, Protocol } from "../core/host.js";
import { parseBounded } from "../http/json.js";
import { Outbox } from "../http/outbox.js";
import { OpenCall } from "./open-call.js";
import { OPERATIONS, type OperationContext, STREAMING_OPS } from "./operations.js";
import { camelCased, type WireModel } from "./options.js";
import { Relays } from "./relays.js";
import { runDirOnHost } from "./run-dir.js";

const PING_EVERY_MS = 10_000;
const MAX_UNANSWERED_PINGS = 12;
const MAX_OPEN_CALLS = 4096;
const MAX_OPEN_STREAMS = 64;
/** The most characters that the messages of one connection's open calls may have in all. */
const MAX_HELD_LENGTH = 2 ** 28;

/** The WebSocket close code for a message that breaks the protocol. */
const POLICY_VIOLATION = 1008;

const id = wholeNumber(0);
const messageSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("call"), id, op: z.string().max(100), args: z.record(z.string(), z.unknown()) }),
  z.object({ type: z.literal("more"), id, count: wholeNumber(1, 2 ** 20) }),
  z.object({ type: z.literal("tell"), id, data: jsonObjectSchema }),
  z.object({ type: z.literal("cancel"), id }),
  z.object({ type: z.literal("model_reply"), model_call: id, exchange: exchangeSchema }),
]);
type Message = z.output<typeof messageSchema>;

export function callsProtocol(host: Host): Protocol {
  const connections = new Set<CallsConnection>();
  const accept = (socket: WebSocket): void => {
    const connection = new CallsConnection(host, socket);
    connections.add(connection);
    socket.on("close", async () => {
      await connection.end();
      connections.delete(connection);
    });
  };
  return {
    sockets: { "/rollpool/calls/v1": { accept } },
    isBusy: () => [...connections].some((connection) => connection.isFinishing),
    close: () => Promise.all([...connections].map((connection) => connection.end())),
  };
}

/** One client's socket, with the calls that it has open. */
class CallsConnection {
  readonly #host: Host;
  readonly #socket: WebSocket;
  readonly #env: BackendEnvironment;
  readonly #outbox: Outbox;
  readonly #relays: Relays;
  readonly #calls = new Map<number, OpenCall>();
  readonly #pingTimer = setInterval(() => this.#ping(), PING_EVERY_MS);
  #heldLength = 0;
  #openStreams = 0;
  #unansweredPings = 0;
  #isSocketFull = false;

  constructor(host: Host, socket: WebSocket) {
    const backend = host.newClientBackend();
    this.#host = host;
    this.#socket = socket;
    this.#env = new BackendEnvironment(backend);
    this.#relays = new Relays(host, (message) => this.#send(message));
    this.#outbox = new Outbox(socket, (full) => {
      this.#isSocketFull = full;
      backend.setPaused(full);
      for (const call of this.#calls.values()) call.wake();
    });
    socket.on("message", (data: Buffer) => this.#receive(data.toString()));
    socket.on("pong", () => {
      this.#unansweredPings = 0;
    });
  }

  get isFinishing(): boolean {
    return [...this.#calls.values()].some((call) => call.isFinishing);
  }

  get #isOpen(): boolean {
    return this.#socket.readyState === this.#socket.OPEN;
  }

  #send(message: object): void {
    if (this.#isOpen) this.#outbox.send(JSON.stringify(message));
  }

  #sendError(id: number | null, thrown: unknown): void {
    const { code, message } = wrapError(thrown, "INTERNAL", "The call failed");
    if (code !== "CANCELLED") this.#host.countRefusal(code);
    this.#send({ type: "error", id, code, message });
  }

  #receive(text: string): void {
    if (!this.#isOpen) return;
    this.#unansweredPings = 0;
    try {
      const parsed = parseBounded(text, this.#host.pool.limits);
      this.#handle(validate(messageSchema, parsed, "PROTOCOL_ERROR", "A message is not valid"), text.length);
    } catch (thrown) {
      // The message cannot be tied to a call. The connection is closed so that the client does not wait for ever.
      this.#sendError(null, thrown);
      this.#socket.close(POLICY_VIOLATION);
      void this.end();
    }
  }

  #handle(message: Message, length: number): void {
    switch (message.type) {
      case "call":
        if (this.#calls.has(message.id)) throw new RollpoolError("PROTOCOL_ERROR", "That id is in use.");
        void this.#run(message, length);
        break;
      case "more":
        this.#calls.get(message.id)?.want(message.count);
        break;
      case "cancel":
        this.#calls.get(message.id)?.stop(cancelled());
        break;
      case "tell":
        this.#tell(message);
        break;
      case "model_reply":
        this.#relays.settle(message.model_call, message.exchange);
        break;
    }
  }

  /** A `tell` that its call refuses ends that call, and not the connection. */
  #tell({ id, data }: Extract<Message, { type: "tell" }>): void {
    const call = this.#calls.get(id);
    try {
      call?.onTell(data);
    } catch (thrown) {
      call?.stop(thrown);
    }
  }

  async #run({ id, op, args }: Extract<Message, { type: "call" }>, length: number): Promise<void> {
    const call = new OpenCall();
    this.#calls.set(id, call);
    this.#heldLength += length;
    if (STREAMING_OPS.has(op)) this.#openStreams++;
    try {
      const operation = OPERATIONS.get(op);
      if (!operation) {
        throw new RollpoolError("PROTOCOL_ERROR", `There is no such op.${suggest(op, [...OPERATIONS.keys()])}`);
      }
      this.#checkLimits(op);
      const data = await operation(args, this.#contextOf(id, call));
      this.#send({ type: "result", id, data });
    } catch (thrown) {
      this.#sendError(id, call.signal.aborted ? call.signal.reason : thrown);
    } finally {
      call.stop(cancelled());
      this.#calls.delete(id);
      this.#heldLength -= length;
      if (STREAMING_OPS.has(op)) this.#openStreams--;
    }
  }

  /** Throws if the call that was just counted takes the connection past one of its limits. */
  #checkLimits(op: string): void {
    const tooManyCalls = this.#calls.size > MAX_OPEN_CALLS;
    const tooManyStreams = STREAMING_OPS.has(op) && this.#openStreams > MAX_OPEN_STREAMS;
    // A lone call is let in at any length, since the size limit of one message already bounds it.
    const tooMuchHeld = this.#calls.size > 1 && this.#heldLength > MAX_HELD_LENGTH;
    if (tooManyCalls || tooManyStreams || tooMuchHeld) {
      throw new RollpoolError("LIMIT_EXCEEDED", "Too much is in flight on one connection. Make fewer calls at once.");
    }
  }

  #contextOf(id: number, call: OpenCall): OperationContext {
    const { signal } = call;
    const choose = (model: WireModel): { client: object; model: string; price?: Price } => ({
      client: this.#relays.route(id, model, signal),
      model: model.name,
      ...(model.price && { price: model.price }),
    });
    return {
      env: this.#env,
      signal,
      options: ({ model, models, ...rest }) => ({
        ...camelCased(rest),
        ...(typeof model === "object" ? choose(model) : { model }),
        models: Object.fromEntries(Object.entries(models).map(([role, other]) => [role, choose(other)])),
        signal,
      }),
      locate: (runDir) => runDirOnHost(runDir, this.#host.settings),
      emit: async (data) => {
        await call.waitToSend(() => this.#isSocketFull);
        this.#send({ type: "item", id, data });
      },
      emitLazily: async (make) => {
        await call.waitToSend(() => this.#isSocketFull);
        this.#send({ type: "item", id, data: await make() });
      },
      markFinishing: () => {
        call.isFinishing = true;
      },
      offerFeed: (feed) => {
        call.feed = feed;
      },
      feedOf: (otherId) => this.#calls.get(otherId)?.feed,
      tellOperator: (notice) => this.#host.pool.emitNotice?.(notice),
      onTell: (listener) => {
        call.onTell = listener;
      },
    };
  }

  #ping(): void {
    this.#unansweredPings++;
    if (this.#unansweredPings > MAX_UNANSWERED_PINGS) this.#socket.terminate();
    else this.#socket.ping();
  }

  /** Stops every call, and resolves once they have ended. A feed may still have its record to finish. */
  end(): Promise<void> {
    clearInterval(this.#pingTimer);
    for (const call of this.#calls.values()) call.stop(cancelled());
    return this.#env.close();
  }
}
