// ATIF refers to images and audio by path, so those that a message holds become files.
import { createHash } from "node:crypto";
import { isObject } from "../../../core/json.js";
import type { Message } from "../../../records/messages.js";

type GivenPart = Exclude<NonNullable<Message["content"]>, string>[number];
type Part = { type: "text"; text: string } | { type: "image" | "audio"; source: { media_type: string; path: string } };

/** The files that one rollout's trajectories refer to, by their path from its folder. */
export type MediaFiles = Map<string, Buffer>;

export interface Content {
  content: string | Part[];
  /** The parts that ATIF has no form for, as they were given. Undefined if there are none. */
  otherParts?: GivenPart[];
}

/** The file endings that stand for ATIF's media types. The first for a type is the one that is written. */
const MEDIA_TYPES = new Map([
  ["png", "image/png"],
  ["jpg", "image/jpeg"],
  ["jpeg", "image/jpeg"],
  ["gif", "image/gif"],
  ["webp", "image/webp"],
  ["wav", "audio/wav"],
  ["mp3", "audio/mpeg"],
]);

export function toContent({ content }: Message, media: MediaFiles): Content {
  if (!Array.isArray(content)) return { content: content ?? "" };
  const parts = content.map((part) => toPart(part, media));
  const otherParts = content.filter((_, at) => !parts[at]);
  return {
    content: parts.map((part, at) => part ?? { type: "text", text: `[${content[at]?.type}]` }),
    otherParts: otherParts.length > 0 ? otherParts : undefined,
  };
}

function toPart({ type, text, image_url, input_audio }: GivenPart, media: MediaFiles): Part | undefined {
  if (type === "text") return { type, text: text ?? "" };
  if (type === "input_audio" && isObject(input_audio) && typeof input_audio.data === "string") {
    return toFile(MEDIA_TYPES.get(String(input_audio.format)), input_audio.data, media);
  }
  const url = isObject(image_url) ? image_url.url : image_url;
  if (type !== "image_url" || typeof url !== "string") return undefined;
  const [header, mediaType] = /^data:([\w/]+);base64,/.exec(url) ?? [];
  if (header) return toFile(mediaType, url.slice(header.length), media);
  // Any other address would be read as a path on the machine of whoever opens the export.
  if (!/^https?:\/\//.test(url) || !URL.canParse(url)) return undefined;
  const media_type = MEDIA_TYPES.get(new URL(url).pathname.toLowerCase().split(".").at(-1) ?? "");
  return media_type?.startsWith("image/") ? { type: "image", source: { media_type, path: url } } : undefined;
}

function toFile(mediaType: string | undefined, base64: string, media: MediaFiles): Part | undefined {
  const [ending, media_type] = [...MEDIA_TYPES].find(([, known]) => known === mediaType) ?? [];
  if (!media_type) return undefined;
  const bytes = Buffer.from(base64, "base64");
  const path = `media/${createHash("sha256").update(bytes).digest("hex").slice(0, 32)}.${ending}`;
  media.set(path, bytes);
  return { type: media_type.startsWith("image/") ? "image" : "audio", source: { media_type, path } };
}
