import { type Part, wordingOf } from "../core/wording.js";
import { flagOf, fullName } from "./flags/names.js";
import { wordHint } from "./hints.js";

/** The message of an error or a pool event, with flags in place of the options that it names. */
export function wordMessage(source: { message: string }): string {
  const { parts } = wordingOf(source);
  return parts.map((part, index) => wordPart(part, index === 0) ?? part.text).join("");
}

function wordPart({ option, hint, value }: Part, opensMessage: boolean): string | undefined {
  if (hint !== undefined) return wordHint(hint, value);
  const flag = option === undefined ? undefined : flagOf(option);
  if (flag === undefined) return undefined;
  // A flag that opens a message is its subject, so it is named in full.
  return opensMessage ? fullName(flag) : (flag.short ?? flag.long);
}
