import { RollpoolError } from "../../index.js";
import { type FileRows, isOnHub, nameOf } from "./files.js";

export type Subjects = string | string[] | undefined;

interface Labelled {
  example_id?: number | string;
  task?: string;
}

/** What is left of a name without its case, spaces and punctuation. */
const fold = (name: string): string => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

/** Those of the `known` subjects that were asked for. Asking for any other is an error. */
export function chooseSubjects(known: readonly string[], subjects: Subjects): string[] {
  if (subjects === undefined) return [...known];
  const asked = [subjects].flat();
  const unknown = asked.find((name) => !known.some((subject) => fold(subject) === fold(name)));
  if (unknown !== undefined) {
    const listed = [...known].sort().join(", ") || "none";
    throw new RollpoolError("DATASET_FAILED", `The dataset has no subject "${unknown}". Its subjects: ${listed}.`);
  }
  return known.filter((subject) => asked.some((name) => fold(name) === fold(subject)));
}

/** A row with no id of its own keeps its position in the file as its id, when rows are left out or moved. */
function withIds<Row extends Labelled>(rows: readonly Row[]): Row[] {
  return rows.map((row, position) => ({ ...row, example_id: row.example_id ?? position }));
}

export function keepSubjects<Row extends Labelled>(rows: Row[], subjects: Subjects): Row[] {
  if (subjects === undefined) return rows;
  const known = new Set(rows.flatMap(({ task }) => task ?? []));
  const chosen = new Set<string | undefined>(chooseSubjects([...known], subjects));
  return withIds(rows).filter(({ task }) => chosen.has(task));
}

export function groupBySubject<Row extends Labelled>(rows: readonly Row[]): Map<string | undefined, Row[]> {
  const groups = new Map<string | undefined, Row[]>();
  for (const row of rows) {
    const group = groups.get(row.task) ?? [];
    group.push(row);
    groups.set(row.task, group);
  }
  return groups;
}

/**
 * Spreads each subject evenly through the rows, so that the first few are a fair sample of all. Each subject starts at
 * a different point of its stride. If all started in the middle, a short sample would leave out the small ones.
 */
export function mixSubjects<Row extends Labelled>(rows: readonly Row[]): Row[] {
  const groups = groupBySubject(withIds(rows));
  const subjects = [...groups.keys()].sort();
  const placed = subjects.flatMap((subject, rank) => {
    const group = groups.get(subject) ?? [];
    const start = (rank + 0.5) / subjects.length;
    return group.map((row, index) => ({ row, place: (index + start) / group.length }));
  });
  return placed.sort((one, other) => one.place - other.place).map(({ row }) => row);
}

/** A file that is named for its split alone, as in test-00000-of-00001.parquet. */
const SPLIT_ONLY = /^(?:test|dev|val|validation|train)(?:-\d+-of-\d+.*)?$/i;

/** The subject in anatomy_test.csv, anatomy.json, anatomy/test-00000-of-00001.parquet or hf:a/b?config=anatomy. */
function subjectOfFile(file: string): string {
  const config = isOnHub(file) ? /[?&]config=([^&]+)/.exec(file)?.[1] : undefined;
  if (config) return config;
  const path = isOnHub(file) ? file.replace(/@[^/]*$/, "") : nameOf(file);
  const [name = "", folder] = path.split(/[/\\]/).reverse();
  const stem = name.replace(/\.\w+(?:\.gz)?$/i, "");
  return SPLIT_ONLY.test(stem) && folder ? folder : stem.replace(/[_-](?:test|dev|val)$/i, "");
}

/**
 * Gives each row a subject, from its file's name if it has none, and an id such as anatomy/0. An id so made is the same
 * on the Hub and in the authors' files, whichever other subjects are read.
 */
export function numberBySubject<Row extends { subject?: string }>(
  files: readonly FileRows<Row>[],
): (Row & { example_id: string; task: string })[] {
  const seen = new Map<string, { file: string; count: number }>();
  return files.flatMap(({ file, rows }) => {
    const ofFile = subjectOfFile(file);
    return rows.map((row) => {
      const task = row.subject ?? ofFile;
      const subject = seen.get(task) ?? { file, count: 0 };
      if (subject.file !== file && !areShards(subject.file, file)) throw readTwice(task, subject.file, file);
      seen.set(task, subject);
      return { ...row, task, example_id: `${task}/${subject.count++}` };
    });
  });
}

function areShards(one: string, other: string): boolean {
  const withoutShard = (file: string): string => file.replace(/-\d+-of-\d+[^/\\]*$/, "");
  return withoutShard(one) === withoutShard(other);
}

function readTwice(subject: string, one: string, other: string): RollpoolError {
  const why = `The subject "${subject}" is in both ${nameOf(one)} and ${nameOf(other)}.`;
  return new RollpoolError("DATASET_FAILED", `${why} Give a dataset that has one copy of one split.`);
}
