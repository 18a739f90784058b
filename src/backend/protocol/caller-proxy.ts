import type { Admission, AdmissionRequest, Caller, Grant } from "../../records/call.js";
import type { CallerAnswer, CallerQuestion, ToCaller } from "./messages.js";

/** Stands in for a caller that is at the other end of a channel. `PeerCalls` is that other end. */
export class CallerProxy {
  readonly #send: (frame: ToCaller) => void;
  readonly #idPrefix: string;
  /** How to settle each question that has not been answered. */
  readonly #unanswered = new Map<string, (answer: CallerAnswer) => void>();
  #questionCount = 0;

  constructor(send: (frame: ToCaller) => void, idPrefix: string) {
    this.#send = send;
    this.#idPrefix = idPrefix;
  }

  callerOf(call_id: string): Caller {
    return {
      callModel: async ({ role, replica, request }, signal) => {
        const body = replica === undefined ? { call_id, role, request } : { call_id, role, replica, request };
        const answer = await this.#ask({ op: "model_call", request_id: this.#nextId(), body }, signal);
        if (answer?.op === "model_reply") return answer.body;
        return { kind: "threw", code: "CANCELLED", message: "The model call was cancelled." };
      },
      waitForPermit: async (signal) => {
        const answer = await this.#ask({ op: "permit", request_id: this.#nextId(), body: { call_id } }, signal);
        return answer?.op === "permit_reply" && answer.body.granted;
      },
      waitForSlots: async (request, signal) => {
        const answer = await this.#ask(
          { op: "slots", request_id: this.#nextId(), body: { call_id, ...request } },
          signal,
        );
        return answer?.op === "slots_reply" ? answer.body.held : request.has;
      },
      waitForVersion: async (known, signal) => {
        const answer = await this.#ask({ op: "version", request_id: this.#nextId(), body: { call_id, known } }, signal);
        return answer?.op === "version_reply" ? answer.body.version : null;
      },
      requestAdmission: (request) => this.#requestAdmission(call_id, request),
      notify: (notice) => this.#send({ op: "notice", body: { call_id, notice } }),
    };
  }

  /** An answer to a question that was cancelled is dropped. */
  receive(answer: CallerAnswer): void {
    this.#unanswered.get(answer.request_id)?.(answer);
  }

  #requestAdmission(call_id: string, { role, isUnderWay }: AdmissionRequest): Admission {
    const request_id = this.#nextId();
    const granted = new Promise<Grant | null>((resolve) => {
      this.#unanswered.set(request_id, (answer) => resolve(answer.op === "admit_reply" ? answer.body : null));
    });
    this.#send({ op: "admit", request_id, body: { call_id, role, is_under_way: isUnderWay } });
    return {
      granted,
      end: (how) => {
        this.#unanswered.delete(request_id);
        this.#send({ op: "admit_end", request_id, body: how });
      },
    };
  }

  #nextId(): string {
    this.#questionCount++;
    return `${this.#idPrefix}${this.#questionCount}`;
  }

  /** Resolves to undefined if the signal aborts first. */
  #ask(question: CallerQuestion, signal: AbortSignal): Promise<CallerAnswer | undefined> {
    if (signal.aborted) return Promise.resolve(undefined);
    const { request_id } = question;
    return new Promise((resolve) => {
      const settle = (answer: CallerAnswer | undefined): void => {
        this.#unanswered.delete(request_id);
        signal.removeEventListener("abort", cancel);
        resolve(answer);
      };
      const cancel = (): void => {
        this.#send({ op: "cancel", request_id });
        settle(undefined);
      };
      signal.addEventListener("abort", cancel);
      this.#unanswered.set(request_id, settle);
      this.#send(question);
    });
  }
}
