import { RollpoolError } from "../../core/errors.js";
import { groupBy } from "../../core/maps.js";
import type { RowIds } from "../row-ids.js";
import { qualifiedId } from "../row-matcher.js";
import type { FeedSource } from "./feed-source.js";

type TaskName = string | number | { example_id: string | number; source?: string | null };

/** Finds a feed's tasks by their ids, which are compared as text. */
export class TaskFinder {
  readonly #sources: readonly FeedSource[];
  readonly #ids: RowIds | undefined;
  /** Each source's rows by id. A source is indexed when it is first searched. */
  readonly #indexes = new Map<FeedSource, Map<string, number[]>>();

  constructor(sources: readonly FeedSource[], ids: RowIds | undefined) {
    this.#sources = sources;
    this.#ids = ids;
  }

  /** Returns at least one row, or throws. */
  rowsOf(task: TaskName): number[] {
    const { example_id, source: wanted = null } = typeof task === "object" ? task : { example_id: task };
    const id = String(example_id);
    const rows = this.#sources.flatMap((source) => {
      const { name } = source;
      // In an environment with no sources, a rollout's `source` is only a label.
      if (wanted !== null && name !== "" && name !== wanted) return [];
      const index = this.#indexOf(source);
      const isQualified = wanted === null && name !== "" && id.startsWith(`${name}/`);
      return index.get(id) ?? (isQualified ? index.get(id.slice(name.length + 1)) : undefined) ?? [];
    });
    if (rows.length > 0) return rows;
    const shown = JSON.stringify(qualifiedId({ source: wanted, example_id }));
    throw new RollpoolError(
      "INVALID_OPTIONS",
      `retire names ${shown}, which is the example_id of no task of the feed.`,
    );
  }

  #indexOf(source: FeedSource): Map<string, number[]> {
    const known = this.#indexes.get(source);
    if (known) return known;
    const ids = this.#ids;
    if (!ids) {
      throw new RollpoolError(
        "PROTOCOL_ERROR",
        "The back end does not tell its rows' ids. Upgrade it to retire tasks.",
      );
    }
    const index = groupBy(source.rows, (row) => String(ids.at(row)));
    this.#indexes.set(source, index);
    return index;
  }
}
