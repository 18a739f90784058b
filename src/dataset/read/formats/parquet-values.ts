import type { FileMetaData, ParquetParsers, SchemaElement, SchemaTree } from "hyparquet";
import { isObject, type Json, type JsonObject, setOwn } from "../../../core/json.js";
import { exactNumber, parseExactly } from "./numbers.js";

const MS_PER_DAY = 86_400_000;
/** A double holds any decimal of this many digits. */
const EXACT_DIGITS = 15;

/** ISO 8601, with the digits below a millisecond that a `Date` would lose. */
function timestamp(ticks: bigint, extraDigits: number): string {
  const perMs = 10n ** BigInt(extraDigits);
  const below = ((ticks % perMs) + perMs) % perMs;
  const text = new Date(Number((ticks - below) / perMs)).toISOString();
  return below === 0n ? text : text.replace("Z", `${String(below).padStart(extraDigits, "0")}Z`);
}

export const PARSERS: Partial<ParquetParsers> = {
  timestampFromMilliseconds: (ticks) => timestamp(ticks, 0),
  timestampFromMicroseconds: (ticks) => timestamp(ticks, 3),
  timestampFromNanoseconds: (ticks) => timestamp(ticks, 6),
  dateFromDays: (days) => new Date(days * MS_PER_DAY).toISOString().replace(/T.*/, ""),
  jsonFromBytes: (bytes) => bytes && parseExactly(new TextDecoder().decode(bytes)),
};

const isDecimal = (element: SchemaElement): boolean => element.converted_type === "DECIMAL";

/** Hides the type of each decimal column, so that the parser gives its digits and does not round it to a double. */
export function withRawDecimals(metadata: FileMetaData): FileMetaData {
  const hide = (element: SchemaElement): SchemaElement =>
    isDecimal(element) ? { ...element, converted_type: undefined, logical_type: undefined } : element;
  return { ...metadata, schema: metadata.schema.map(hide) };
}

function decimal(raw: number | bigint | Uint8Array, scale: number): number | string {
  const units =
    raw instanceof Uint8Array
      ? BigInt.asIntN(raw.length * 8, BigInt(`0x0${Buffer.from(raw).toString("hex")}`))
      : BigInt(raw);
  const digits = String(units < 0n ? -units : units).padStart(scale + 1, "0");
  const whole = `${units < 0n ? "-" : ""}${digits.slice(0, digits.length - scale)}`;
  const fraction = digits.slice(digits.length - scale).replace(/0+$/, "");
  if (fraction === "") return exactNumber(whole);
  const text = `${whole}.${fraction}`;
  return digits.replace(/^0+|0+$/g, "").length <= EXACT_DIGITS ? Number(text) : text;
}

export function recordToJson(record: Record<string, unknown>, node: SchemaTree | undefined): JsonObject {
  const mapValue = node?.element.converted_type === "MAP" ? node.children[0]?.children[1] : undefined;
  const copy: JsonObject = {};
  for (const [key, value] of Object.entries(record)) {
    setOwn(copy, key, toJson(value, mapValue ?? node?.children.find(({ element }) => element.name === key)));
  }
  return copy;
}

/** The schema of a list's items. */
function itemOf(node: SchemaTree | undefined): SchemaTree | undefined {
  const repeated = node?.element.converted_type === "LIST" ? node.children[0] : undefined;
  return repeated?.children.length === 1 ? repeated.children[0] : (repeated ?? node);
}

function toJson(value: unknown, node: SchemaTree | undefined): Json {
  if (typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number" || typeof value === "bigint" || value instanceof Uint8Array) {
    if (node && isDecimal(node.element)) return decimal(value, node.element.scale ?? 0);
    if (value instanceof Uint8Array) return Buffer.from(value).toString("base64");
    if (typeof value === "bigint") return exactNumber(String(value));
    // NaN is how data frames write a missing number.
    if (Number.isNaN(value)) return null;
    return Number.isFinite(value) ? value : String(value);
  }
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) return value.map((item) => toJson(item, itemOf(node)));
  return isObject(value) ? recordToJson(value, node) : null;
}
