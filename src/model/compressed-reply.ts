import { isUtf8 } from "node:buffer";
import { promisify } from "node:util";
import { messageOf, textProperty } from "../core/errors.js";
import { type Limits, tooLarge } from "../core/limits.js";
import type { Exchange } from "../records/call.js";

/** The function of node:zlib for each content coding. */
const DECODERS = new Map<string, "gunzip" | "inflate" | "brotliDecompress">([
  ["gzip", "gunzip"],
  ["x-gzip", "gunzip"],
  ["deflate", "inflate"],
  ["br", "brotliDecompress"],
]);

/**
 * Decodes a reply that has a Content-Encoding. No request asks for one, but some gateways compress anyway.
 * Rejects only if the decoded reply is past the size limit.
 */
export async function decodeReply(
  status: number,
  { "content-encoding": codings = "", ...headers }: Record<string, string>,
  bytes: Buffer,
  limits: Limits,
): Promise<Exchange> {
  try {
    const decoded = await decompress(bytes, codings, limits.maxReplyBytes);
    return { kind: "reply", status, headers, body: decoded.toString() };
  } catch (thrown) {
    const code = textProperty(thrown, "code");
    if (code === "ERR_BUFFER_TOO_LARGE") throw tooLarge("The model's reply", limits, "maxReplyBytes");
    // A gateway may decode a reply and leave its header in place.
    if (isUtf8(bytes)) return { kind: "reply", status, headers, body: bytes.toString() };
    const message = `HTTP ${status}, with a body in ${codings} that cannot be decoded (${messageOf(thrown)})`;
    return { kind: "unreachable", code, message };
  }
}

async function decompress(bytes: Buffer, codings: string, maxOutputLength: number): Promise<Buffer> {
  const zlib = await import("node:zlib");
  let decoded = bytes;
  // The header lists the codings in the order in which they were applied.
  for (const coding of codings.toLowerCase().split(",").reverse()) {
    const decoder = DECODERS.get(coding.trim());
    if (!decoder) throw new Error("only gzip, deflate and br can be");
    const decode = promisify<Buffer, { maxOutputLength: number }, Buffer>(zlib[decoder]);
    decoded = await decode(decoded, { maxOutputLength });
  }
  return decoded;
}
