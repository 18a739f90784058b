// The nodes of one queue must all give the same results, so each is compared with the node that came first.
import { z } from "zod";
import { RollpoolError } from "../../core/errors.js";
import { tryParseJson } from "../../core/json.js";

export const nodeIdentitySchema = z.object({
  /** The node's name, which is used in errors and is not compared. */
  node: z.string(),
  rollpool: z.string(),
  code: z.string(),
  args: z.string(),
});
export type NodeIdentity = z.infer<typeof nodeIdentitySchema>;

export function parseIdentity(text: string | null): NodeIdentity | undefined {
  return nodeIdentitySchema.safeParse(tryParseJson(text ?? "")).data;
}

/** Returns the reason why `own` may not serve the queue that `first` started, or undefined if it may. */
export function mismatchOf(own: NodeIdentity, first: NodeIdentity): RollpoolError | undefined {
  if (own.rollpool !== first.rollpool) return nodeMismatch(own.node, "another version of rollpool", first.node);
  if (own.code !== first.code) return nodeMismatch(own.node, "other code", first.node);
  if (own.args !== first.args) return nodeMismatch(own.node, "other arguments", first.node);
  return undefined;
}

export function nodeMismatch(node: string, difference: string, firstNode: string): RollpoolError {
  const message = `The node "${node}" has ${difference} than "${firstNode}", which this queue was started with.`;
  return new RollpoolError("NODE_MISMATCH", `${message} Make them alike, or use another queue.`);
}
