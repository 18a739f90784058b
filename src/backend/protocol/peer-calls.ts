import type { Admission, AdmissionEnd, Call, Caller, Exchange } from "../../records/call.js";
import type { CallerAnswer, CallerQuestion, ToCaller, ToServer } from "./messages.js";

type AdmitFrame = Extract<CallerQuestion, { op: "admit" }>;
type Question = Exclude<CallerQuestion, AdmitFrame>;

const MAX_SECRETS = 1000;
const CALL_ENDED: Exchange = { kind: "threw", code: "CANCELLED", message: "The call has ended." };

/** The calls that one worker, host or cluster has been told of. It answers what that peer asks of their callers. */
export class PeerCalls {
  /** The keys that the peer was given, newest last. They outlast their calls, since a worker's last output may hold one. */
  readonly secrets = new Set<string>();
  readonly #send: (frame: ToServer) => void;
  readonly #callers = new Map<string, Caller>();
  /** How to cancel each question that is being answered. */
  readonly #answering = new Map<string, AbortController>();
  /** The peer's model calls that wait for a place at their server, or hold one. */
  readonly #admissions = new Map<string, Admission>();

  constructor(send: (frame: ToServer) => void) {
    this.#send = send;
  }

  has(call: Call): boolean {
    return this.#callers.has(call.id);
  }

  /** Settings travel once to each peer, and not with every group. */
  open(call: Omit<Call, "settings"> & { settings: object }, secrets: readonly string[] = []): void {
    this.#callers.set(call.id, call.caller);
    this.#remember(secrets);
    this.#send({ op: "open", body: { call_id: call.id, settings: JSON.stringify(call.settings) } });
  }

  #remember(secrets: readonly string[]): void {
    for (const secret of secrets) {
      // Adding a key again moves it to the end.
      this.secrets.delete(secret);
      this.secrets.add(secret);
    }
    for (const oldest of this.secrets) {
      if (this.secrets.size <= MAX_SECRETS) break;
      this.secrets.delete(oldest);
    }
  }

  release(call: Call): void {
    if (this.#callers.delete(call.id)) this.#send({ op: "release", body: { call_id: call.id } });
  }

  receive(frame: ToCaller): void {
    if (frame.op === "cancel") this.#cancel(frame.request_id);
    else if (frame.op === "notice") this.#callers.get(frame.body.call_id)?.notify(frame.body.notice);
    else if (frame.op === "admit") void this.#admit(frame);
    else if (frame.op === "admit_end") this.#endAdmission(frame.request_id, frame.body);
    else void this.#answer(frame);
  }

  /** A node that asks again, because the answer may have been lost, is answered again and keeps its one place. */
  async #admit({ request_id, body }: AdmitFrame): Promise<void> {
    const admission =
      this.#admissions.get(request_id) ??
      this.#callers.get(body.call_id)?.requestAdmission({ role: body.role, isUnderWay: body.is_under_way });
    if (admission) this.#admissions.set(request_id, admission);
    this.#send({ op: "admit_reply", request_id, body: admission ? await admission.granted : null });
  }

  #endAdmission(requestId: string, how: AdmissionEnd): void {
    this.#admissions.get(requestId)?.end(how);
    this.#admissions.delete(requestId);
  }

  /** Frees the places of model calls whose worker or node is gone, and will never say how they ended. */
  abandonAdmissions(isGone: (requestId: string) => boolean): void {
    for (const requestId of [...this.#admissions.keys()].filter(isGone))
      this.#endAdmission(requestId, { kind: "other" });
  }

  async #answer(question: Question): Promise<void> {
    const { request_id } = question;
    // A node asks again when its question may have been lost.
    if (this.#answering.has(request_id)) return;
    const controller = new AbortController();
    this.#answering.set(request_id, controller);
    const answer = await ask(this.#callers.get(question.body.call_id), question, controller.signal);
    const isStillWanted = this.#answering.delete(request_id);
    if (isStillWanted) this.#send(answer);
  }

  #cancel(requestId: string): void {
    this.#answering.get(requestId)?.abort();
    this.#answering.delete(requestId);
  }

  cancelAll(): void {
    for (const requestId of [...this.#answering.keys()]) this.#cancel(requestId);
    this.abandonAdmissions(() => true);
  }
}

/** There is no caller once its call has ended. */
async function ask(caller: Caller | undefined, question: Question, signal: AbortSignal): Promise<CallerAnswer> {
  const { request_id } = question;
  if (question.op === "permit") {
    const granted = caller ? await caller.waitForPermit(signal) : false;
    return { op: "permit_reply", request_id, body: { granted } };
  }
  if (question.op === "slots") {
    const { call_id: _, ...request } = question.body;
    const held = caller ? await caller.waitForSlots(request, signal) : request.needs;
    return { op: "slots_reply", request_id, body: { held } };
  }
  if (question.op === "version") {
    const version = caller ? await caller.waitForVersion(question.body.known, signal) : null;
    return { op: "version_reply", request_id, body: { version } };
  }
  const exchange = caller ? await caller.callModel(question.body, signal) : CALL_ENDED;
  return { op: "model_reply", request_id, body: exchange };
}
