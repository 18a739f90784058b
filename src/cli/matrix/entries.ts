import type { Metadata } from "../../records/metadata.js";
import type { EvalFlags } from "../evaluate/evaluate.js";

/** One run of a matrix, with the flags that would run it alone. */
export interface Entry {
  name: string;
  flags: EvalFlags;
}

/** How an entry's run ended. */
export type EndedEntry = Entry & ({ metadata: Metadata } | { error: unknown });
