/** A chat completions request. Other APIs translate it. */
export type RequestBody<M = unknown> = { messages: readonly M[] } & Record<string, unknown>;
