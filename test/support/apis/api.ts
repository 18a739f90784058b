/** What a stand-in model says, in no API's form. */
export interface Answer {
  text?: string;
  /** Reasoning, which is sent with `SIGNATURE`. */
  thought?: string;
  calls?: { id: string; name: string; args: object }[];
  /** Whether the reply ends at the limit on its tokens. */
  isCut?: boolean;
}

export const SIGNATURE = "c2lnbmVkLXRob3VnaHQ=";

/** Every reply uses these tokens. `cached` and `cacheWrite` are parts of `prompt`, and `reasoning` is part of `completion`. */
export const TOKENS = { prompt: 100, cached: 30, cacheWrite: 20, completion: 50, reasoning: 40 };

/** A request's body. Each API reads its own fields. */
export type Body = ReturnType<typeof JSON.parse>;

export interface Api {
  provider: string;
  /** The end of the base URL. */
  version: string;
  /** The paths that it serves. */
  path: RegExp;
  keyHeader: string;
  /** The text of the last message. */
  lastText(body: Body): string;
  reply(answer: Answer, body: Body): object;
  /** The same reply as the events of a stream. An event that has a `type` is also named by it. */
  events(answer: Answer, body: Body): (object | "[DONE]")[];
  error(status: number, message: string): object;
}

/** Cuts a text into three pieces, as a stream would. */
export function pieces(text: string) {
  const characters = [...text];
  const size = Math.ceil(characters.length / 3);
  return [0, 1, 2].map((at) => characters.slice(at * size, (at + 1) * size).join("")).filter((piece) => piece !== "");
}

/** The text of content that is a string or a list of parts. */
export function textIn(content: string | { text?: string }[] | null | undefined) {
  return Array.isArray(content) ? content.map(({ text }) => text ?? "").join("") : (content ?? "");
}
