// Whole calls as JSON, for clients that should not repeat a run's ordering and statistics. See docs/python.md.
import type { WebSocket } from "ws";
import { z } from "zod";
import { exchangeSchema } from "../../backend/protocol/network.js";
import { BackendEnvironment } from "../../client/backend-environment.js";
import { cancelled, RollpoolError, wrapError } from "../../core/errors.js";
import { jsonObjectSchema } from "../../core/json.js";
import { suggest, validate, wholeNumber } from "../../core/validation.js";
import type { Host, Protocol } from "../core/host.js";
import { parseBounded } from "../http/json.js";
import { Outbox } from "../http/outbox.js";
import { OpenCall } from "./open-call.js";
import { OPERATIONS, type OperationContext, STREAMING } from "./operations.js";
import { camelCased, type WireModel } from "./options.js";
import { Relays } from "./relays.js";

const BEAT_MS = 10_000;
const MAX_SILENT_BEATS = 12;
const MAX_OPEN_CALLS = 4096;
const MAX_OPEN_STREAMS = 64;
const MAX_HELD_LENGTH = 2 ** 28;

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
    socket.on("close", () => connections.delete(connection));
  };
  return {
    sockets: { "/rollpool/calls/v1": { accept } },
    isBusy: () => [...connections].some((connection) => connection.isFinishing),
  };
}

class CallsConnection {
  readonly #host: Host;
  readonly #socket: WebSocket;
  readonly #env: BackendEnvironment;
  readonly #outbox: Outbox;
  readonly #relays: Relays;
  readonly #calls = new Map<number, OpenCall>();
  readonly #timer = setInterval(() => this.#beat(), BEAT_MS);
  #heldLength = 0;
  #streams = 0;
  #silentBeats = 0;
  #full = false;

  constructor(host: Host, socket: WebSocket) {
    const share = host.newShare();
    this.#host = host;
    this.#socket = socket;
    this.#env = new BackendEnvironment(share);
    this.#relays = new Relays(host, (message) => this.#send(message));
    this.#outbox = new Outbox(socket, (full) => {
      this.#full = full;
      share.setPaused(full);
      for (const call of this.#calls.values()) call.want(0);
    });
    socket.on("message", (data: Buffer) => this.#receive(data.toString()));
    socket.on("pong", () => (this.#silentBeats = 0));
    socket.on("close", () => this.#end());
  }

  get isFinishing(): boolean {
    return [...this.#calls.values()].some((call) => call.finishing);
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
    this.#silentBeats = 0;
    try {
      const parsed = parseBounded(text, this.#host.pool.limits);
      this.#handle(validate(messageSchema, parsed, "PROTOCOL_ERROR", "A message is not valid"), text.length);
    } catch (thrown) {
      // No one call can be blamed, and its client would wait for ever.
      this.#sendError(null, thrown);
      this.#socket.close(1008);
      this.#end();
    }
  }

  #handle(message: Message, length: number): void {
    if (message.type === "model_reply") return void this.#relays.settle(message.model_call, message.exchange);
    const call = this.#calls.get(message.id);
    if (message.type === "call") {
      if (call) throw new RollpoolError("PROTOCOL_ERROR", "That id is in use.");
      void this.#run(message, length);
    } else if (message.type === "more") call?.want(message.count);
    else if (message.type === "cancel") call?.stop(cancelled());
    else {
      try {
        call?.listener(message.data);
      } catch (thrown) {
        call?.stop(thrown);
      }
    }
  }

  async #run({ id, op, args }: Extract<Message, { type: "call" }>, length: number): Promise<void> {
    const call = new OpenCall();
    this.#calls.set(id, call);
    this.#heldLength += length;
    if (STREAMING.has(op)) this.#streams++;
    try {
      const operation = OPERATIONS.get(op);
      if (!operation)
        throw new RollpoolError("PROTOCOL_ERROR", `There is no such op.${suggest(op, [...OPERATIONS.keys()])}`);
      if (
        this.#calls.size > MAX_OPEN_CALLS ||
        (STREAMING.has(op) && this.#streams > MAX_OPEN_STREAMS) ||
        (this.#calls.size > 1 && this.#heldLength > MAX_HELD_LENGTH)
      )
        throw new RollpoolError("LIMIT_EXCEEDED", "Too much is in flight on one connection. Make fewer calls at once.");
      this.#send({ type: "result", id, data: await operation(args, this.#contextOf(id, call)) });
    } catch (thrown) {
      this.#sendError(id, call.signal.aborted ? call.signal.reason : thrown);
    } finally {
      call.stop(cancelled());
      this.#calls.delete(id);
      this.#heldLength -= length;
      if (STREAMING.has(op)) this.#streams--;
    }
  }

  #contextOf(id: number, call: OpenCall): OperationContext {
    const { signal } = call;
    const choose = (model: WireModel): { client: object; model: string } => ({
      client: this.#relays.route(id, model, signal),
      model: model.name,
    });
    return {
      env: this.#env,
      signal,
      options: ({ model, models, ...rest }) => ({
        ...camelCased(rest),
        ...(typeof model === "object" ? choose(model) : { model }),
        models: Object.fromEntries(Object.entries(models).map(([role, one]) => [role, choose(one)])),
        signal,
      }),
      emit: async (data) => {
        await call.turn(() => this.#full);
        this.#send({ type: "item", id, data });
      },
      emitLazily: async (make) => {
        await call.turn(() => this.#full);
        this.#send({ type: "item", id, data: await make() });
      },
      finishing: () => (call.finishing = true),
      onTold: (listener) => (call.listener = listener),
    };
  }

  #beat(): void {
    if (++this.#silentBeats > MAX_SILENT_BEATS) this.#socket.terminate();
    else this.#socket.ping();
  }

  #end(): void {
    clearInterval(this.#timer);
    for (const call of this.#calls.values()) call.stop(cancelled());
    void this.#env.close();
  }
}
