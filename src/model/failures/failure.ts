export type FailureKind =
  | "transient" // worth another try
  | "unreachable" // nothing is listening, whatever the request
  | "untrusted" // the server's TLS certificate is not accepted
  | "overflow" // the context has no room for the request
  | "cut_off" // the model used up max_tokens, and the server sent an error in place of the unfinished reply
  | "filtered" // a content filter blocked the prompt or the reply
  | "renamed" // the model wants max_completion_tokens
  | "auth"
  | "quota"
  | "forbidden" // the key, or this one prompt
  | "missing" // the URL or the model, or this one prompt
  | "rejected"; // this request

/** How many tokens the reply may have. It is "unstated" where the server does not say, but works it out if no limit is sent. */
export type Room = number | "unstated";

export interface Failure {
  kind: FailureKind;
  detail: string;
  retryAfterMs?: number;
  /** The server says that it has too much to do. */
  overloaded?: boolean;
  /** It said so with 429, which no request is at fault for by itself. */
  rateLimited?: boolean;
  /** Set if no bytes came in time: how long the try waited for them. */
  silentMs?: number;
  /** The server is up, and says that its model is not ready yet. */
  loading?: boolean;
  /** Set where the prompt may fit the context by itself, but not together with `max_tokens`. */
  room?: Room;
  /** What the user can do about it, where the server's words mislead. */
  wayOut?: string;
  /** What the caller knew of the server when it admitted this try, and how long the try waited for that. */
  admission?: { isKnownUp: boolean; msSinceAnswer: number | null; waitedMs: number };
  /** Set once the call has been given up. */
  verdict?: { blame: "request" | "server"; attempts: number; silentForMs: number };
}
