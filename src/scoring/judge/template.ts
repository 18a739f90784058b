import { RollpoolError } from "../../core/errors.js";
import { isObject } from "../../core/json.js";
import type { Message } from "../../records/messages.js";
import { breakControlTokens, type Material, Transcriber } from "./material.js";

const FIELDS = ["question", "answer", "reply", "prompt", "completion", "criteria", "instructions"] as const;
type Field = (typeof FIELDS)[number];
const INFO = "info.";

/** A name in double braces stands for itself in single ones. Other braces, such as JSON's, are plain text. */
const PLACEHOLDER = /\{(\{[A-Za-z_][\w.]*\})\}|\{(info\.[^{}\n]+|[A-Za-z_][\w.]*)\}/g;

function isField(name: string): name is Field {
  return FIELDS.some((field) => field === name);
}

/** An author's own prompt for a judge. */
export class Template {
  readonly #text: string;
  readonly #criteria: string;
  readonly #names: Set<string>;

  constructor(text: string, criteria: string | undefined) {
    this.#text = text;
    this.#criteria = criteria ?? "";
    this.#names = new Set(Array.from(text.matchAll(PLACEHOLDER)).flatMap(([, , name]) => name ?? []));
    const problem = this.#findProblem();
    if (problem) throw new RollpoolError("INVALID_OPTIONS", `The judge's template ${problem}`);
  }

  uses(field: Field): boolean {
    return this.#names.has(field);
  }

  /** The text is read once, so a placeholder inside a reply stays as it is. `readInfo` is called only if it is needed. */
  fill(material: Material, readInfo: () => unknown, instructions: string): Message[] {
    const { prompt, completion, references, reply } = material;
    const transcriber = new Transcriber(material.showsImages);
    const fields: Record<Field, () => string> = {
      question: () => transcriber.textOf(prompt.findLast(({ role }) => role === "user") ?? { role: "user" }),
      answer: () => references.join("\n"),
      reply: () => reply,
      prompt: () => transcriber.promptText(prompt),
      completion: () =>
        transcriber
          .steps(completion, reply)
          .map(([name, text]) => `${name}: ${text}`)
          .join("\n\n"),
      criteria: () => this.#criteria,
      instructions: () => instructions,
    };
    const textFor = (name: string): string =>
      breakControlTokens(isField(name) ? fields[name]() : infoText(readInfo(), name.slice(INFO.length)));
    const text = this.#text.replace(
      PLACEHOLDER,
      (_, literal: string | undefined, name: string) => literal ?? textFor(name),
    );
    return [transcriber.userMessage(text)];
  }

  #findProblem(): string | undefined {
    const unknown = [...this.#names].find((name) => !isField(name) && !name.startsWith(INFO));
    if (unknown !== undefined) {
      const known = [...FIELDS, `${INFO}KEY`].map((name) => `{${name}}`).join(", ");
      return `has {${unknown}}, which is none of ${known}. For the text itself, write {{${unknown}}}.`;
    }
    if (!this.uses("reply") && !this.uses("completion"))
      return "needs {reply} or {completion}, or there is nothing to grade.";
    if (this.uses("criteria") && !this.#criteria) return "has {criteria}, so the option criteria must be given.";
    if (!this.uses("criteria") && this.#criteria) return "has no {criteria}, so the option criteria would be lost.";
    return undefined;
  }
}

function infoText(info: unknown, key: string): string {
  const value = isObject(info) && Object.hasOwn(info, key) ? info[key] : undefined;
  if (value === undefined) {
    throw new RollpoolError("INVALID_INPUT", `The judge's template has {info.${key}}, and the row has no such column.`);
  }
  return typeof value === "string" ? value : JSON.stringify(value);
}
