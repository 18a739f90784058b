// Narrows a selection to some of a mix's sources. It is applied first, so `numExamples` counts only their rows.
import { RollpoolError } from "../core/errors.js";
import { suggest } from "../core/validation.js";
import type { CallScope } from "./call-scope.js";
import type { CheckedSelection } from "./options.js";
import type { RowMatcher, RowName, SeenRow } from "./row-matcher.js";

const refusal = (message: string): RollpoolError => new RollpoolError("INVALID_OPTIONS", message);

/** Returns nothing if the options leave no source out. */
export function sourceFilterOf(scope: CallScope, options: CheckedSelection): SourceFilter | undefined {
  const { sources, heldOut } = options;
  const known = scope.backend.info.sources;
  const all = Object.keys(known);
  if (all.length === 0) {
    if (!sources && !heldOut) return undefined;
    throw refusal(`${sources ? "sources" : "heldOut"} needs a plan or an EnvGroup, and this is neither.`);
  }
  const named = new Set(sources?.flatMap((wanted) => sourcesNamed(wanted, all)) ?? all);
  const chosen = all.filter((name) => named.has(name) && (heldOut === undefined || heldOut === known[name]?.held_out));
  if (chosen.length === 0) {
    const which = heldOut ? "None" : "All";
    throw refusal(`heldOut leaves no source. ${which} of these are held out: ${[...named].join(", ")}.`);
  }
  return chosen.length === all.length ? undefined : new SourceFilter(chosen, options);
}

/** The name of a nested `EnvGroup` stands for each source in it. */
function sourcesNamed(wanted: string, all: readonly string[]): string[] {
  const found = all.filter((name) => name === wanted || name.startsWith(`${wanted}/`));
  if (found.length > 0) return found;
  throw refusal(`sources names ${JSON.stringify(wanted)}, which is no source.${suggest(wanted, all)}`);
}

/** Is shown each row of a split, and takes the first `numExamples` that are of the chosen sources. */
export class SourceFilter {
  readonly #chosen: readonly string[];
  readonly #options: CheckedSelection;
  readonly #withoutRows: Set<string>;
  #taken = 0;

  constructor(chosen: readonly string[], options: CheckedSelection) {
    this.#chosen = chosen;
    this.#options = options;
    this.#withoutRows = new Set(chosen);
  }

  /** What to ask the back end for, which is the whole split. */
  get selection(): CheckedSelection {
    return { ...this.#options, numExamples: undefined };
  }

  takes({ source }: RowName): boolean {
    if (source === null || !this.#chosen.includes(source)) return false;
    this.#withoutRows.delete(source);
    if (this.#taken === this.#options.numExamples) return false;
    this.#taken++;
    return true;
  }

  /** Refuses a choice that gave no row, or in which a source that was asked for by name has none. */
  finish(): void {
    const { sources = [], split } = this.#options;
    const empty = [...this.#withoutRows].filter((name) => this.#taken === 0 || sources.includes(name));
    if (empty.length === 0) return;
    throw new RollpoolError("DATASET_EMPTY", `These sources have no rows in the ${split} split: ${empty.join(", ")}.`);
  }

  /** If there is an `inner` matcher, it chooses among the rows that this takes. */
  asMatcher(inner: RowMatcher | undefined): RowMatcher {
    const taken: SeenRow[] = [];
    return {
      filter: { ids: null, wrong_in: null, ...inner?.filter, sources: [...this.#chosen] },
      see: (row) => {
        if (!this.takes(row)) return;
        if (inner) inner.see(row);
        else taken.push(row);
      },
      finish: () => {
        this.finish();
        return inner ? inner.finish(this.#taken) : taken;
      },
    };
  }
}
