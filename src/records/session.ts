// A session lets an outside trainer drive episodes, one after another, on one worker.
import type { RollpoolError } from "../core/errors.js";
import type { Json, JsonObject } from "../core/json.js";
import type { Message, ToolDefinition } from "./messages.js";

/** How one environment is stepped. */
export interface Controls {
  /** Whether the first reply ends an episode. */
  single_step: boolean;
  tools: ToolDefinition[] | null;
  /** JSON Schemas, where the environment takes JSON actions. */
  action_schema: JsonObject | null;
  observation_schema: JsonObject | null;
}

export type SessionCommand =
  /**
   * Starts an episode on `row`, or else on the dataset's row `index` modulo its length. Without a `seed` it gets the
   * one that a rollout of that row would.
   */
  | {
      op: "reset";
      row?: Json;
      index: number;
      split?: "train" | "eval";
      source?: string;
      seed?: number;
      /** Added to the row's. */
      info?: object;
    }
  /** The player's next message: text, or an assistant message. */
  | { op: "say"; message: Json }
  | { op: "act"; action: Json }
  | { op: "call"; name: string; arguments: Json }
  /** The latest JSON observation. It changes nothing. */
  | { op: "observe" }
  /** Ends the episode as it stands, after a last `message` if there is one. It may be asked again. */
  | { op: "score"; message?: Json };

/** The player's mistake, which the episode survives. */
export interface Refusal {
  kind: "tool_not_found" | "invalid_args" | "execution_error";
  message: string;
}

export interface SessionReply {
  /** After a reset, the prompt. Otherwise what the environment said. */
  messages: Message[];
  /** Null unless the environment takes JSON actions. After `call`, what the tool returned. */
  observation: Json;
  /** This step's own. */
  reward: number | null;
  refusal: Refusal | null;
  /** Set once the episode is done. Its metrics include the hidden ones. */
  outcome: { stop_condition: string; reward: number | null; metrics: Record<string, number | null> } | null;
  /** After a reset. */
  task?: { example_id: number | string; source: string | null; seed: number };
}

export interface Session {
  /** Commands run in order. After any failure but `INVALID_INPUT` or `NO_EPISODE`, the episode needs a reset. */
  send(command: SessionCommand): Promise<SessionReply>;
  /** Set once it is closed (`CLOSED`), or its worker has died (`SESSION_LOST`). Each command then rejects with this. */
  readonly ended: RollpoolError | undefined;
  /** Resolves once its episode has been cleaned up. */
  close(): Promise<void>;
}
