import { basename, delimiter, dirname, relative } from "node:path";
import type { Option } from "commander";
import { isObject, type Json } from "../../core/json.js";
import { isSecretName, redactUrls } from "../../core/redact.js";

/** A flag as it was given. */
export interface TypedFlag {
  option: Option;
  value: string | undefined;
}

/** Stands on both sides of a variable's name within a word. No argument can hold it. */
const MARK = "\0";
/** The advice names the folder itself, and must not accept a later change that nobody has seen. */
const LEFT_OUT = new Set(["--resume", "--run-dir", "--output-dir", "--accept-changes"]);

/** Gives each credential a shell variable: one that holds it already, or else a new one for the reader to set. */
class Variables {
  readonly toSet: string[] = [];
  readonly #names = new Map<string, string>();

  for(secret: string, what: string): string {
    if (secret === "") return "";
    let name = this.#names.get(secret) ?? holderOf(secret);
    if (name === undefined) {
      name = `ROLLPOOL_SECRET_${this.toSet.length + 1}`;
      this.toSet.push(`${name} to ${what}`);
    }
    this.#names.set(secret, name);
    return `${MARK}${name}${MARK}`;
  }
}

/** A short value may equal that of any variable by chance. */
function holderOf(secret: string): string | undefined {
  if (secret.length < 8) return undefined;
  return Object.keys(process.env).find((name) => process.env[name] === secret && /^[A-Za-z]\w*$/.test(name));
}

/** What to tell the reader: the command that continues the run in `dir`, for a POSIX shell, with no credential in it. */
export function resumeAdvice(
  command: string,
  env: string | undefined,
  typed: readonly TypedFlag[],
  dir: string,
): string {
  const variables = new Variables();
  const words = [...invocation(), command];
  if (env !== undefined) words.push(hideInText(env, "the environment's id", variables));
  for (const { option, value } of typed) {
    if (LEFT_OUT.has(option.long ?? "")) continue;
    const name = option.short ?? option.long ?? "";
    words.push(name);
    if (value === undefined) continue;
    if (name === "--header") words.push(hideInHeader(value, variables));
    else if (option.flags.endsWith("<json>")) words.push(hideInJson(JSON.parse(value), name, false, variables));
    else words.push(hideInText(value, name, variables));
  }
  const first = variables.toSet.length > 0 ? `Credentials are left out, so set ${variables.toSet.join("; ")}.\n` : "";
  const line = [...words, "--resume", dir].map(quote).join(" ");
  return `What finished is saved in ${dir}\n${first}To resume, run this from the same folder:\n  ${line}`;
}

/** What to tell the reader: the command that shows the runs in `dir` in a browser. */
export function viewAdvice(dir: string): string {
  const fromHere = relative(".", dir);
  // A path that starts with a hyphen would be taken for a flag.
  const isPlain = /^\w/.test(fromHere);
  return `To read the rollouts: ${isRunByNpm() ? "npx " : ""}rollpool view ${quote(isPlain ? fromHere : dir)}`;
}

/** Whether npx or an npm script, such as a clone's `npm start`, ran this command. The reader's shell may then not find it. */
function isRunByNpm(): boolean {
  return /(^|[\s'"])(rollpool|dist\/src\/cli\/main\.js)($|[\s'"])/.test(process.env.npm_lifecycle_script ?? "");
}

/** npm puts `node_modules/.bin` on the path of this process only, and not on that of the reader's shell. */
function invocation(): string[] {
  const script = process.argv[1] ?? "";
  const onPath = process.env.PATH?.split(delimiter).includes(dirname(script)) && !script.includes("node_modules");
  return onPath ? [basename(script)] : [process.execPath, script];
}

/** Any header may carry a credential, whatever its name. */
function hideInHeader(header: string, variables: Variables): string {
  const [, name = "", scheme = "", value = ""] = /^([^:]*):\s*(Bearer |Basic )?(.*)$/is.exec(header.trim()) ?? [];
  return `${name}: ${scheme}${variables.for(value, `the value of the header ${name}`)}`;
}

function hideInText(text: string, where: string, variables: Variables): string {
  if (isSecretName(holderOf(text) ?? "")) return variables.for(text, where);
  const kept = redactUrls(text).split("[redacted]");
  if (kept.length === 1) return text;
  const pattern = kept.map((part) => part.replace(/[^\w\s]/g, "\\$&")).join("(.*?)");
  const hidden = new RegExp(`^${pattern}$`, "s").exec(text)?.slice(1) ?? [];
  return kept
    .map((part, at) => part + variables.for(hidden[at] ?? "", `the credential in the URL of ${where}`))
    .join("");
}

function hideInJson(value: Json, where: string, secret: boolean, variables: Variables): string {
  if (Array.isArray(value)) return `[${value.map((item) => hideInJson(item, where, secret, variables)).join(",")}]`;
  if (isObject(value)) {
    const entries = Object.entries(value).map(([key, item]) => {
      const hidden = secret || key === "headers" || isSecretName(key);
      return `${JSON.stringify(key)}:${hideInJson(item, `"${key}" in ${where}`, hidden, variables)}`;
    });
    return `{${entries.join(",")}}`;
  }
  if (typeof value !== "string")
    return secret && typeof value === "number" ? variables.for(String(value), where) : JSON.stringify(value);
  const escaped = JSON.stringify(value).slice(1, -1);
  return `"${secret ? variables.for(escaped, where) : hideInText(escaped, where, variables)}"`;
}

/** `:?` makes the shell refuse the command while a variable is unset. */
function quote(word: string): string {
  const parts = word.split(MARK).map((part, at) => {
    if (at % 2 === 1) return `"\${${part}:?}"`;
    return /^([\w@%+:,./-][\w@%+=:,./-]*)?$/.test(part) ? part : `'${part.replaceAll("'", "'\\''")}'`;
  });
  return parts.join("") || "''";
}
