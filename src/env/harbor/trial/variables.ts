import { RollpoolError } from "../../../core/errors.js";
import { redactText } from "../../../core/redact.js";

/** As in Harbor, only a value that is one whole reference is expanded. */
const REFERENCE = /^\$\{([^}:]+)(?::-(.*))?\}$/s;

/** A task may ask for any variable of the host, so it sees only those that the user has named. */
export function expandVariables(env: Record<string, string>, allowed: readonly string[]): Record<string, string> {
  const expand = (value: string): string => {
    const [, name, fallback] = REFERENCE.exec(value) ?? [];
    if (name === undefined) return value;
    const found = (allowed.includes(name) ? process.env[name] : undefined) ?? fallback;
    if (found !== undefined) return found;
    const why = allowed.includes(name) ? "which is not set" : `and gets it only with "hostEnv": ["${name}"]`;
    throw new RollpoolError("UNSUPPORTED_TASK", `It needs the variable ${name} of this machine, ${why}.`);
  };
  return Object.fromEntries(Object.entries(env).map(([name, value]) => [name, expand(value)]));
}

/** What a sandbox prints is saved, and may go to a model's server, so the host's values are taken out of it. */
export function withoutHostValues(text: string, allowed: readonly string[]): string {
  const values = allowed.flatMap((name) => process.env[name] || []);
  return values.some((value) => text.includes(value)) ? redactText(text, values) : text;
}
