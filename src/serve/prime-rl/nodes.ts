// verifiers keeps a conversation as a forest of messages. Each path from a root to a leaf is one training sample.
import { extendsHistory, rebuildCalls } from "../../records/actors.js";
import type { RolloutResult } from "../../records/result.js";
import { stretchesOf } from "../../records/stretches.js";
import { toWireMessage } from "./messages.js";

/** The tokens that a reply adds to its path: first those of the prompt that are new, and then the sampled ones. */
interface AddedTokens {
  token_ids: number[];
  mask: boolean[];
  /** One for each sampled token. */
  logprobs: number[];
}

interface Node extends Partial<AddedTokens> {
  parent: number | null;
  message: object;
  sampled: boolean;
}

/** One actor's part of a rollout. */
export interface Forest {
  nodes: Node[];
  /** The node of each of its replies, by the reply's place in the trajectory. */
  nodeOfStep: Map<number, number>;
}

/**
 * Gives each actor's nodes. With tokens, a path is just a sample of `toSamples`, so a new root begins wherever the ids
 * stop extending each other. Without them, one begins wherever the messages do.
 */
export function forestsOf(result: RolloutResult, hasTokens: boolean): Map<string | null, Forest> {
  const tokensByStep = hasTokens ? addedTokensOf(result) : undefined;
  const forests = new Map<string | null, Forest>();
  let index = 0;
  for (const { step, before, sent } of rebuildCalls(result.prompt, result.trajectory)) {
    const forest: Forest = forests.get(step.actor) ?? { nodes: [], nodeOfStep: new Map() };
    forests.set(step.actor, forest);
    const { nodes } = forest;
    const added = tokensByStep?.get(index);
    const continues = before !== undefined && (added ? !added.isFirst : extendsHistory(before, step));

    let parent = continues ? nodes.length - 1 : null;
    for (const message of continues ? sent.slice(before.length) : sent) {
      nodes.push({ parent, message: toWireMessage(message), sampled: false });
      parent = nodes.length - 1;
    }
    forest.nodeOfStep.set(index, nodes.length);
    // The server does not say which of a prompt's tokens are of which message, so the reply's node has them all.
    const message = toWireMessage({ ...step.reply, role: "assistant" });
    nodes.push({ parent, message, sampled: true, ...added?.tokens });
    index++;
  }
  return forests;
}

function addedTokensOf(result: RolloutResult): Map<number, { isFirst: boolean; tokens: AddedTokens }> {
  const byStep = new Map<number, { isFirst: boolean; tokens: AddedTokens }>();
  for (const { ids, replies } of stretchesOf(result)) {
    let from = 0;
    for (const [index, { step, start, logprobs }] of replies.entries()) {
      const token_ids = ids.slice(from, start + logprobs.length);
      const mask = new Array<boolean>(token_ids.length).fill(false).fill(true, start - from);
      byStep.set(step, { isFirst: index === 0, tokens: { token_ids, mask, logprobs: Array.from(logprobs) } });
      from += token_ids.length;
    }
  }
  return byStep;
}
