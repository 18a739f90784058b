import { RollpoolError } from "../../../core/errors.js";
import { preview, suggest } from "../../../core/validation.js";

export interface HubChoice {
  config?: string;
  split?: string;
  revision?: string;
}

export interface HubAddress extends HubChoice {
  repo: string;
  /** A file or glob in the repository, in place of a config and split. */
  path?: string;
}

const CHOICES = ["config", "split", "revision"] as const;
const ADDRESS = /^hf:(?:\/\/datasets\/)?(\w[\w.-]*\/\w[\w.-]*)(?:\/([^@?]+))?(?:@([^?]+))?(?:\?(.*))?$/;
/** What follows the @ in the Hub's own form: a revision, which has slashes only if it is a special ref, and a path. */
const REVISION_AND_PATH = /^(refs\/(?:convert\/[\w.-]+|pr\/\d+)|[^/]+)(?:\/(.*))?$/;

/**
 * Gives the meanings that an address may have, the likeliest first. There are two for `@a/b`, which is either the
 * branch `a/b`, or the path `b` at the revision `a`.
 * What the text says wins over `defaults`, so that an environment's user can change its choices.
 */
export function parseHubAddress(text: string, defaults: HubChoice): HubAddress[] {
  const refusal = (why: string): RollpoolError =>
    new RollpoolError("DATASET_FAILED", `The dataset ${preview(text.split("?")[0])} ${why}`);
  const [, repo, path, revision, query] = ADDRESS.exec(text) ?? [];
  if (!repo) throw refusal("is not of the form hf:owner/name, or hf:owner/name@revision?config=main&split=test.");
  const given: HubChoice = revision ? { revision } : {};
  for (const [key, value] of new URLSearchParams(query)) {
    const choice = CHOICES.find((name) => name === key);
    if (!choice) throw refusal(`has the unknown setting ${preview(key)}.${suggest(key, CHOICES)}`);
    if (value === "" || given[choice]) throw refusal(`needs one value for ${choice}.`);
    given[choice] = value;
  }
  if (path && (given.config || given.split)) throw refusal("names files, so it cannot also have a config or a split.");
  const asWritten = { ...defaults, ...given, repo, path };
  if (!revision) return [asWritten];

  const [, firstPart = revision, rest] = REVISION_AND_PATH.exec(revision) ?? [];
  // The Hub's tools write a slash in a branch's name as %2F.
  const split = { ...asWritten, revision: firstPart.replace(/%2F/gi, "/"), path: path ?? (rest || undefined) };
  if (!rest) return [split];
  if (path || given.config || given.split) return [asWritten];
  return text.startsWith("hf://") ? [split, asWritten] : [asWritten, split];
}
