import { closeSync, openSync } from "node:fs";
import { tryParseJson } from "../core/json.js";
import type { StoredResult } from "../records/result.js";
import { imagesByHash, mayHoldImage, withImages } from "../records/shared-images.js";
import { type Line, readAt, reading } from "./files.js";

/** Puts images back while a results file is read in order. It holds only those of the current group. */
export class SavedImages {
  readonly #path: string;
  /** Where each image was seen whole. The lines of a group of inputs need not lie together. */
  readonly #places = new Map<string, { offset: number; length: number }>();
  readonly #held = new Map<string, string>();
  #groupId: string | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  /** Returns undefined if the result refers to an image that no line so far holds. */
  restore(written: StoredResult, { offset, bytes, text }: Line & { text: string }): StoredResult | undefined {
    if (this.#held.size > 0 && written.group_id !== this.#groupId) this.#held.clear();
    this.#groupId = written.group_id;
    for (const [hash, image] of mayHoldImage(text) ? imagesByHash(written) : []) {
      this.#held.set(hash, image);
      this.#places.set(hash, { offset, length: bytes.length });
    }
    return withImages(written, (hash) => this.#held.get(hash) ?? this.#readAgain(hash));
  }

  #readAgain(hash: string): string | undefined {
    const place = this.#places.get(hash);
    if (!place) return undefined;
    const fd = reading(this.#path, () => openSync(this.#path, "r"));
    try {
      const line = tryParseJson(new TextDecoder().decode(readAt(fd, place.offset, place.length)));
      for (const [found, image] of imagesByHash(line)) this.#held.set(found, image);
      return this.#held.get(hash);
    } finally {
      closeSync(fd);
    }
  }
}
