import { createHash } from "node:crypto";

/** Bytes that begin as a PNG file does. The same name always gives the same bytes. */
export function png(name: string, size = 20_000) {
  const body = createHash("shake256", { outputLength: size }).update(name).digest();
  return Buffer.concat([Buffer.from("\x89PNG\r\n\x1a\n", "latin1"), body]);
}

export const dataUrl = (bytes: Buffer) => `data:image/png;base64,${bytes.toString("base64")}`;
export const imagePart = (bytes: Buffer) => ({ type: "image_url", image_url: { url: dataUrl(bytes) } });
export const copiesIn = (text: string, bytes: Buffer) => text.split(bytes.toString("base64")).length - 1;
