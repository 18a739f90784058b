// One call of an `Environment` method, as a back end sees it: its settings, and its way back to the caller.
import type { JsonObject } from "../core/json.js";
import type { ReplyUpdate } from "./saved-replies.js";
import type { Selection } from "./selection.js";
import type { SlotNeed, SlotRequest } from "./slots.js";
import type { StrayError } from "./stray-error.js";

/** A model that workers call themselves. */
export interface HttpRoute {
  via: "http";
  model: string;
  /** A built-in provider, or the name of a provider package. */
  provider: string;
  /** The file URL of a provider package that is not built in. */
  provider_module?: string;
  /** Null only where such a package is left to call its own server. */
  base_url: string | null;
  api_key: string | null;
  /** Whether such a package may look for the key in its own variable. */
  package_finds_key?: boolean;
  /** Where the key was looked for, to name it when the server refuses. */
  api_key_var: string | null;
  headers: Record<string, string>;
  max_retries: number;
}

/** A model that the caller calls on a worker's behalf. */
interface RelayRoute {
  via: "relay";
  model: string;
  base_url: string | null;
  max_retries: number;
  /** What to say when the key is refused, for client settings that stay with their caller. */
  key_advice?: string;
}

export type ModelRoute = HttpRoute | RelayRoute;

/** The default provider: OpenAI's chat completions, which rollpool sends without a provider package. */
export const CHAT = "chat";

/** A caller's own client is given chat completions requests, whatever it then does with them. */
export function providerOf(route: ModelRoute): string {
  return route.via === "http" ? route.provider : CHAT;
}

export interface CacheSettings {
  dir: string;
  /** The text that stands for each model's server in a cache key, by role. A scripted policy has none. */
  endpoints: Record<string, string>;
  /** Texts that no cached reply may hold. */
  secrets: string[];
}

/** Sent once to each worker that takes part in a call, and so never changed. */
export interface CallSettings {
  readonly run_id: string;
  readonly policy: ModelRoute | "baseline" | null;
  /** More servers of the policy's model. */
  readonly replicas: ModelRoute[];
  readonly models: Record<string, ModelRoute>;
  /** Whether each model call first waits for a permit from the caller. */
  readonly paced: boolean;
  /** Whether the caller wants a notice of each overload, to lower its concurrency. */
  readonly adaptive: boolean;
  /** Whether model calls wait to be admitted by the caller, once their server has refused one. */
  readonly throttled: boolean;
  /** How long a server that has answered before may answer nothing. Null where the caller does not want to wait. */
  readonly outage_timeout_ms: number | null;
  /** How long one try of a model call may get no bytes. Null from a client of release 0.1.0. */
  readonly request_timeout_ms: number | null;
  /** The call's own sampling arguments. A null takes out one of the environment's. */
  readonly sampling_overrides: JsonObject;
  readonly timeout_ms: number;
  readonly max_total_tokens: number | null;
  readonly return_tokens: boolean;
  readonly env_seed: number;
  readonly state_columns: string[];
  readonly selection: Selection | null;
  /** Whether the caller wants a notice of the replies that groups save, to give them to a later attempt. */
  readonly keeps_replies?: boolean;
  /** Whether the caller can read a block that holds each image only once. A client of release 0.1.0 cannot. */
  readonly shares_images?: boolean;
  /** Whether rows that were asked for may soon be asked for again, as a feed's stale ones are. */
  readonly repeats_rows?: boolean;
  /** Whether the caller knows that a step continues its own actor's. Release 0.1.0 would join the wrong tokens. */
  readonly reads_actors?: boolean;
  /** It names a path and holds keys, so it never crosses a network. */
  readonly cache?: CacheSettings;
}

/** What a model call came to, in the same form from a socket and from a caller's own client. */
export type Exchange =
  | { kind: "reply"; status: number; headers: Record<string, string>; body: string }
  | { kind: "unreachable"; code: string | null; message: string }
  | { kind: "threw"; code: string; message: string };

/** Makes a model call with the caller's client for `role`. `body` is a chat request as JSON. Never rejects. */
export type Relay = (role: string, body: string, signal: AbortSignal) => Promise<Exchange>;

/** A model call that a back end cannot make itself. */
export interface ModelCall {
  /** `"policy"`, or the name of one of the environment's other models. */
  role: string;
  /** An index into the settings' `replicas`. It is absent for a model's first server. */
  replica?: number;
  /** A chat request as JSON. */
  request: string;
}

/** Something that a back end tells its caller, and expects no answer to. */
export type Notice =
  | { kind: "overload" }
  /** The environment left an error uncaught, on a worker that has run rollouts of this call. */
  | { kind: "stray"; stray: StrayError }
  /** Rollouts of these groups have ended, while their siblings go on. */
  | { kind: "slots"; groups: SlotNeed[] }
  /** A worker has had its first answer from a model in this call. */
  | { kind: "answered"; role: string }
  /** The environment has something to tell the user. A message that several workers send is shown once. */
  | ({ kind: "environment" } & UserNotice)
  | { kind: "replies"; group: number; update: ReplyUpdate }
  | { kind: "overdue"; role: string; silent_ms: number };

/** Something that a person would want to know while a call goes on. */
export interface UserNotice {
  code: string;
  message: string;
}

export interface AdmissionRequest {
  role: string;
  /** The model call began before its server first refused one, so it is only to be counted. */
  isUnderWay: boolean;
}

/** What the caller, which hears from all workers, knows of a model when it lets a call to it start. */
export interface Grant {
  /** Whether further calls must ask too. */
  is_slowed: boolean;
  is_known_up: boolean;
  ms_since_answer: number | null;
}

/** `busy` is a server that turned the call away, and `away` one that is down. */
export type AdmissionEnd = { kind: "answered" | "away" | "other" } | { kind: "busy"; retry_after_ms: number | null };

/** One model call's place among those that its server is given. */
export interface Admission {
  /** Resolves to null if the call of the environment has ended. It may never settle after `end`. */
  readonly granted: Promise<Grant | null>;
  /** Gives the place up, whether or not it has been granted yet. */
  end(how: AdmissionEnd): void;
}

/** What a back end may ask of its caller while it runs a group. No method rejects. */
export interface Caller {
  callModel(modelCall: ModelCall, signal: AbortSignal): Promise<Exchange>;
  /** Resolves when the call's rate allows one more model call. False means that the call has ended. */
  waitForPermit(signal: AbortSignal): Promise<boolean>;
  /** Resolves to the number of slots that a group may use, once that is more than it has. It may never settle. */
  waitForSlots(request: SlotRequest, signal: AbortSignal): Promise<number>;
  /** Resolves to a feed's policy version, once that is not the `known` one. Null means that the call has ended. */
  waitForVersion(known: number | null, signal: AbortSignal): Promise<number | null>;
  requestAdmission(request: AdmissionRequest): Admission;
  notify(notice: Notice): void;
}

export interface Call {
  readonly id: string;
  readonly settings: CallSettings;
  readonly caller: Caller;
}

/** The keys that a call's results and messages must not hold. */
export function secretsOf(settings: Pick<CallSettings, "policy" | "replicas" | "models">): string[] {
  return routesOf(settings).flatMap(routeSecrets);
}

/** Every route of a call, the policy's first. */
export function routesOf(settings: Pick<CallSettings, "policy" | "replicas" | "models">): ModelRoute[] {
  const { policy, replicas, models } = settings;
  const policyRoutes = policy === null || policy === "baseline" ? [] : [policy, ...replicas];
  return [...policyRoutes, ...Object.values(models)];
}

export function routeSecrets(route: ModelRoute): string[] {
  if (route.via !== "http") return [];
  const url = route.base_url === null ? undefined : new URL(route.base_url);
  const named = [...Object.entries(route.headers), ...(url?.searchParams ?? [])];
  const values = named.filter(([name]) => /key|token|secret|auth|cookie|sig/i.test(name)).map(([, value]) => value);
  // A server may echo a credential without its scheme, such as "Bearer".
  const withoutScheme = values.map((value) => value.replace(/^\S+ /, ""));
  return [route.api_key ?? "", url?.password ?? "", ...values, ...withoutScheme];
}
