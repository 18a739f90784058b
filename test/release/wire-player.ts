// Plays a released client's side of a recording at a host. wire/record.mjs describes the recordings' format.
import { readFileSync } from "node:fs";
import { expect, vi } from "vitest";
import { WebSocket } from "ws";
import { FRAMES_PATH } from "./wire/codec.mjs";
import { mask } from "./wire/mask.mjs";
import { PROTOCOLS, type Protocol } from "./wire-protocols.js";

/** The released frames client drops a connection on which one WebSocket message is larger than this. */
const MAX_CHUNK_BYTES = 2 ** 18;
const WAIT = { timeout: 60_000, interval: 5 };

interface ModelCall {
  callId: unknown;
  role: string;
  request: unknown;
  cancelled: boolean;
}

/** All that a host has said on one socket, without the order and the ids that are the host's to choose. */
class Transcript {
  readonly answers: Record<string, object[]> = {};
  readonly modelCalls = new Map<unknown, ModelCall>();

  add(meaning, masked) {
    if (meaning.kind === "answer") {
      this.answers[meaning.subject] ??= [];
      this.answers[meaning.subject].push(masked);
    } else if (meaning.kind === "model call") {
      const { id, callId, role, request } = meaning;
      // A permit or an overload notice has no request.
      this.modelCalls.set(id, { callId, role, request: request && JSON.parse(request), cancelled: false });
    } else if (meaning.kind === "model cancel") {
      this.modelCalls.get(meaning.id).cancelled = true;
    }
  }

  includes(other: Transcript) {
    const hasAnswers = Object.entries(other.answers).every(
      ([subject, answers]) => this.answers[subject]?.length >= answers.length,
    );
    return hasAnswers && this.modelCalls.size >= other.modelCalls.size;
  }
}

/** Tells model calls apart by what they ask, since ids and the order of keys are the host's to choose. */
function questionOf({ role, request }: ModelCall) {
  return JSON.stringify([role, request.model, request.messages?.map(({ content }) => content)]);
}

function sortedModelCalls({ modelCalls }: Transcript) {
  return [...modelCalls.values()].sort((one, other) => questionOf(one).localeCompare(questionOf(other)));
}

/** A host may offer more than the release did, so its `ready` need only include the recorded capabilities. */
function allowingMoreCapabilities(message) {
  if (message.op !== "ready") return message;
  return { ...message, body: { ...message.body, capabilities: expect.arrayContaining(message.body.capabilities) } };
}

/** The recording's model calls, each with the client's reply if it sent one. */
function recordedReplies(protocol: Protocol, events) {
  const transcript = new Transcript();
  const replies = new Map();
  for (const { host, client } of events) {
    if (host) transcript.add(protocol.meaningOf(host), host);
    if (client) replies.set(protocol.repliesTo(client), client);
  }
  return [...transcript.modelCalls].map(([id, call]) => ({ ...call, reply: replies.get(id) }));
}

/** One connection of the recorded client. */
class PlayedSocket {
  readonly #protocol: Protocol;
  readonly #socket: WebSocket;
  readonly #unusedReplies;
  /** Replies that the recorded client sent only after the host had cancelled their model call. */
  readonly #lateReplies = new Map();
  readonly #expected = new Transcript();
  readonly #heard = new Transcript();
  #failure: unknown;

  constructor(hostUrl: string, path: string, events) {
    this.#protocol = PROTOCOLS[path];
    this.#unusedReplies = recordedReplies(this.#protocol, events);
    this.#socket = new WebSocket(hostUrl + path, path === FRAMES_PATH ? { maxPayload: MAX_CHUNK_BYTES } : {});
    const read = this.#protocol.newReader();
    this.#socket.on("message", (chunk: Buffer) => {
      try {
        for (const message of read(chunk)) this.#receive(message);
      } catch (error) {
        this.#failure ??= error;
      }
    });
    this.#socket.on("error", (error) => {
      this.#failure ??= error;
    });
    this.#socket.on("close", (code) => {
      this.#failure ??= new Error(`The host closed the socket with ${code}.`);
    });
  }

  #receive(message) {
    const known = this.#protocol.fields[this.#protocol.nameOf(message)];
    expect(known, `A released client cannot use ${JSON.stringify(message)}`).toBeDefined();
    expect(Object.keys(message).sort()).toEqual(known.toSorted());
    const meaning = this.#protocol.meaningOf(message);
    this.#heard.add(meaning, mask(message));
    if (meaning.kind === "model call") this.#answerModelCall(meaning.id);
    if (meaning.kind === "model cancel") this.#reply(meaning.id, this.#lateReplies.get(meaning.id));
  }

  #answerModelCall(id) {
    const question = questionOf(this.#heard.modelCalls.get(id));
    const at = this.#unusedReplies.findIndex((call) => questionOf(call) === question);
    if (at < 0) throw new Error(`The released host made no model call ${question}, or made fewer.`);
    const [{ cancelled, reply }] = this.#unusedReplies.splice(at, 1);
    if (cancelled) this.#lateReplies.set(id, reply);
    else this.#reply(id, reply);
  }

  #reply(id, recorded: string | undefined) {
    if (recorded !== undefined) this.#socket.send(this.#protocol.readdress(recorded, id));
  }

  async #waitUntil(condition: () => boolean) {
    await vi
      .waitUntil(() => this.#failure || condition(), WAIT)
      .catch((timeout) => {
        // The difference says more than the timeout does.
        this.#compare();
        throw timeout;
      });
    if (this.#failure) throw this.#failure;
  }

  /** Waits until the host has said as much as the released one had at this point of the recording. */
  catchUp() {
    return this.#waitUntil(() => this.#socket.readyState === WebSocket.OPEN && this.#heard.includes(this.#expected));
  }

  expectMessage(message) {
    this.#expected.add(this.#protocol.meaningOf(message), allowingMoreCapabilities(message));
  }

  /** Replies to model calls are skipped here, since each is sent when the host asks for it. */
  async send(recorded: string) {
    if (this.#protocol.repliesTo(recorded) !== undefined) return;
    await this.catchUp();
    this.#socket.send(this.#protocol.dataOf(recorded));
  }

  /** Records may gain keys, which a released client ignores. Every key that it was sent must keep its value. */
  #compare() {
    expect(this.#heard.answers).toMatchObject(this.#expected.answers);
    expect(Object.keys(this.#heard.answers).sort()).toEqual(Object.keys(this.#expected.answers).sort());
    expect(sortedModelCalls(this.#heard)).toEqual(sortedModelCalls(this.#expected));
  }

  async finish() {
    await this.catchUp();
    // A last message such as `release` has no answer. The pong shows that the host took it and kept the connection.
    let ponged = false;
    this.#socket.once("pong", () => {
      ponged = true;
    });
    this.#socket.ping();
    const cancelCount = ({ modelCalls }: Transcript) =>
      [...modelCalls.values()].filter((call) => call.cancelled).length;
    await this.#waitUntil(() => ponged && cancelCount(this.#heard) >= cancelCount(this.#expected));
    this.#compare();
  }

  close() {
    this.#socket.terminate();
  }
}

export function readRecording(file: URL) {
  const lines = readFileSync(file, "utf8").trimEnd().split("\n");
  const [{ args }, ...events] = lines.map((line) => JSON.parse(line));
  return { args, events };
}

/** Rejects unless the host answers the recorded client as the released host did. */
export async function play(hostUrl: string, events) {
  const sockets: PlayedSocket[] = [];
  try {
    for (const { get, socket, path, client, host } of events) {
      if (get) {
        const response = await fetch(hostUrl + get);
        expect(await response.json()).toMatchObject(host);
      } else if (path) {
        const ownEvents = events.filter((event) => event.socket === socket);
        sockets[socket] = new PlayedSocket(hostUrl, path, ownEvents);
      } else if (client) {
        await sockets[socket].send(client);
      } else {
        sockets[socket].expectMessage(host);
      }
    }
    for (const socket of sockets) await socket.finish();
  } finally {
    for (const socket of sockets) socket.close();
  }
}
