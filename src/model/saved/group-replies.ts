import { inPieces, type ReplyUpdate, type SavedReply } from "../../records/saved-replies.js";
import { type PriceReply, type ReplyGroup, RolloutReplies } from "./rollout-replies.js";

/** A younger group saves nothing: it will probably end first, and little is lost if it does not. */
const MIN_GROUP_AGE_MS = 200;
/** A reply waits up to this long to be saved, since it is often its group's last. */
const SAVE_EVERY_MS = 10;

interface GroupAttempt {
  /** Tells this group from every other, of any run. */
  name: string;
  /** What earlier attempts at this group have left. */
  saved: readonly SavedReply[];
  /** A group that has already lost a worker may well lose another, so it saves each reply before it acts on it. */
  isRetry: boolean;
  maxFrameBytes: number;
  secrets(): readonly string[];
  save(update: ReplyUpdate): void;
}

/** Decides when the groups on one event loop save their replies. */
export class ReplySaver {
  readonly #changed = new Set<GroupReplies>();
  #timer: NodeJS.Timeout | undefined;

  saveLater(group: GroupReplies): void {
    this.#changed.add(group);
    this.#timer ??= setTimeout(() => this.#saveOldGroups(), SAVE_EVERY_MS).unref();
  }

  forget(group: GroupReplies): void {
    this.#changed.delete(group);
  }

  /** For a worker that is about to exit. */
  saveAll(): void {
    for (const group of this.#changed) group.save();
  }

  #saveOldGroups(): void {
    const startedBy = performance.now() - MIN_GROUP_AGE_MS;
    for (const group of this.#changed) {
      if (group.startedAt <= startedBy) group.save();
    }
    if (this.#changed.size > 0) this.#timer?.refresh();
    else this.#timer = undefined;
  }
}

/** The saved replies of one attempt at a group. */
export class GroupReplies implements ReplyGroup {
  readonly startedAt = performance.now();
  readonly #saver: ReplySaver;
  readonly #attempt: GroupAttempt;
  readonly #rollouts: RolloutReplies[] = [];
  #secrets: readonly string[] | undefined;
  #isClosed = false;

  constructor(saver: ReplySaver, attempt: GroupAttempt) {
    this.#saver = saver;
    this.#attempt = attempt;
  }

  get name(): string {
    return this.#attempt.name;
  }

  get secrets(): readonly string[] {
    this.#secrets ??= this.#attempt.secrets();
    return this.#secrets;
  }

  /** Takes a place in the group. A resume may try one place in several ways, and each gets what the last has left. */
  forRollout(index: number, price: PriceReply): RolloutReplies {
    const earlier = this.#attempt.saved.length > 0 ? this.#rollouts.findLast((one) => one.index === index) : undefined;
    const saved = earlier?.handOver() ?? this.#attempt.saved.filter(({ rollout }) => rollout === index);
    const replies = new RolloutReplies(this, index, saved, price);
    this.#rollouts.push(replies);
    return replies;
  }

  noteChange(): void {
    if (this.#isClosed) return;
    if (this.#attempt.isRetry) this.save();
    else this.#saver.saveLater(this);
  }

  save(): void {
    this.#saver.forget(this);
    const update: ReplyUpdate = { added: [], withdrawn: [] };
    for (const rollout of this.#rollouts) rollout.drainInto(update);
    for (const piece of inPieces(update, this.#attempt.maxFrameBytes)) this.#attempt.save(piece);
  }

  /** The attempt has ended, and saves nothing more. */
  close(): void {
    this.#isClosed = true;
    this.#saver.forget(this);
    // The saver's set keeps this group until the next full collection, and it must not keep the replies too.
    this.#rollouts.length = 0;
  }
}
