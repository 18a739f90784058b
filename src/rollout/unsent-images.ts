import { isObject, type Json } from "../core/json.js";
import type { UserNotice } from "../records/call.js";
import type { DatasetRow } from "../records/input.js";
import type { Message } from "../records/messages.js";
import { IMAGE_COLUMNS } from "../records/row-images.js";

const PICTURE = /^data:image\/|\.(png|jpe?g|gif|webp)$/i;

/** A model that is asked about a picture which it never gets would score low, with no sign of why. */
export function unsentImagesNotice({ info }: DatasetRow, prompt: readonly Message[]): UserNotice | undefined {
  const column = IMAGE_COLUMNS.find((name) => looksLikePicture(info[name]));
  if (column === undefined || prompt.some(hasImage)) return undefined;
  const message = `The column "${column}" is not sent to the model. To send it, wrap each picture in image(). If it is to stay hidden, rename the column.`;
  return { code: "IMAGES_NOT_SENT", message };
}

function looksLikePicture(value: Json | undefined): boolean {
  if (typeof value === "string") return PICTURE.test(value);
  if (Array.isArray(value)) return looksLikePicture(value[0]);
  // These are a Hub dataset's image, and a Buffer as JSON.
  return isObject(value) && ("bytes" in value || value.type === "Buffer");
}

function hasImage({ content }: Message): boolean {
  return Array.isArray(content) && content.some(({ type }) => type === "image_url");
}
