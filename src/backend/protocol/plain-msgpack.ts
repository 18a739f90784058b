/** This is far more than any frame of ours holds, since users' data travels as text. */
const MAX_VALUES = 2 ** 20;

// The first byte of a msgpack value is its tag. Each of these "fix" ranges holds a length or a number in the tag itself.
const FIXMAP = 0x80;
const FIXARRAY = 0x90;
const FIXSTR = 0xa0;
const NEGATIVE_FIXINT = 0xe0;
const NIL = 0xc0;
const FALSE = 0xc2;
const TRUE = 0xc3;
const FLOAT_32 = 0xca;
const INT_64 = 0xd3;
const ARRAY_16 = 0xdc;
const MAP_16 = 0xde;

/** How many bytes follow the tag of a number, for each tag from `FLOAT_32` to `INT_64`. */
const NUMBER_BYTES = [4, 8, 1, 2, 4, 8, 1, 2, 4, 8];
/** How many bytes hold the length that follows a tag. The extension types are left out, and so are refused. */
const LENGTH_BYTES = new Map([
  [0xc4, 1], // bin 8
  [0xc5, 2], // bin 16
  [0xc6, 4], // bin 32
  [0xd9, 1], // str 8
  [0xda, 2], // str 16
  [0xdb, 4], // str 32
  [0xdc, 2], // array 16
  [0xdd, 4], // array 32
  [0xde, 2], // map 16
  [0xdf, 4], // map 32
]);

/**
 * Whether bytes are one whole msgpack value of the plain types. The decoder allocates whatever a length claims, and
 * builds objects for extension types, so five stray bytes could otherwise cost a host its memory.
 */
export function isPlainMsgpack(bytes: Buffer): boolean {
  let offset = 0;
  // An array or a map adds its contents to the number of values that must follow.
  let valuesExpected = 1;
  for (let valuesRead = 0; valuesRead < valuesExpected; valuesRead++) {
    const tag = bytes[offset];
    offset++;
    if (tag === undefined || valuesExpected >= MAX_VALUES) return false;
    const isWholeValue = tag < FIXMAP || tag >= NEGATIVE_FIXINT || tag === NIL || tag === FALSE || tag === TRUE;
    if (isWholeValue) continue;

    if (tag < FIXARRAY) valuesExpected += 2 * (tag - FIXMAP);
    else if (tag < FIXSTR) valuesExpected += tag - FIXARRAY;
    else if (tag < NIL) offset += tag - FIXSTR;
    else if (tag >= FLOAT_32 && tag <= INT_64) offset += NUMBER_BYTES[tag - FLOAT_32] ?? 0;
    else {
      const lengthBytes = LENGTH_BYTES.get(tag);
      if (lengthBytes === undefined || offset + lengthBytes > bytes.length) return false;
      const length = bytes.readUIntBE(offset, lengthBytes);
      offset += lengthBytes;
      if (tag >= MAP_16) valuesExpected += 2 * length;
      else if (tag >= ARRAY_16) valuesExpected += length;
      else offset += length;
    }
  }
  return offset === bytes.length;
}
