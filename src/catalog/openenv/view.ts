// What a model is shown of an observation.
import { z } from "zod";

export type Observation = Record<string, unknown>;

const messagesSchema = z.array(z.object({ content: z.string() }));
/** A shorter text may begin like the last one by chance, as "12" follows "1". */
const MIN_REPEAT_LENGTH = 32;
/** Other lists, such as legal moves, are true only when whole. */
const RUNNING_LIST = /^(.*_)?(messages|history|log|transcript)$/;
const TEXT_ARENA_BOOKKEEPING = ["current_player_id", "legal_players", "info"];

export function asText(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value ?? null);
}

/** Undefined for anything but a list of messages that hold text. */
export function textOfMessages(messages: unknown): string | undefined {
  return messagesSchema
    .safeParse(messages)
    .data?.map(({ content }) => content)
    .join("\n");
}

/** Whether an observation is shown in the server's own words, and not only as JSON. */
export function hasWords(observation: Observation): boolean {
  const { metadata: _, ...fields } = observation;
  const values = Object.values(fields);
  const texts = [fields.prompt, textOfMessages(fields.messages), values.length === 1 && values[0]];
  return texts.some((text) => typeof text === "string" && text.trim() !== "");
}

/** Leaves out whatever `now` only repeats of the history in `before`. */
export function showNew(now: Observation, before: Observation = {}): string {
  const history = textOfMessages(now.messages);
  const earlier = textOfMessages(before.messages) ?? "";
  const texts: string[] = [];
  const fields: [string, unknown][] = [];
  for (const [key, value] of Object.entries(now)) {
    if (key === "metadata" || ("legal_players" in now && TEXT_ARENA_BOOKKEEPING.includes(key))) continue;
    if (key === "messages" && history !== undefined)
      texts.push(history !== earlier && history.startsWith(earlier) ? history.slice(earlier.length) : history);
    else if (key !== "prompt" || typeof value !== "string") fields.push([key, newPart(key, value, before[key])]);
    else if (value !== before.prompt && !history?.includes(value))
      texts.unshift(asText(newPart(key, value, before.prompt)));
  }
  const [only, another] = fields;
  if (only) texts.push(!another && typeof only[1] === "string" ? only[1] : asText(Object.fromEntries(fields)));
  return texts
    .map((text) => text.replace(/^\n+/, "").trimEnd())
    .filter(Boolean)
    .join("\n\n");
}

function newPart(key: string, now: unknown, before: unknown): unknown {
  if (typeof now === "string" && typeof before === "string") {
    const runs = before.length >= MIN_REPEAT_LENGTH || RUNNING_LIST.test(key) || now[before.length] === "\n";
    return runs && now.length > before.length && now.startsWith(before) ? now.slice(before.length) : now;
  }
  if (!Array.isArray(now) || !Array.isArray(before) || !RUNNING_LIST.test(key)) return now;
  return asText(now.slice(0, before.length)) === asText(before) ? now.slice(before.length) : now;
}
