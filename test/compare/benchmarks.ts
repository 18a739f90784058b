import { join } from "node:path";
import { type EvaluateOptions, loadEnvironment, SingleTurnEnv } from "rollpool";
import { completion, startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";

/** A mark for each question: 1 is right, 0 is wrong, t runs out of tokens, and x makes the rubric throw. */
type Marks = string;

interface Extras extends Partial<EvaluateOptions> {
  /** The folder to save the run in. */
  parent?: string;
}

/** Returns a function that saves a real run of a model, with a source for each key. Question n has the task `t<n % 2>`. */
export async function startBenchmarks() {
  let current: Record<string, Marks> = {};
  let runs = 0;
  const { baseUrl } = await startModel(({ last }) => {
    const [source = "", at] = JSON.parse(last);
    const mark = current[source]?.[at] ?? "";
    return completion(mark, mark === "t" ? { finish_reason: "length" } : {});
  });
  const score = ({ text }: { text: string }): number => {
    if (text === "x") throw new Error("The grader broke.");
    return text === "1" ? 1 : 0;
  };
  return async (model: string, marks: Record<string, Marks>, { parent, ...options }: Extras = {}): Promise<string> => {
    current = marks;
    const dataset = Object.entries(marks).flatMap(([source, all]) =>
      [...all].map((_, at) => ({
        prompt: JSON.stringify([source, at]),
        task: `t${at % 2}`,
        info: { place: at, about: { half: at < 5 ? "first" : "second" } },
        source,
      })),
    );
    const env = await loadEnvironment(new SingleTurnEnv({ dataset: [{ prompt: "unused" }], rubric: { score } }));
    runs++;
    const runDir = join(parent ?? scratchDir(), `run-${runs}`);
    const inputs = dataset.map((row, example_id) => ({ ...row, example_id }));
    await env.generate(inputs, { model, client: { baseUrl }, runDir, ...options });
    await env.close();
    return runDir;
  };
}
