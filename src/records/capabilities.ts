import { RollpoolError } from "../core/errors.js";

/**
 * What a back end can be asked for, or which messages a caller understands. Peers exchange these when they meet, so
 * that each asks the other only for what it knows, whichever of them is the later release.
 */
export type Capability =
  /** Describing a selection, and reading its rows. */
  | "describe"
  | "get_rows"
  /** Playing and scoring groups, and cancelling them. */
  | "run_group"
  | "cancel"
  /** Scoring the rollouts of a saved run again. */
  | "rescore"
  /** Keeping model replies in a folder that the caller names. */
  | "cache"
  /** Stepping episodes for a trainer. */
  | "session"
  /** The messages that go up to a caller: a model call, one for a replica, a request for a permit, and a notice. */
  | "model_call"
  | "replica"
  | "permit"
  | "notice"
  /** The notice of a rejection or an exception that the environment left uncaught. */
  | "stray"
  /** The notice in which an environment tells the user something, such as that it is building an image. */
  | "environment_notice"
  /** Giving slots back as rollouts end, and asking for them again when a group starts over. */
  | "slots"
  /** Reporting the model replies of unfinished groups, and taking them back with a group's next attempt. */
  | "saved_replies"
  /** Hearing how far a long request to describe has got. */
  | "progress"
  /** Running only the failed rollouts of a group, and scoring again those whose episodes had ended. */
  | "resume_group"
  /** Writing each image once in a group's results, and in what a resumed group is told of its earlier rollouts. */
  | "shared_images"
  /** The same for a group's inputs. A host does not offer it, since it checks and hashes each input by itself. */
  | "shared_inputs"
  /** Following a feed's policy version while groups run, and noting it on each step. */
  | "policy_version"
  /** Playing a group with a model name, sampling or a seed other than its call's. */
  | "group_overrides"
  /** Waiting out rate limits, outages and silent requests, with the messages that those need. */
  | "admission";

export type Capabilities = ReadonlySet<string>;

/** What release 0.1.0 does over a network. Its clients and nodes list no capabilities, and so have these. */
const FIRST_CAPABILITIES: readonly Capability[] = ["describe", "get_rows", "run_group", "cancel", "model_call"];

/** What a host, a node and their clients do. Nothing here reaches the other machine's files. */
export const NETWORK_CAPABILITIES: readonly Capability[] = [
  ...FIRST_CAPABILITIES,
  "replica",
  "permit",
  "notice",
  "stray",
  "environment_notice",
  "slots",
  "progress",
  "admission",
  "resume_group",
  "saved_replies",
  "shared_images",
  "policy_version",
  "group_overrides",
];

/** What a back end on the caller's own machine does. */
export const LOCAL_CAPABILITIES: readonly Capability[] = [
  ...NETWORK_CAPABILITIES,
  "rescore",
  "cache",
  "session",
  "shared_inputs",
];

/** What can be used of all that a peer on a network offers. A peer that offers a cache must not be sent its keys. */
export function usableOverNetwork(offered: readonly string[] = FIRST_CAPABILITIES): Capabilities {
  return new Set(NETWORK_CAPABILITIES.filter((capability) => offered.includes(capability)));
}

export function requireCapability(capabilities: Capabilities, needed: Capability): void {
  if (capabilities.has(needed)) return;
  throw new RollpoolError(
    "PROTOCOL_ERROR",
    `The back end does not offer "${needed}". Upgrade it, or run the environment on this machine.`,
  );
}
