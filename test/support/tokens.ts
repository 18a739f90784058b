import { completion, type Handler, type Received } from "./model-server.js";

/** One id for each character, so that a sequence can be read back. */
const encode = (text: string) => Array.from(text, (character) => character.charCodeAt(0));
export const decode = (ids: ArrayLike<number>) => String.fromCharCode(...Array.from(ids));

/** Marks each reply with <>, and writes other messages as they are. */
function plainTemplate(messages: Received["body"]["messages"]): string {
  return `${messages.map(({ role, content }) => (role === "assistant" ? `<${content}>` : content)).join("")}<`;
}

/** A model that says what `reply` gives, with the token ids of a chat template. */
export function withTokens(reply: (request: Received) => string, template = plainTemplate): Handler {
  return (request) => {
    const text = reply(request);
    const token_ids = encode(`${text}>`);
    const logprobs = { content: token_ids.map(() => ({ logprob: -1 })) };
    return completion(text, { token_ids, logprobs }, { prompt_token_ids: encode(template(request.body.messages)) });
  };
}
