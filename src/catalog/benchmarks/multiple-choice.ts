import { type EnvDefinition, type Message, parsers, RollpoolError, SingleTurnEnv, scorers } from "../../index.js";
import { type FileArgs, isFolder, isOnHub } from "./files.js";
import { groupBySubject } from "./subjects.js";

export const LETTERS = "ABCDEFGHIJ";

export interface Question {
  example_id?: number | string;
  task?: string;
  question: string;
  options: string[];
  /** The letter of the right option. */
  answer: string;
  /** How the answer is reached, for a question that is shown as an example. */
  working?: string;
  info?: object;
}

interface Settings {
  /** The labels of the options, for a question that has the most. */
  letters: string;
  questions: () => Promise<Question[]>;
  /** Gives the solved questions that `shots` takes its examples from. */
  examples?: () => Promise<Question[]>;
  args: FileArgs & { chainOfThought: boolean; shots?: number; systemPrompt?: string };
}

const ASK_DIRECTLY = 'Choose the best option. Reply with only "Answer: " and its letter.';
const ASK_FOR_STEPS =
  'Choose the best option. Reason step by step, and end with a line that has "Answer: " and its letter.';

export function multipleChoiceEnv({ letters, questions, examples, args }: Settings): EnvDefinition {
  const { chainOfThought, shots = 0, dataset } = args;
  if (shots > 0 && dataset !== undefined && !isOnHub(dataset) && !isFolder(dataset)) {
    const wayOut = "Give the folder that has every split, or an hf: name.";
    throw new RollpoolError("INVALID_OPTIONS", `shots takes its examples from another split of dataset. ${wayOut}`);
  }

  async function rows() {
    const asked = await questions();
    const solved = groupBySubject(shots > 0 && examples ? await examples() : []);
    return asked.map((question) => {
      const { example_id, task, answer, info } = question;
      const shown = takeExamples(solved.get(task) ?? [], shots, question);
      const prompt = [...shown.flatMap((example) => exchange(example, chainOfThought)), ask(question)];
      // MMLU and MMLU-Pro ask some questions twice, and count both. The id in info tells those rows apart.
      return { example_id, task, prompt, answer, info: { ...info, id: example_id ?? null } };
    });
  }

  return new SingleTurnEnv({
    dataset: rows,
    systemPrompt: (args.systemPrompt ?? (chainOfThought ? ASK_FOR_STEPS : ASK_DIRECTLY)) || undefined,
    rubric: {
      correct: scorers.choice({ letters }),
      answered: { weight: 0, score: parsers.choice({ letters }).format },
    },
  });
}

function takeExamples(solved: Question[], shots: number, asked: Question): Question[] {
  // If the split under test is the one that has the examples, a question must not be shown with its own answer.
  const others = solved.filter((example) => ask(example).content !== ask(asked).content);
  if (solved.length >= shots) return others.slice(0, shots);
  const why = `shots is ${shots}, but the dataset has ${solved.length} examples of the subject "${asked.task}".`;
  throw new RollpoolError("DATASET_FAILED", why);
}

function ask({ question, options }: Question): Message {
  const lines = options.map((option, at) => `${LETTERS[at]}. ${option.trim()}`);
  return { role: "user", content: `${question.trim()}\n\n${lines.join("\n")}` };
}

function exchange(example: Question, chainOfThought: boolean): Message[] {
  const working = chainOfThought && example.working ? `${example.working}\n` : "";
  return [ask(example), { role: "assistant", content: `${working}Answer: ${example.answer}` }];
}

/** The letter that a key names, whether the key is a letter or an index from 0. Undefined if there is no such option. */
export function letterOfKey(key: string | number, optionCount: number): string | undefined {
  const text = String(key).trim().toUpperCase();
  const letters = [...LETTERS.slice(0, optionCount)];
  return /^\d+$/.test(text) ? letters[Number(text)] : letters.find((letter) => letter === text);
}
