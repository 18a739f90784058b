// The library and the command call one setting by two names: a program passes `maxConcurrent`, and a person types a
// flag. So a message that names an option is built from parts, and the command words the marked parts in its own way.
// Plain parts, which hold any text from an environment, a server or a row, are never changed.

/** Advice that differs in more than an option's name. `cli/hints.ts` has the command's words for each. */
export type HintId =
  | "add-replay"
  | "allow-host"
  | "columns-example"
  | "dataset-as-plan"
  | "name-model"
  | "open-to-all"
  | "policy-client"
  | "resume-first"
  | "resume-or-move"
  | "scripted-policy"
  | "start-node";

export interface Part {
  /** The library's words, which are what `message` holds. */
  text: string;
  /** The option that `text` stands for. */
  option?: string;
  /** A `HintId`. It is any string here, because a peer of a later release may send others. */
  hint?: string;
  /** What the hint is about, such as the name of a queue. */
  value?: string;
}

/** A message in parts. As a string, it is the library's wording. */
export class Wording {
  readonly parts: readonly Part[];

  constructor(parts: readonly Part[]) {
    this.parts = parts;
  }

  /** Whether the command would have nothing to word. */
  get isPlain(): boolean {
    return this.parts.every((part) => part.option === undefined && part.hint === undefined);
  }

  toString(): string {
    return this.parts.map((part) => part.text).join("");
  }
}

export type MessageText = string | Wording;

/** A template tag that keeps the marked parts of its values: words`Lower ${option("maxConcurrent")}.` */
export function words(literals: TemplateStringsArray, ...values: (MessageText | number)[]): Wording {
  const pieces = literals.flatMap((literal, index) => [literal, values[index] ?? ""]);
  return new Wording(
    pieces.flatMap((piece) => {
      if (piece instanceof Wording) return piece.parts;
      return piece === "" ? [] : [{ text: String(piece) }];
    }),
  );
}

/** Names an option. The command prints the option's flag in place of `text`, if it has one. */
export function option(name: string, text: string = name): Wording {
  return new Wording([{ text, option: name }]);
}

/** Marks advice that the command gives in its own words. With no `text`, only the command says anything. */
export function hint(id: HintId, text = "", value?: string): Wording {
  return new Wording([value === undefined ? { text, hint: id } : { text, hint: id, value }]);
}

/** The symbol is global so that the errors of another installed copy keep their parts too. */
const PARTS = Symbol.for("rollpool.parts");

/** Gives an error or an event this message. The parts go in a hidden property, which logs and JSON leave out. */
export function withMessage<T extends object>(target: T, message: MessageText): T & { message: string } {
  if (message instanceof Wording && !message.isPlain) {
    Object.defineProperty(target, PARTS, { value: message.parts, configurable: true });
  } else {
    Reflect.deleteProperty(target, PARTS);
  }
  return Object.assign(target, { message: String(message) });
}

/**
 * The message of an error or an event, in parts if it has them. Parts that no longer spell the message are ignored,
 * so whatever was later taken out of `message`, such as a key, cannot come back through them.
 */
export function wordingOf(source: { message: string }): Wording {
  const parts: unknown = Reflect.get(source, PARTS);
  if (Array.isArray(parts)) {
    const wording = new Wording(parts);
    if (String(wording) === source.message) return wording;
  }
  return new Wording([{ text: source.message }]);
}
