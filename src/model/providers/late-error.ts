import { createParser } from "eventsource-parser";
import { isObject, type Json, tryParseJson } from "../../core/json.js";

/** The error that a server reported after it had sent a status of 200, which a package may reword or pass over. */
export function errorIn(body: string): Json | undefined {
  for (const event of eventsOf(body)) {
    if (!isObject(event)) continue;
    if (event.error) return event.error;
    // The Responses API has two more forms.
    if (event.type === "error") return event;
    if (isObject(event.response) && event.response.error) return event.response.error;
  }
  return undefined;
}

/** The events of a stream, or an unstreamed reply as the only event. */
function eventsOf(body: string): (Json | undefined)[] {
  const whole = tryParseJson(body);
  if (whole !== undefined) return [whole];
  const events: (Json | undefined)[] = [];
  createParser({ onEvent: ({ data }) => events.push(tryParseJson(data)) }).feed(`${body}\n\n`);
  return events;
}
