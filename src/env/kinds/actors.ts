import { z } from "zod";
import { RollpoolError } from "../../core/errors.js";
import { preview } from "../../core/validation.js";

export interface ActorOptions {
  /** Names several players, all played by the policy. Each has its own conversation, reward and advantage. */
  actors?: readonly string[];
}

/** A name is a key of a result's `actors`, and part of a metric's name. */
const nameSchema = z
  .string()
  .regex(
    /^[\p{L}\p{N}][\p{L}\p{N} _.-]{0,63}$/u,
    "must be up to 64 letters, digits, spaces, _, . or -, and start with a letter or a digit",
  );

export const actorsSchema = z
  .array(nameSchema)
  .min(2, "must name at least two actors")
  .refine((names) => new Set(names).size === names.length, "must not repeat a name")
  .optional();

/** Returns `given` if it is one of the actors. `subject` says where it came from, as in "nextActor returned". */
export function checkActor(given: unknown, actors: readonly string[] | undefined, subject: string): string {
  const actor = actors?.find((name) => name === given);
  if (actor !== undefined) return actor;
  const known = actors
    ? `the actors are ${actors.map((name) => `"${name}"`).join(", ")}`
    : "the environment names no actors";
  throw new RollpoolError("ENV_ERROR", `${subject} ${preview(given)}, but ${known}.`);
}
