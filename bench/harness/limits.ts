// The limits that hosted APIs put on a key, with the answers that they give to a request that is over one.

export type Limit =
  | { kind: "calls at once"; calls: number }
  /** An allowance that refills steadily. It starts full, and holds what `burstS` seconds add to it. */
  | { kind: "bucket"; of: "requests" | "tokens"; perMinute: number; burstS: number }
  /** An allowance of requests that is renewed all at once. The first window opens with the first request. */
  | { kind: "window"; requests: number; windowMs: number };

export interface Refusal {
  message: string;
  headers: Record<string, string>;
}

interface Arrival {
  atMs: number;
  tokens: number;
  /** How many other requests the server is working on. */
  inFlight: number;
}

/** Charges a request to the allowance, or refuses it. A refused request costs nothing. */
type Limiter = (arrival: Arrival) => Refusal | undefined;

export function limiterFor(limit: Limit): Limiter {
  switch (limit.kind) {
    case "calls at once":
      return ({ inFlight }) => (inFlight < limit.calls ? undefined : retryAfter("Too many concurrent requests.", 1000));
    case "bucket":
      return bucket(limit);
    case "window":
      return fixedWindow(limit);
  }
}

function retryAfter(message: string, waitMs: number): Refusal {
  return { message, headers: { "retry-after": String(Math.ceil(waitMs / 1000)) } };
}

function bucket({ of, perMinute, burstS }: Extract<Limit, { kind: "bucket" }>): Limiter {
  const perMs = perMinute / 60_000;
  const capacity = perMs * burstS * 1000;
  let left = capacity;
  let lastAtMs = Number.NEGATIVE_INFINITY;
  return ({ atMs, tokens }) => {
    left = Math.min(capacity, left + (atMs - lastAtMs) * perMs);
    lastAtMs = atMs;
    const cost = of === "tokens" ? tokens : 1;
    if (cost <= left) {
      left -= cost;
      return undefined;
    }
    const waitMs = Math.ceil((cost - left) / perMs);
    const said = `Rate limit reached on ${of} per min: Limit ${perMinute}, Requested ${cost}. Please try again in ${waitMs}ms.`;
    const refusal = retryAfter(said, waitMs);
    refusal.headers["retry-after-ms"] = String(waitMs);
    return refusal;
  };
}

function fixedWindow({ requests, windowMs }: Extract<Limit, { kind: "window" }>): Limiter {
  let endsAtMs: number | undefined;
  let left = requests;
  return ({ atMs }) => {
    endsAtMs ??= atMs + windowMs;
    while (atMs >= endsAtMs) {
      endsAtMs += windowMs;
      left = requests;
    }
    if (left === 0) return retryAfter("You have exceeded the call rate limit.", endsAtMs - atMs);
    left--;
    return undefined;
  };
}
