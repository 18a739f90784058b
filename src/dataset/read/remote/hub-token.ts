// Finds the user's token where the Hub's Python library, huggingface_hub, looks for it.
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";

export interface HubToken {
  value: string;
  /** The variable or file that it came from, for messages. */
  origin: string;
  isFromFile: boolean;
}

const VARIABLES = ["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"];
/** fetch would refuse any other token with an error that quotes it. */
const TOKEN = /^[!-~]+$/;

export function isSwitchedOn(variable: string): boolean {
  return /^(1|true|yes|on)$/i.test(process.env[variable] ?? "");
}

export async function findToken(): Promise<HubToken | undefined> {
  for (const name of VARIABLES) {
    const value = process.env[name]?.trim();
    if (!value) continue;
    if (!TOKEN.test(value)) throw new Error(`${name} has a space or another character that no token has.`);
    return { value, origin: name, isFromFile: false };
  }
  if (isSwitchedOn("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return undefined;
  const path = tokenPath();
  // A public dataset needs no token, so a file that cannot be used is no reason to stop.
  const value = (await readFile(path, "utf8").catch(() => "")).trim();
  return TOKEN.test(value) ? { value, origin: `the token in ${path}`, isFromFile: true } : undefined;
}

/** The file that `hf auth login` writes. */
function tokenPath(): string {
  const { HF_TOKEN_PATH, HF_HOME, XDG_CACHE_HOME } = process.env;
  const home = HF_HOME || join(XDG_CACHE_HOME || "~/.cache", "huggingface");
  // The library expands ~ and $NAME itself, so they work where no shell has seen the value.
  return (HF_TOKEN_PATH || join(home, "token"))
    .replace(/^~(?=$|[/\\])/, () => homedir())
    .replace(/\$\{?(\w+)\}?/g, (written, name: string) => process.env[name] ?? written);
}
