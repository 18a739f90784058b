import { messageOf, textProperty } from "../../core/errors.js";

/** Why a request gets no reply, in no API's form. */
export interface ApiFailure {
  /** Always in the 400s. The rollout has already retried whatever was worth retrying, so the agent should not. */
  status: number;
  /** The kinds that agents act on, and that each API therefore has its own words for. */
  kind: "context_full" | "bad_key" | "other";
  code: string | null;
  message: string;
}

export const BAD_KEY: ApiFailure = {
  status: 401,
  kind: "bad_key",
  code: null,
  message: "This key is not that of a running rollout. A key from context.endpoint() works only until run has ended.",
};

export function toFailure(thrown: unknown, status = 400): ApiFailure {
  const code = textProperty(thrown, "code");
  return { status, kind: code === "CONTEXT_OVERFLOW" ? "context_full" : "other", code, message: messageOf(thrown) };
}

export function failureResponse({ status }: ApiFailure, body: object): Response {
  return Response.json(body, { status, headers: { "x-should-retry": "false" } });
}
