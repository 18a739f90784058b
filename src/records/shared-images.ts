// A group's rollouts have the same images, and a judge's request has them again. So each image is written whole only
// where it first appears in the group. After that, a reference to its hash stands in for it.
import { RollpoolError } from "../core/errors.js";
import { isObject, setOwn } from "../core/json.js";
import { digest } from "./identity.js";

const DATA_URL = "data:image/";
const REFERENCE = "rollpool:image/";
/** A smaller image is not worth a reference. */
const MIN_SHARED_LENGTH = 1024;

/** A record that holds references lists their hashes, so that no other text can be taken for one. */
interface Sharing {
  shared_images?: string[];
}

function isImage(text: string): boolean {
  return text.length >= MIN_SHARED_LENGTH && text.startsWith(DATA_URL);
}

/** Replaces each string in JSON data. Whatever has no changed string in it is returned as it is, and not copied. */
function mapStrings<T>(value: T, change: (text: string) => string): T;
function mapStrings(value: unknown, change: (text: string) => string): unknown {
  if (typeof value === "string") return change(value);
  if (Array.isArray(value)) {
    const items = value.map((item) => mapStrings(item, change));
    return items.some((item, index) => item !== value[index]) ? items : value;
  }
  if (!isObject(value)) return value;
  let copy: Record<string, unknown> | undefined;
  for (const [key, entry] of Object.entries(value)) {
    const changed = mapStrings(entry, change);
    if (changed === entry) continue;
    copy ??= { ...value };
    setOwn(copy, key, changed);
  }
  return copy ?? value;
}

/** The images that a value holds whole, as data URLs. */
function imagesIn(value: unknown): string[] {
  const images: string[] = [];
  mapStrings(value, (text) => {
    if (isImage(text)) images.push(text);
    return text;
  });
  return images;
}

/** How many characters of `json`, which is `value` as JSON, a group writes only once. */
export function sharedLength(value: unknown, json: string): number {
  return json.includes(DATA_URL) ? imagesIn(value).reduce((sum, image) => sum + image.length, 0) : 0;
}

/** Encodes the records of one group, which must be read in the same order. */
export class ImageSharingWriter {
  /** The hash of each image that has been written. */
  #hashes: Map<string, string> | undefined;

  stringify(record: object): string {
    if (!this.#hashes) {
      const whole = JSON.stringify(record);
      if (!whole.includes(DATA_URL)) return whole;
    }
    // The record's own images count as written only once it has been encoded, which may fail.
    const hashes = new Map(this.#hashes);
    const referred = new Set<string>();
    const shared = mapStrings(record, (text) => {
      if (!isImage(text)) return text;
      const hash = hashes.get(text);
      if (hash === undefined) {
        hashes.set(text, digest(text));
        return text;
      }
      referred.add(hash);
      return REFERENCE + hash;
    });
    const json = JSON.stringify(referred.size === 0 ? record : { ...shared, shared_images: [...referred] });
    this.#hashes = hashes;
    return json;
  }
}

/** The images that a record holds whole, by their hashes. */
export function imagesByHash(record: unknown): Map<string, string> {
  return new Map(imagesIn(record).map((image) => [digest(image), image]));
}

/** Whether a line of JSON may hold an image whole. */
export function mayHoldImage(json: string): boolean {
  // Another program may have escaped the slash.
  return json.includes(DATA_URL.slice(0, -1));
}

/** Puts a record's images back. Returns undefined if `find` lacks one of them. */
export function withImages<T extends object>(
  record: T & Sharing,
  find: (hash: string) => string | undefined,
): T | undefined {
  if (!Array.isArray(record.shared_images)) return record;
  const images = new Map<string, string>();
  for (const hash of record.shared_images) {
    const image = find(hash);
    if (image === undefined) return undefined;
    images.set(REFERENCE + hash, image);
  }
  const whole = { ...mapStrings(record, (text) => (text.startsWith(REFERENCE) && images.get(text)) || text) };
  delete whole.shared_images;
  return whole;
}

/** Looks for images in a group's records. It reads only as many of those as it must. */
export function imageFinder(records: Iterable<unknown>): (hash: string) => string | undefined {
  const unread = records[Symbol.iterator]();
  const found = new Map<string, string>();
  return (wanted) => {
    while (!found.has(wanted)) {
      const next = unread.next();
      if (next.done) break;
      for (const [hash, image] of imagesByHash(next.value)) found.set(hash, image);
    }
    return found.get(wanted);
  };
}

/** Puts the images back into all the records of a group. */
export function groupWithImages<T extends object>(records: (T & Sharing)[]): T[] {
  if (!records.some((record) => record.shared_images)) return records;
  const find = imageFinder(records);
  return records.map((record) => withImages<T>(record, find) ?? lostImage());
}

function lostImage(): never {
  throw new RollpoolError("PROTOCOL_ERROR", "A rollout refers to an image that its group does not hold.");
}

/** A group's records as one JSON array. `groupWithImages` undoes it, once it is parsed. */
export function stringifySharingImages(records: readonly object[]): string {
  const writer = new ImageSharingWriter();
  return `[${records.map((record) => writer.stringify(record)).join(",")}]`;
}
