import { z } from "zod";

const datasetError = "must be a file, folder, glob, URL or hf: name";
const subjectsError = 'must be a subject or a list of them, as in {"subjects": ["physics"]}';
const subject = z.string().min(1, subjectsError);

/** The arguments that every benchmark takes. */
export const commonArgs = {
  dataset: z.string(datasetError).min(1, datasetError).optional(),
  columns: z.record(z.string(), z.string()).optional(),
  columnNames: z.array(z.string()).optional(),
  encoding: z.string().optional(),
  systemPrompt: z.string().optional(),
};

export const subjectsArg = z.union([subject, z.array(subject).min(1, subjectsError)], subjectsError).optional();

export const shotsArg = z.int("must be a whole number").min(0, "must be 0 or more").default(0);

export const textColumn = z.string("must be text").regex(/\S/, "must not be empty");

/** A spreadsheet or pandas may have saved text such as 1969 as a number. */
export const textOrNumberColumn = z.union([textColumn, z.number().transform(String)], "must be text, and not empty");

/** Any row may lack a label, such as its subject or its id. A blank one counts as none. */
export const labelColumn = z
  .union([z.string().trim(), z.number()], "must be text or a number")
  .nullish()
  .transform((label) => String(label ?? "") || undefined);
