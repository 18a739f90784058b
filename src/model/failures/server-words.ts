// Tells a server's own words from text that it only quotes. An error often quotes the request, and a row may be about
// anything, an "insufficient balance" included.
import type { RequestBody } from "../request-body.js";
import type { ErrorBody } from "./error-body.js";

/**
 * Where a phrase must stand to count. "opening" is the message's first clause. "unquoted" is anywhere in the message
 * outside quotation marks. "anywhere" includes the fields beside the message.
 */
export type Place = "opening" | "unquoted" | "anywhere";

/** After each of these, a gateway gives the words of the server behind it. */
const PASSED_ON = /["']message\\*["']\s*:\s*\\*["']|\w(?:Exception|Error)(?: -|:) /g;
const QUOTATION = /"[^"]*"|“[^”]*”|`[^`]*`|(?<!\w)'[^']*'/g;
const QUOTATION_START = /["“`]|(?<!\w)'/;
/** The ways in which JSON, Python, URLs and HTML write a character that is not a letter or a digit. */
const ESCAPE = /\\+(?:u[\da-f]{4}|x[\da-f]{2}|[nrt])|%[\da-f]{2}|&#?\w{2,6};/g;

export class ServerWords {
  readonly #error: ErrorBody;
  readonly #request: RequestBody;
  #requestLetters: string | undefined;

  constructor(error: ErrorBody, request: RequestBody) {
    this.#error = error;
    this.#request = request;
  }

  /** The matches of `phrase` that stand in that place, and that the request does not contain. */
  findAll(phrase: RegExp, place: Place): RegExpExecArray[] {
    const text = place === "anywhere" ? this.#error.text : this.#error.message;
    const matches = [...text.matchAll(new RegExp(phrase, "gi"))];
    return matches.filter((match) => standsIn(place, match) && !this.#isInRequest(match[0]));
  }

  says(phrase: RegExp, place: Place): boolean {
    return this.findAll(phrase, place).length > 0;
  }

  #isInRequest(phrase: string): boolean {
    // The request's own field names, such as max_tokens, are left out. The names in a tool's schema are not.
    this.#requestLetters ??= lettersOf(JSON.stringify(Object.values(this.#request)));
    return this.#requestLetters.includes(lettersOf(phrase));
  }
}

/** Only letters and digits are compared, so a quotation is recognised however it was escaped, wrapped or cut. */
function lettersOf(text: string): string {
  return text
    .toLowerCase()
    .replace(ESCAPE, "")
    .replace(/[^a-z\d]/g, "");
}

function standsIn(place: Place, match: RegExpExecArray): boolean {
  if (place === "anywhere") return true;
  const before = match.input.slice(0, match.index).split(PASSED_ON).at(-1) ?? "";
  const isQuoted = QUOTATION_START.test(before.replace(QUOTATION, ""));
  if (place === "opening") return !isQuoted && !before.includes(":");
  // Some gateways put a provider's message in quotation marks. Counts that the request lacks show that it is one.
  return !isQuoted || /\d/.test(match[0]);
}
