// A `scoreActor` entry runs once for each actor, as one `score` that returns all their scores.
import { RollpoolError } from "../../core/errors.js";
import { seenBy } from "../../records/actors.js";
import type { RunContext } from "../../records/context.js";
import { textOf } from "../../records/messages.js";
import { collectReasons } from "./reasons.js";
import type { RewardEntry } from "./rubric.js";

const MARKER = Symbol.for("rollpool.actor-scores.1");

export interface ActorScore {
  actor: string;
  /** What the entry returned, unchecked. */
  value: unknown;
  /** The reasons that built-in scorers left. */
  noted: readonly string[];
}

interface ActorScores {
  [MARKER]: true;
  scores: ActorScore[];
}

export function isActorScores(value: unknown): value is ActorScores {
  return typeof value === "object" && value !== null && MARKER in value;
}

/** Gives a `scoreActor` entry the `score` that runs it. Any other entry is returned as it is. */
export function forActors(entry: RewardEntry, actors: readonly string[] | undefined): RewardEntry {
  const { name, scoreActor } = entry;
  if (!scoreActor) return entry;
  if (!actors) {
    const advice = "Give a MultiTurnEnv or an AgentEnv the option actors, or use score.";
    throw new RollpoolError("INVALID_ENV", `The reward "${name}" has scoreActor, but there are no actors. ${advice}`);
  }
  const score = async (context: RunContext): Promise<ActorScores> => {
    const scores: ActorScore[] = [];
    for (const actor of actors) {
      const noted = collectReasons(context);
      scores.push({ actor, value: await scoreActor(contextOf(actor, context)), noted });
    }
    return { [MARKER]: true, scores };
  };
  return { ...entry, score };
}

/** The context as one actor saw it. A copy would read every key, and a rescored run refuses those that it did not save. */
function contextOf(actor: string, context: RunContext): RunContext {
  return new Proxy(context, {
    get(target, key) {
      if (key === "actor") return actor;
      if (key === "prompt" || key === "completion") return seenBy(actor, target[key]);
      if (key !== "text") return Reflect.get(target, key);
      const reply = target.completion.findLast((message) => message.role === "assistant" && message.actor === actor);
      return reply ? textOf(reply) : "";
    },
  });
}
