/** How each format's files begin, read as Latin-1. These are the formats that some model server takes. */
const SIGNATURES: readonly (readonly [mediaType: string, offset: number, ...starts: string[]])[] = [
  ["image/png", 0, "\x89PNG\r\n\x1a\n"],
  ["image/jpeg", 0, "\xff\xd8\xff"],
  ["image/gif", 0, "GIF87a", "GIF89a"],
  ["image/webp", 8, "WEBPVP8"],
  ["image/tiff", 0, "II*\0", "MM\0*"],
  ["image/avif", 4, "ftypavif", "ftypavis"],
  ["image/heic", 4, "ftypheic", "ftypheix"],
  ["image/heif", 4, "ftypmif1"],
];

/** The media type of an image, from its first 16 bytes. Undefined for anything else. */
export function mediaTypeOf(bytes: Buffer): string | undefined {
  const head = bytes.toString("latin1", 0, 16);
  // Text may begin with "BM" too, but has no zeros where a bitmap has its reserved bytes.
  if (head.startsWith("BM") && head.startsWith("\0\0\0\0", 6)) return "image/bmp";
  return SIGNATURES.find(([, offset, ...starts]) => starts.some((start) => head.startsWith(start, offset)))?.[0];
}
