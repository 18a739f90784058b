// Some servers number their tool calls afresh in each reply. In this API an id must be unique in its conversation, and
// Claude Code drops a call that repeats one. So the agent gets a repeated id with a suffix, which the policy never sees.

import type { MessagesRequest } from "./schema.js";

const SUFFIX = /_repeat\d+$/;

export function idForAgent(id: string, { messages }: MessagesRequest): string {
  const earlier = new Set<string>();
  for (const { content } of messages) {
    for (const block of content) if (block.type === "tool_use") earlier.add(block.id);
  }
  let unique = id;
  // An id that only looks as if it had the suffix gets a real one, so that it comes back whole.
  for (let count = 1; earlier.has(unique) || (unique === id && SUFFIX.test(id)); count++)
    unique = `${id}_repeat${count}`;
  return unique;
}

export function idForPolicy(id: string): string {
  return id.replace(SUFFIX, "");
}
