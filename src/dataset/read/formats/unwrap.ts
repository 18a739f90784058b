import { isObject } from "../../../core/json.js";
import { preview } from "../../../core/validation.js";
import type { ColumnNames } from "../columns.js";
import { ContentFault } from "../fault.js";
import type { ParsedRow } from "./row.js";

type Fields = ParsedRow["value"];

const NAMES_FOR_ROWS = /^(data|dataset|rows|records|items|examples|samples|questions|problems|train|validation|test)$/i;

/** The rows of a file that is one JSON object: those that it holds, or else the object itself. */
export function unwrap({ line, value }: ParsedRow, names: ColumnNames): ParsedRow[] {
  return atLine(line, dataFrameRows(value) ?? listedRows({ line, value }, names) ?? [value]);
}

/** The rows in the field that a dataset's card names, in each shape that the `datasets` library takes. */
export function rowsInField({ line, value }: ParsedRow, field: string): ParsedRow[] {
  if (!Object.hasOwn(value, field)) {
    const keys = preview(Object.keys(value));
    throw new ContentFault(line, `it has no field ${preview(field)}, which its card names. Its fields: ${keys}.`);
  }
  const held = value[field];
  if (Array.isArray(held)) return atLine(line, held.map(itemAsRow));
  const columns = isObject(held) ? Object.entries(held) : [];
  const parts = columns.flatMap(([name, cells]) => (typeof cells === "object" ? { name, cells: { ...cells } } : []));
  if (parts.length === 0 || parts.length < columns.length) {
    throw new ContentFault(line, `its field ${preview(field)} is ${preview(held)}, not a list of rows or of columns.`);
  }
  return atLine(line, rowsOfColumns(parts));
}

/** A list's cells are numbered from 0, and a lone value is the column `text`. */
function itemAsRow(item: unknown): unknown {
  if (Array.isArray(item)) return item.length === 1 ? { text: item[0] } : { ...item };
  return isObject(item) ? item : { text: item };
}

function atLine(line: number, rows: unknown[]): ParsedRow[] {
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
  return rowsOfColumns(parts);
}

/** Each column has its cells under the labels of their rows. */
function rowsOfColumns(parts: { name: string; cells: Fields }[]): Fields[] {
  const labels = new Set(parts.flatMap(({ cells }) => Object.keys(cells)));
  return Array.from(labels, (at) => Object.fromEntries(parts.map(({ name, cells }) => [name, cells[at] ?? null])));
}
