import { z } from "zod";
import { RollpoolError } from "./errors.js";

export const DEFAULT_TOKEN_VAR = "ROLLPOOL_TOKEN";

export const tokenOptions = {
  tokenVar: z
    .custom<string>((name) => typeof name === "string" && /^[A-Za-z_]\w*$/.test(name), "must be a variable's name")
    .optional(),
  token: z.string().optional(),
};

/** Reads the secret that a host and its clients share. Returns undefined if none is set. */
export function readToken({ token, tokenVar }: { token?: string; tokenVar?: string }): string | undefined {
  const refuse = (message: string): RollpoolError => new RollpoolError("INVALID_OPTIONS", message);
  if (token !== undefined && tokenVar !== undefined) throw refuse("Give token or tokenVar, and not both.");
  const found = (token ?? process.env[tokenVar ?? DEFAULT_TOKEN_VAR])?.trim();
  if (!found && token !== undefined) throw refuse("The token is empty.");
  if (!found && tokenVar !== undefined) throw refuse("The variable that should hold the token is not set.");
  if (found && !/^[\x21-\x7e]+$/.test(found)) throw refuse("The token may hold only visible ASCII characters.");
  return found || undefined;
}
