// A session lets an outside trainer drive episodes, one after another, on one worker.
import type { RollpoolError } from "../core/errors.js";
import type { Json, JsonObject } from "../core/json.js";
import type { Message, ToolDefinition } from "./messages.js";

/** What a trainer needs to know to step one environment. */
export interface Controls {
  /** Whether the first reply ends an episode. */
  single_step: boolean;
  tools: ToolDefinition[] | null;
  /** Whether each episode has tools of its own, which the reply to its reset gives. */
  tools_vary?: boolean;
  /** JSON Schemas, where the environment takes JSON actions. */
  action_schema: JsonObject | null;
  observation_schema: JsonObject | null;
}

export type SessionCommand =
  /**
   * Starts an episode on `row`, or else on the dataset's row `index` modulo its length. Without a `seed` it gets the
   * seed that a rollout of that row would get.
   */
  | {
      op: "reset";
      row?: Json;
      index: number;
      split?: "train" | "eval";
      source?: string;
      seed?: number;
      /** Added to the row's `info`. */
      info?: object;
    }
  /** Sends the policy's next message, which is text or an assistant message. */
  | { op: "say"; message: Json }
  /** Sends a JSON action. */
  | { op: "act"; action: Json }
  /** Calls one of the environment's tools. */
  | { op: "call"; name: string; arguments: Json }
  /** Asks for the latest JSON observation, and changes nothing. */
  | { op: "observe" }
  /** Ends the episode as it stands, after a last `message` if there is one. It may be repeated. */
  | { op: "score"; message?: Json };

/** A mistake of the policy, such as a bad tool call. The episode goes on after it. */
export interface Refusal {
  kind: "tool_not_found" | "invalid_args" | "execution_error";
  message: string;
}

export interface SessionReply {
  /** After a reset, the prompt. Otherwise what the environment said. */
  messages: Message[];
  /** Null unless the environment takes JSON actions. After `call`, what the tool returned. */
  observation: Json;
  /** The reward of this step alone. */
  reward: number | null;
  refusal: Refusal | null;
  /** Set once the episode is done. Its metrics include the hidden ones. */
  outcome: { stop_condition: string; reward: number | null; metrics: Record<string, number | null> } | null;
  /** The episode's tools. Only the reply to a reset has them, and only if they vary. */
  tools?: ToolDefinition[];
  /** Says which row the episode is on. Only the reply to a reset has it. */
  task?: { example_id: number | string; source: string | null; seed: number };
}

export interface Session {
  /** Commands run in order. After any failure but `INVALID_INPUT` or `NO_EPISODE`, the episode needs a reset. */
  send(command: SessionCommand): Promise<SessionReply>;
  /** Set once the session is closed (`CLOSED`) or its worker has died (`SESSION_LOST`). Commands then throw it. */
  readonly ended: RollpoolError | undefined;
  /** Resolves once its episode has been cleaned up. */
  close(): Promise<void>;
}
