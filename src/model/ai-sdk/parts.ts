// Turns the content of a user's or a tool's message into the parts that each specification wants.
import { RollpoolError } from "../../core/errors.js";
import { isObject } from "../../core/json.js";
import type { Message } from "../../records/messages.js";
import type { Part, Version } from "./specification.js";

type ContentPart = Exclude<Message["content"], string | null | undefined>[number];

const PDF = "application/pdf";

interface Media {
  mediaType: string;
  /** The bytes in base64, or the URL from which the provider can get them. */
  data: string | URL;
  filename?: string;
}

export function cannotSend(what: string): RollpoolError {
  return new RollpoolError("MODEL_ERROR", `An AI SDK model cannot be sent ${what}.`);
}

export function userParts({ content }: Message, version: Version): Part[] {
  if (!Array.isArray(content)) return [{ type: "text", text: content ?? "" }];
  return content.map((part) => ({
    ...(part.type === "text" ? { type: "text", text: part.text ?? "" } : filePart(readMedia(part), version)),
    providerOptions: part.providerOptions ?? imageDetail(part),
  }));
}

function imageDetail({ image_url }: ContentPart): object | undefined {
  return isObject(image_url) && image_url.detail ? { openai: { imageDetail: image_url.detail } } : undefined;
}

export function toolOutput({ content }: Message, version: Version): Part {
  if (!Array.isArray(content)) return { type: "text", value: content ?? "" };
  if (content.every(({ type }) => type === "text")) {
    return { type: "text", value: content.map(({ text }) => text ?? "").join("") };
  }
  const value = content.map((part) =>
    part.type === "text" ? { type: "text", text: part.text ?? "" } : toolMedia(readMedia(part), version),
  );
  return { type: "content", value };
}

function filePart({ data, ...rest }: Media, version: Version): Part {
  if (version !== "v4") return { type: "file", ...rest, data };
  return {
    type: "file",
    ...rest,
    data: typeof data === "string" ? { type: "data", data } : { type: "url", url: data },
  };
}

function toolMedia(media: Media, version: Version): Part {
  if (version === "v4") return filePart(media, version);
  const kind = media.mediaType.startsWith("image/") ? "image" : "file";
  if (typeof media.data === "string") return { type: version === "v2" ? "media" : `${kind}-data`, ...media };
  if (version === "v2") throw cannotSend("a URL in a tool's result under specification v2. Use a data: URL");
  return { type: `${kind}-url`, url: media.data.href };
}

function readMedia(part: ContentPart): Media {
  const given = part[part.type];
  const { url, data, format, file_data, filename } = isObject(given) ? given : { url: given };
  if (part.type === "image_url" && typeof url === "string") return fromUrl(url, imageType(url));
  if (part.type === "input_audio" && typeof data === "string") {
    return { mediaType: format === "mp3" ? "audio/mpeg" : `audio/${format}`, data };
  }
  if (part.type === "file" && typeof file_data === "string") {
    const media = URL.canParse(file_data) ? fromUrl(file_data, PDF) : { mediaType: PDF, data: file_data };
    return typeof filename === "string" ? { ...media, filename } : media;
  }
  throw cannotSend(
    `this "${part.type}" content part. Use text, image_url with a url, input_audio with data, or file with file_data`,
  );
}

/** Google refuses an image's URL unless its exact type is given, and only the URL's extension can tell that. */
function imageType(url: string): string {
  const extension = /^https?:[^?#]*\.(png|jpe?g|gif|webp|heic|heif|avif)(?:[?#]|$)/i.exec(url)?.[1]?.toLowerCase();
  return `image/${extension === "jpg" ? "jpeg" : (extension ?? "*")}`;
}

function fromUrl(url: string, fallbackType: string): Media {
  const [head, mediaType] = /^data:([^;,]*)[^,]*,/i.exec(url) ?? [];
  if (head === undefined) {
    if (!URL.canParse(url)) throw cannotSend("an image whose url is not a URL. Use an https: or data: URL");
    return { mediaType: fallbackType, data: new URL(url) };
  }
  if (!/;base64,$/i.test(head)) throw cannotSend("a data: URL that is not in base64");
  return { mediaType: mediaType || fallbackType, data: url.slice(head.length) };
}
