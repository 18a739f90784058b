import { z } from "zod";
import { RollpoolError } from "../core/errors.js";
import { canonicalJson, isObject, type Json, type JsonObject, setOwn, toJson } from "../core/json.js";
import { checkSize, type Limits } from "../core/limits.js";
import { preview, validate } from "../core/validation.js";
import { digest } from "./identity.js";
import { assertMessages, type Message, type MessageInput } from "./messages.js";
import { withImagesInPrompt } from "./row-images.js";
import { sharedLength } from "./shared-images.js";

/** A row as its author writes it. It needs `prompt` or `question`; other columns go into `info`. */
export interface Row {
  prompt?: string | readonly MessageInput[] | null;
  question?: string | null;
  /** Default: the row's position. */
  example_id?: number | string | null;
  answer?: unknown;
  /** A label that is copied to each result. */
  task?: string | null;
  /** Which of an `EnvGroup`'s environments plays the row. */
  source?: string | null;
  info?: object | null;
}
/** The first form admits a row that is typed by an interface. The second lets a literal have other columns. */
export type RolloutInput = Row | (Row & Record<string, unknown>);

export const exampleIdSchema = z.union([z.number(), z.string()], "must be a number or a string");

const rowSchema = z.object({
  example_id: exampleIdSchema.nullish(),
  task: z.string("must be a string").nullish(),
  source: z.string("must be a string").nullish(),
  info: z.custom<JsonObject>(isObject, "must be an object. Rename a column of text, and it goes into info").nullish(),
});
const OWN_COLUMNS = new Set([...Object.keys(rowSchema.shape), "answer"]);

/** A checked row, as `getDataset` returns it. It has `prompt` or `question`, whichever the dataset used. */
export interface DatasetRow {
  example_id: number | string;
  prompt?: string | Message[];
  question?: string;
  answer: Json;
  task: string | null;
  source: string | null;
  info: JsonObject;
}

export interface CheckedRow {
  row: DatasetRow;
  /** The `input_hash`. */
  hash: string;
  /** The length of the row's content as JSON, which is roughly its size in memory. */
  length: number;
  /** The part of that length which is images, and so is stored once for a group. */
  imageLength: number;
}

/** Checks and copies a row. `name` is what errors call the row, such as "Row 3 of the dataset". */
export function checkRow(given: unknown, position: number, name: string, limits: Limits): CheckedRow {
  const columns = toJson(withImagesInPrompt(given), name, limits.maxDepth);
  if (!isObject(columns)) {
    throw new RollpoolError("INVALID_INPUT", `${name} must be an object with a prompt (got ${preview(columns)}).`);
  }
  const { example_id, task, source, info } = validate(rowSchema, columns, "INVALID_INPUT", name);
  const row: DatasetRow = {
    example_id: idOf({ example_id }, position),
    ...readPrompt(columns, name),
    answer: columns.answer ?? null,
    task: task || null,
    source: source || null,
    info: info ?? {},
  };
  moveOtherColumnsToInfo(columns, row, name);
  // Ids and labels stay out of the hash, so that the same content has the same hash in any dataset.
  const hashed = [promptOf(row), row.answer, row.info];
  const content = canonicalJson(hashed);
  checkSize(content, name, limits, "maxRowBytes");
  return { row, hash: digest(content), length: content.length, imageLength: sharedLength(hashed, content) };
}

function moveOtherColumnsToInfo(columns: JsonObject, row: DatasetRow, name: string): void {
  for (const [key, value] of Object.entries(columns)) {
    if (OWN_COLUMNS.has(key)) continue;
    // Of "prompt" and "question", the one that was not used is kept like any other column, unless it is null.
    const isPromptColumn = key === "prompt" || key === "question";
    if (isPromptColumn && (Object.hasOwn(row, key) || value === null)) continue;
    if (Object.hasOwn(row.info, key) && canonicalJson(row.info[key]) !== canonicalJson(value)) {
      throw new RollpoolError("INVALID_INPUT", `${name} has "${key}" both as a column and in info. Rename one.`);
    }
    setOwn(row.info, key, value);
  }
}

/** A row's id, or else its position. A blank cell counts as no id, or all rows with one would form a single group. */
export function idOf<T>({ example_id: id }: { example_id?: T }, position: number): NonNullable<T> | number {
  return id === "" ? position : (id ?? position);
}

function readPrompt(columns: JsonObject, name: string): Pick<DatasetRow, "prompt" | "question"> {
  const { prompt, question }: Record<string, unknown> = columns;
  if (typeof prompt === "string" && prompt !== "") return { prompt };
  const isEmptyList = Array.isArray(prompt) && prompt.length === 0;
  if (prompt && !isEmptyList) {
    assertMessages(prompt, `${name}: prompt`);
    return { prompt };
  }
  if (typeof question === "string" && question !== "") return { question };
  const found = Object.keys(columns).slice(0, 20).join(", ") || "none";
  throw new RollpoolError(
    "INVALID_INPUT",
    `${name} has no prompt. Give it a "prompt" (text or messages) or a "question" (text) that is not empty. Its columns: ${found}.`,
  );
}

export function promptOf(row: DatasetRow): Message[] {
  const prompt = row.prompt ?? row.question ?? "";
  return typeof prompt === "string" ? [{ role: "user", content: prompt }] : prompt;
}

/** What a row adds to its dataset's fingerprint. Unlike the hash, it covers ids and labels, which change results. */
export function fingerprintPart({ row, hash }: Pick<CheckedRow, "row" | "hash">): string {
  return JSON.stringify([hash, row.example_id, row.task, row.source]);
}
