import type { Batch, BatchFeed } from "rollpool";

/** Takes some batches as a trainer does, with a new version after each, and then leaves the loop. */
export async function take(feed: BatchFeed, count: number): Promise<Batch[]> {
  const batches: Batch[] = [];
  for await (const batch of feed) {
    batches.push(batch);
    feed.setPolicyVersion(batch.index + 1);
    if (batches.length === count) break;
  }
  return batches;
}

export async function readAll<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}
