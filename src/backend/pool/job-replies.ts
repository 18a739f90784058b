import type { UserNotice } from "../../records/call.js";
import type { GroupRequest } from "../../records/group-request.js";
import { ReplyStore } from "../../records/reply-store.js";
import type { ReplyUpdate } from "../../records/saved-replies.js";
import type { JobRequest, PendingJob } from "./pending-job.js";

/** Holds what each job's workers have paid for, so that it outlives them and goes to the job's next worker. */
export class JobReplies {
  readonly #store: ReplyStore<PendingJob>;

  constructor(maxBytes: number, onFull: (notice: UserNotice) => void) {
    this.#store = new ReplyStore(maxBytes, onFull);
  }

  receive(job: PendingJob, update: ReplyUpdate): void {
    const { request, call } = job;
    if (request.op !== "run_group" || request.body.group.kind === "fail") return;
    const { group, replies } = request.body.group;
    // The worker may withdraw a reply that came with the request, so those join the store first.
    if (replies && !this.#store.has(job)) this.#store.apply(job, { added: replies, withdrawn: [] });
    this.#store.apply(job, update);
    if (call?.settings.keeps_replies) call.caller.notify({ kind: "replies", group, update });
  }

  /** The job's request, with every reply that has been saved for it. */
  requestOf(job: PendingJob): JobRequest {
    const { request } = job;
    if (request.op !== "run_group") return request;
    const { group } = request.body;
    const asked: GroupRequest = group.kind === "fail" ? group.request : group;
    const replies = this.#store.get(job) ?? asked.replies;
    return replies ? { op: "run_group", body: { ...request.body, group: { ...group, replies } } } : request;
  }

  forget(job: PendingJob): void {
    this.#store.delete(job);
  }
}
