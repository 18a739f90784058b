// Stored runs and published results depend on every function here: none may change between releases.
import { hash } from "node:crypto";

/** The first 128 bits of SHA-256, in hex. */
export function digest(data: string | Buffer): string {
  return hash("sha256", data, "hex").slice(0, DIGEST_LENGTH);
}
export const DIGEST_LENGTH = 32;

/** The seed that a group's rollouts share. It has 31 bits, so any server or library takes it. */
export function groupSeed(envSeed: number, source: string | null, exampleId: number | string): number {
  return Number.parseInt(digest(JSON.stringify([envSeed, source, exampleId])).slice(0, 8), 16) >>> 1;
}

/** Stands in for the environment's seed in a later pass of a feed that reseeds. Passes count from 0. */
export function passSeed(envSeed: number, pass: number): number {
  return Number.parseInt(digest(`pass:${envSeed}:${pass}`).slice(0, 12), 16);
}

/** The first `count` places of a seeded shuffle of `0..total-1`. A larger count extends a smaller one. */
export function shuffledIndices(total: number, count: number, seed: number): Uint32Array {
  const indices = Uint32Array.from({ length: total }, (_, index) => index);
  const random = splitMix32(Number.parseInt(digest(`shuffle:${seed}`).slice(0, 8), 16));
  for (let place = 0; place < count; place++) {
    const other = place + Math.floor(random() * (total - place));
    const taken = indices[other] ?? 0;
    indices[other] = indices[place] ?? 0;
    indices[place] = taken;
  }
  return indices.slice(0, count);
}

/** The SplitMix32 generator. Each call returns the next number from 0 up to, but not including, 1. */
function splitMix32(seed: number): () => number {
  let state = seed;
  return () => {
    state = (state + 0x9e3779b9) | 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return ((mixed ^ (mixed >>> 15)) >>> 0) / 2 ** 32;
  };
}
