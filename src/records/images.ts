// Images in messages. `image()` makes a content part that reads its source only when it is turned into JSON, so a
// dataset holds no bytes, a row's hash covers the picture and not its path, and JSON from a client can name no file.
import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import { messageOf, RollpoolError, textProperty } from "../core/errors.js";
import { isObject, type JsonObject } from "../core/json.js";
import { preview, validate } from "../core/validation.js";
import { mediaTypeOf } from "./image-formats.js";

/** A path, a URL of any kind, bytes, bytes in base64, or an image cell of a Hub dataset. */
export type ImageSource =
  string | URL | Uint8Array | ArrayBuffer | { bytes?: string | Uint8Array | null; path?: string | null };

export interface ImageOptions {
  /** Where a relative path starts. Default: the working directory. */
  folder?: string | URL;
  /** OpenAI's `detail`. */
  detail?: "auto" | "low" | "high";
}

/** A content part of a message. As JSON, it is an `image_url` part. */
export interface ImagePart {
  readonly type: "image_url";
  toJSON(): JsonObject;
}

/** The type of the part that stands for an image that could not be read, so that only its own row fails. */
const UNREADABLE = "unreadable_image";
const IMAGE = Symbol.for("rollpool.image");
/** A larger file would not fit in a string as base64. `limits.maxRowBytes` refuses far smaller ones by default. */
const MAX_FILE_BYTES = 2 ** 28;

const optionsSchema = z.strictObject({
  folder: z.union([z.string(), z.instanceof(URL)], "must be a path or a file URL").optional(),
  detail: z.enum(["auto", "low", "high"]).optional(),
});

/** An image for a row's `images`, or for the content of any message. */
export function image(source: ImageSource, options: ImageOptions = {}): ImagePart {
  const { folder = ".", detail } = validate(optionsSchema, options, "INVALID_OPTIONS", "image()");
  const base = resolve(typeof folder === "string" ? folder : fileURLToPath(folder));
  const toJSON = (): JsonObject => {
    try {
      return { type: "image_url", image_url: { url: urlOf(source, base), ...(detail && { detail }) } };
    } catch (thrown) {
      return unreadableImage(messageOf(thrown));
    }
  };
  return Object.defineProperty({ type: "image_url", toJSON } as const, IMAGE, { value: true });
}

export function unreadableImage(reason: string): JsonObject {
  return { type: UNREADABLE, reason };
}

export function isImagePart(value: unknown): value is ImagePart {
  return isObject(value) && IMAGE in value;
}

/** Throws for the first image in these messages that could not be read. */
export function requireReadableImages(messages: readonly { content?: unknown }[]): void {
  for (const { content } of messages) {
    const part = Array.isArray(content) ? content.find(({ type }) => type === UNREADABLE) : undefined;
    if (part) throw new RollpoolError("INVALID_INPUT", String(part.reason));
  }
}

function urlOf(source: unknown, folder: string): string {
  if (source instanceof URL) return urlOfText(source.href, folder);
  if (typeof source === "string" && source !== "") return urlOfText(source, folder);
  if (source instanceof Uint8Array) return dataUrlOf(source, "An image's data");
  if (source instanceof ArrayBuffer) return urlOf(new Uint8Array(source), folder);
  if (isObject(source) && typeof source.bytes === "string" && source.bytes !== "") {
    return urlOf(Buffer.from(source.bytes, "base64"), folder);
  }
  if (isObject(source) && (source.bytes || source.path)) return urlOf(source.bytes || source.path, folder);
  throw new Error(`An image must be a path, a URL, bytes or { bytes, path } (got ${preview(source)}).`);
}

function urlOfText(text: string, folder: string): string {
  if (/^https?:\/\//i.test(text)) {
    if (!URL.canParse(text)) throw new Error(`The image ${preview(text)} is not a valid URL.`);
    return text;
  }
  if (/^data:/i.test(text)) {
    const head = /^data:[^,]*;base64,/i.exec(text)?.[0];
    if (!head) throw new Error(`The image ${preview(text)} is a data URL that is not in base64.`);
    // Providers refuse an image whose stated type is not its real one, so the type is read from the bytes.
    return dataUrlOf(Buffer.from(text.slice(head.length), "base64"), `The image ${preview(text)}`);
  }
  if (/^file:/i.test(text)) return urlOfFile(fileURLToPath(text), folder);
  // Storage that only the provider can read, such as gs://.
  if (/^[a-z][a-z\d+.-]+:\/\//i.test(text)) return text;
  // `readDataset` gives a Parquet column of bytes as base64.
  const isBase64 = mediaTypeOf(Buffer.from(text.slice(0, 32), "base64")) && !text.includes(".");
  return isBase64 ? urlOf(Buffer.from(text, "base64"), folder) : urlOfFile(text, folder);
}

/** Errors name the path as it was given. They are part of the row's hash, which must be the same on every machine. */
function urlOfFile(path: string, folder: string): string {
  const subject = `The image file ${path.length > 500 ? preview(path) : JSON.stringify(path)}`;
  const file = resolve(folder, path);
  let bytes: Buffer | undefined;
  try {
    const stats = statSync(file);
    if (stats.isFile() && stats.size <= MAX_FILE_BYTES) bytes = readFileSync(file);
  } catch (thrown) {
    const code = textProperty(thrown, "code");
    throw new Error(`${subject} ${code === "ENOENT" ? "does not exist" : `cannot be read (${code})`}.`);
  }
  if (!bytes) throw new Error(`${subject} is not a file of at most ${MAX_FILE_BYTES} bytes.`);
  return dataUrlOf(bytes, subject);
}

function dataUrlOf(bytes: Uint8Array, subject: string): string {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  const mediaType = mediaTypeOf(buffer);
  if (!mediaType) throw new Error(`${subject} is not a PNG, JPEG, GIF, WebP, BMP, TIFF, AVIF or HEIC image.`);
  return `data:${mediaType};base64,${buffer.toString("base64")}`;
}
