import { openAiErrorBody } from "./dialects/chat.js";
import { messagesErrorBody } from "./dialects/messages/reply.js";
import { type ApiFailure, failureResponse } from "./failure.js";

export type DialectName = "chat" | "messages" | "responses";

export interface Route {
  path: string;
  dialect: DialectName;
  action: "reply" | "count_tokens";
}

export const ROUTES: readonly Route[] = [
  { path: "/chat/completions", dialect: "chat", action: "reply" },
  { path: "/messages", dialect: "messages", action: "reply" },
  { path: "/messages/count_tokens", dialect: "messages", action: "count_tokens" },
  { path: "/responses", dialect: "responses", action: "reply" },
  { path: "/responses/input_tokens", dialect: "responses", action: "count_tokens" },
];

export function pathOf({ url }: Request): string {
  return new URL(url).pathname.replace(/\/$/, "");
}

/** Only a path's end is compared, because some clients add `/v1` to their base URL and others expect it there. */
export function routeOf(request: Request): Route | undefined {
  const path = pathOf(request);
  return ROUTES.find((route) => path.endsWith(route.path));
}

/** Refuses a request that no dialect has read, in the form that its client is likely to expect. */
export function refuse(request: Request, failure: ApiFailure): Response {
  const isAnthropic = routeOf(request)?.dialect === "messages" || request.headers.has("anthropic-version");
  return failureResponse(failure, isAnthropic ? messagesErrorBody(failure) : openAiErrorBody(failure));
}
