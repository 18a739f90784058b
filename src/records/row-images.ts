import { isObject } from "../core/json.js";
import { isImagePart, unreadableImage } from "./images.js";

export const IMAGE_COLUMNS = ["image", "images"];

/**
 * Moves what `image()` made from a row's `images` or `image` column into its prompt. Any other value in those columns
 * stays an ordinary column, since it may be a container's image, or a picture that the policy must not see.
 */
export function withImagesInPrompt(given: unknown): unknown {
  if (!isObject(given) || (given.images === undefined && given.image === undefined)) return given;
  const row = { ...given };
  const images: object[] = [];
  for (const column of IMAGE_COLUMNS) {
    const values: unknown[] = [row[column]].flat();
    if (!values.some(isImagePart)) continue;
    // Datasets pad a list of images with nulls. Whatever else is beside an image is meant as one too.
    for (const value of values) {
      if (value !== null && value !== undefined)
        images.push(
          isImagePart(value) ? value : unreadableImage(`Each of a row's "${column}" must be made by image().`),
        );
    }
    delete row[column];
  }
  if (images.length === 0) return given;

  const { prompt, question } = row;
  if (Array.isArray(prompt) && prompt.length > 0) return { ...row, prompt: addToMessages(prompt, images) };
  if (prompt && !Array.isArray(prompt))
    return { ...row, prompt: addToMessages([{ role: "user", content: prompt }], images) };
  return { ...row, question: undefined, prompt: addToMessages([{ role: "user", content: question }], images) };
}

/** The images go before the text of the last user message, which is the order that providers advise. */
function addToMessages(messages: readonly unknown[], images: readonly object[]): unknown[] {
  const index = messages.findLastIndex((message) => isObject(message) && message.role === "user");
  const message = messages[index];
  if (!isObject(message)) return [...messages, { role: "user", content: images }];
  const { content } = message;
  const parts =
    typeof content === "string" && content !== "" ? [{ type: "text", text: content }] : [content || []].flat();
  return messages.with(index, { ...message, content: [...images, ...parts] });
}
