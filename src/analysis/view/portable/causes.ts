// Groups failed rollouts by what went wrong. It runs in the browser too.

import { bothEnds } from "../../../core/both-ends.js";

export interface Failure {
  code: string;
  message: string;
}

export interface Cause<T> {
  /** Equal for failures with one cause: see `causeKey`. */
  key: string;
  code: string;
  /** The first failure's message, shortened so that what sets it apart from the other causes still shows. */
  text: string;
  count: number;
  /** What was given with the first failure. */
  first: T;
}

const MAX_KEY_LENGTH = 2000;
const MAX_TEXT_LENGTH = 300;
/** How much of a message is kept from its start, and from just before the place where it differs from another. */
const LEAD_LENGTH = 60;

/** What varies between failures with one cause: ids, temporary names and numbers. An HTTP or exit status does not. */
const STATUS = String.raw`\b(?:HTTP|status|code|answered|exited with|signal)\W{1,3}\d{1,3}\b(?![.,]\d)`;
const VARYING = new RegExp(String.raw`(${STATUS})|/tmp/[^\s/]+|\b(?:req|chatcmpl)[-_]\w{8,}|[\w-]+`, "gi");

/** Failures have one cause if their codes are equal, and their messages differ only in numbers and ids. */
export function causeKey({ code, message }: Failure): string {
  const pattern = squeezed(message).replace(VARYING, (word, status?: string) => {
    if (status !== undefined) return word;
    return /\d|^\/tmp\/|^(req|chatcmpl)[-_]/.test(word) ? "#" : word;
  });
  return `${code} ${pattern.replace(/#(?:[.,:]#)+/g, "#")}`;
}

/** A long message keeps both its ends, since a traceback's cause comes last. */
function squeezed(message: string): string {
  return bothEnds(message, MAX_KEY_LENGTH, "…").replace(/\s+/g, " ").trim();
}

/** Counts failures by cause, one at a time. */
export class CauseTally<T> {
  readonly #causes = new Map<string, Cause<T>>();

  /** `where` is kept for the first failure of each cause. Returns the cause's key. */
  add(failure: Failure, where: T): string {
    const key = causeKey(failure);
    const known = this.#causes.get(key);
    if (known) known.count++;
    else this.#causes.set(key, { key, code: failure.code, text: squeezed(failure.message), count: 1, first: where });
    return key;
  }

  /** The `most` commonest causes, the commonest first. */
  causes(most = 100): Cause<T>[] {
    const commonest = [...this.#causes.values()].sort((x, y) => y.count - x.count).slice(0, most);
    return commonest.map((cause) => {
      const others = commonest.filter((other) => other !== cause && other.code === cause.code);
      return { ...cause, text: shortened(cause, others) };
    });
  }
}

function shortened({ text, key }: Cause<unknown>, others: readonly Cause<unknown>[]): string {
  if (text.length <= MAX_TEXT_LENGTH) return text;
  // Keys are compared word by word, so that a number which varies does not pass for the difference.
  const words = key.split(" ");
  const sharedWords = others.map((other) => {
    const otherWords = other.key.split(" ");
    return words.findIndex((word, at) => word !== otherWords[at]);
  });
  // A key's first word is the code, which the text does not have.
  const shared = text.split(" ", Math.max(1, ...sharedWords) - 1).join(" ").length;
  const room = MAX_TEXT_LENGTH - LEAD_LENGTH;
  if (shared < room) return whole(`${text.slice(0, room)}…${text.slice(-LEAD_LENGTH)}`);
  const from = Math.min(shared - LEAD_LENGTH, text.length - room);
  const rest = from + room < text.length ? "…" : "";
  return whole(`${text.slice(0, LEAD_LENGTH)}…${text.slice(from, from + room)}${rest}`);
}

/** Drops the halves of characters that a cut left. */
function whole(text: string): string {
  return text.replace(/\p{Surrogate}/gu, "");
}
