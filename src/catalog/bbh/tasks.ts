import { z } from "zod";
import { labelColumn, textColumn, textOrNumberColumn } from "../benchmarks/args.js";
import { DATA_FILE, type FileArgs, isOnHub, readFiles } from "../benchmarks/files.js";
import { chooseSubjects, keepSubjects, numberBySubject, type Subjects } from "../benchmarks/subjects.js";

/** The Hub has a config for each task, and none that has them all. */
const TASKS = [
  "boolean_expressions",
  "causal_judgement",
  "date_understanding",
  "disambiguation_qa",
  "dyck_languages",
  "formal_fallacies",
  "geometric_shapes",
  "hyperbaton",
  "logical_deduction_five_objects",
  "logical_deduction_seven_objects",
  "logical_deduction_three_objects",
  "movie_recommendation",
  "multistep_arithmetic_two",
  "navigate",
  "object_counting",
  "penguins_in_a_table",
  "reasoning_about_colored_objects",
  "ruin_names",
  "salient_translation_error_detection",
  "snarks",
  "sports_understanding",
  "temporal_sequences",
  "tracking_shuffled_objects_five_objects",
  "tracking_shuffled_objects_seven_objects",
  "tracking_shuffled_objects_three_objects",
  "web_of_lies",
  "word_sorting",
];

const LAYOUT = {
  hub: { name: "lukaemon/bbh", split: "test" },
  // The authors' repository also has JSON files of replies, which the first glob leaves out.
  inFolder: ["**/bbh/*.json", `**/test*.${DATA_FILE}`, `*.${DATA_FILE}`],
  schema: z
    .object({ input: textColumn, target: textOrNumberColumn, task: labelColumn })
    .transform(({ input, target, task }) => ({ input, target, subject: task })),
};

export interface Example {
  example_id: string;
  task: string;
  input: string;
  target: string;
}

export async function readExamples(args: FileArgs & { subjects?: Subjects }): Promise<Example[]> {
  const { dataset = `hf:${LAYOUT.hub.name}`, subjects } = args;
  const sources = namesEveryTask(dataset)
    ? chooseSubjects(TASKS, subjects).map((task) => `${dataset}${dataset.includes("?") ? "&" : "?"}config=${task}`)
    : [dataset];
  const files = [];
  for (const source of sources) files.push(...(await readFiles(LAYOUT, { ...args, dataset: source })));
  return keepSubjects(numberBySubject(files), subjects);
}

/** Whether this is a dataset of the Hub, with no config or file chosen. */
function namesEveryTask(dataset: string): boolean {
  const namesFile = /\.(?:parquet|jsonl?|[ct]sv)(?:\.gz)?(?:@|$)|\*/.test(dataset);
  return isOnHub(dataset) && !namesFile && !/[?&]config=/.test(dataset);
}
