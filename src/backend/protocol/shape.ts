/** Far more than any frame of ours holds, since users' data travels as text. */
const MAX_ITEMS = 2 ** 20;
/** From 0xca on: the bytes that follow the tags of floats and integers. */
const NUMBER_BYTES = [4, 8, 1, 2, 4, 8, 1, 2, 4, 8];
/** The bytes that hold a length, for the tags of binaries and strings. */
const LENGTH_BYTES: Record<number, number> = { 196: 1, 197: 2, 198: 4, 217: 1, 218: 2, 219: 4 };

/**
 * Whether bytes are one whole msgpack value of the plain types. The decoder allocates whatever a length claims, and
 * builds objects for extension types, so five stray bytes could otherwise cost a host its memory.
 */
export function isPlainMsgpack(bytes: Buffer): boolean {
  let at = 0;
  for (let left = 1, seen = 0; left > 0; left--) {
    const tag = bytes[at++];
    if (tag === undefined || ++seen + left > MAX_ITEMS) return false;
    if (tag < 0x80 || tag >= 0xe0 || tag === 0xc0 || tag === 0xc2 || tag === 0xc3) continue;
    if (tag < 0x90) left += 2 * (tag - 0x80);
    else if (tag < 0xa0) left += tag - 0x90;
    else if (tag < 0xc0) at += tag - 0xa0;
    else if (tag >= 0xca && tag <= 0xd3) at += NUMBER_BYTES[tag - 0xca] ?? 0;
    else {
      const width = tag >= 0xdc ? 2 + 2 * (tag % 2) : LENGTH_BYTES[tag];
      if (width === undefined || at + width > bytes.length) return false;
      const length = bytes.readUIntBE(at, width);
      at += width;
      if (tag >= 0xdc) left += tag >= 0xde ? 2 * length : length;
      else at += length;
    }
  }
  return at === bytes.length;
}
