import { isObject } from "../../../core/json.js";
import { preview } from "../../../core/validation.js";
import type { ColumnNames } from "../columns.js";
import { ContentFault } from "../fault.js";
import type { ParsedRow } from "./row.js";

type Fields = ParsedRow["value"];

const NAMES_FOR_ROWS = /^(data|dataset|rows|records|items|examples|samples|questions|problems|train|validation|test)$/i;

/** The rows of a file that is one JSON object: those that it holds, or else the object itself. */
export function unwrap({ line, value }: ParsedRow, names: ColumnNames): ParsedRow[] {
  const rows = dataFrameRows(value) ?? listedRows({ line, value }, names) ?? [value];
  return rows.map((row) => {
    if (!isObject(row)) throw new ContentFault(line, `a row is ${preview(row)}, not an object.`);
    return { line, value: row };
  });
}

/**
 * Finds the list of rows in an object such as `{"version": 2, "data": [...]}`. A row may have lists of its own, so a
 * list counts only if its name, its items or the lack of any other field says so.
 */
function listedRows({ line, value }: ParsedRow, names: ColumnNames): unknown[] | undefined {
  const isRow = (fields: unknown): boolean =>
    isObject(fields) && Object.keys(fields).some((key) => names.knows(key) && !/^(info|source|task)$/i.test(key));
  if (isRow(value)) return undefined;
  const all = Object.entries(value).flatMap(([key, list]) =>
    Array.isArray(list) && list.some(isObject) && !list.every(isMessage) ? { key, list } : [],
  );
  const hasOnlyLists = all.length === Object.keys(value).length;
  const lists = all.filter(({ key, list }) => hasOnlyLists || NAMES_FOR_ROWS.test(key) || list.some(isRow));
  if (lists.length <= 1) return lists[0]?.list;
  const keys = lists.map(({ key }) => preview(key)).join(", ");
  throw new ContentFault(line, `it has several lists that could be the rows: ${keys}. Give each a file of its own.`);
}

const isMessage = (item: unknown): boolean => isObject(item) && "role" in item && "content" in item;

const isNumbered = (fields: Fields): boolean =>
  Object.keys(fields).length > 0 && Object.keys(fields).every((key) => /^\d+$/.test(key));

/** Reads what pandas' `to_json` writes: each column as cells by row number, or else whole rows by their number. */
function dataFrameRows(value: Fields): unknown[] | undefined {
  const parts = Object.entries(value).flatMap(([name, cells]) => (isObject(cells) ? { name, cells } : []));
  if (parts.length !== Object.keys(value).length || parts.length === 0) return undefined;
  if (!parts.every(({ cells }) => isNumbered(cells))) return isNumbered(value) ? Object.values(value) : undefined;
  const numbers = new Set(parts.flatMap(({ cells }) => Object.keys(cells)));
  return Array.from(numbers, (at) => Object.fromEntries(parts.map(({ name, cells }) => [name, cells[at] ?? null])));
}
