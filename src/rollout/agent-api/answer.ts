// Answers a request once its model call has ended, and keeps the connection alive until then.

import type { AnswerWriter, Dialect } from "./dialects/dialect.js";
import { failureResponse } from "./failure.js";
import type { Attempt, Outcome } from "./retried-calls.js";

export interface KeepAlive {
  /** How long the status is held back. An error that comes within this time gets its own status. */
  afterMs: number;
  everyMs: number;
}

export const KEEP_ALIVE: KeepAlive = { afterMs: 15_000, everyMs: 5000 };

const STREAM_HEADERS = { "content-type": "text/event-stream", "cache-control": "no-cache" };
const JSON_HEADERS = { "content-type": "application/json" };

export interface PendingAnswer {
  attempt: Attempt;
  dialect: Dialect;
  writer: AnswerWriter;
  isStreamed: boolean;
  /** Aborts when the agent hangs up. The model call goes on, since a retry may come for it. */
  signal: AbortSignal;
  keepAlive: KeepAlive;
}

/** Rejects, as `fetch` does, if the agent hangs up first. */
export async function answer(pending: PendingAnswer): Promise<Response> {
  const { attempt, dialect, writer, isStreamed, signal } = pending;
  const outcome = await waitBriefly(pending);
  const headers = isStreamed ? STREAM_HEADERS : JSON_HEADERS;
  signal.throwIfAborted();
  if (!outcome) return new Response(slowBody(pending), { headers });
  attempt.leave(true);
  if ("failure" in outcome) return failureResponse(outcome.failure, dialect.errorBody(outcome.failure));
  return new Response(isStreamed ? writer.events(outcome.reply) : JSON.stringify(writer.body(outcome.reply)), {
    headers,
  });
}

/** Resolves to undefined if the agent hangs up, or if it is time for a keep-alive. */
function waitBriefly({ attempt, signal, keepAlive }: PendingAnswer): Promise<Outcome | undefined> {
  return new Promise((resolve) => {
    const end = (outcome?: Outcome): void => {
      clearTimeout(timer);
      signal.removeEventListener("abort", hangUp);
      resolve(outcome);
    };
    const hangUp = (): void => {
      attempt.leave(false);
      end();
    };
    const timer = setTimeout(end, keepAlive.afterMs);
    signal.addEventListener("abort", hangUp);
    if (signal.aborted) hangUp();
    void attempt.outcome.then(end);
  });
}

/** JSON may begin with white space, so that is the keep-alive of an answer that is not streamed. */
function slowBody({ attempt, writer, isStreamed, signal, keepAlive }: PendingAnswer): ReadableStream<Uint8Array> {
  let controller: ReadableStreamDefaultController<Uint8Array>;
  let timer: NodeJS.Timeout | undefined;
  const send = (text: string): void => controller.enqueue(Buffer.from(text));
  const sendKeepAlive = (): void => {
    // Keep-alives must not pile up for an agent that does not read them.
    if ((controller.desiredSize ?? 0) > 0) send(isStreamed ? writer.keepAlive() : "\n");
  };
  const leave = (wasAnswered: boolean): void => {
    clearInterval(timer);
    timer = undefined;
    signal.removeEventListener("abort", hangUp);
    attempt.leave(wasAnswered);
  };
  const breakOff = (reason: unknown): void => {
    leave(false);
    controller.error(reason);
  };
  const hangUp = (): void => breakOff(signal.reason);
  const finish = (outcome: Outcome): void => {
    if (!timer) return;
    if ("reply" in outcome)
      send(isStreamed ? writer.events(outcome.reply) : JSON.stringify(writer.body(outcome.reply)));
    else if (isStreamed) send(writer.failureEvents(outcome.failure));
    // An SDK would take any whole body after a status of 200 for a reply.
    else throw new Error(outcome.failure.message);
    // A failure has come too late for its status, so the same request gets it again with one.
    leave("reply" in outcome);
    controller.close();
  };
  return new ReadableStream({
    start(given) {
      controller = given;
      timer = setInterval(sendKeepAlive, keepAlive.everyMs);
      signal.addEventListener("abort", hangUp);
      sendKeepAlive();
      attempt.outcome.then(finish).catch(breakOff);
    },
    cancel: () => leave(false),
  });
}
