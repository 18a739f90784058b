import type { Statistics } from "../../records/metadata.js";
import { count, counted } from "./text.js";

/** Stands in for a table of sources that are only labels. */
export function labelSourcesText({ sources, num_examples }: Pick<Statistics, "sources" | "num_examples">): string {
  return `${count(Object.keys(sources).length)} different values in ${counted(num_examples, "example")}, too small to list`;
}
