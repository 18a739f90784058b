import { z } from "zod";
import { RollpoolError } from "../../core/errors.js";
import { type JsonObject, jsonObjectSchema } from "../../core/json.js";
import { preview, suggest, wholeNumber } from "../../core/validation.js";
import type { ModelHandle } from "../../records/context.js";
import type { Message } from "../../records/messages.js";
import { answersOf, readOptions, type ScorerOptions } from "../answers.js";
import { reasonsOf } from "../rubric/reasons.js";
import { askJudge, type Question } from "./ask.js";
import { blockMessages } from "./blocks.js";
import { categoriesSchema, gradingFor } from "./grading.js";
import { hasSteps, type Material, shownAnswers } from "./material.js";
import { SharedJudgements } from "./shared-judgements.js";
import { Template } from "./template.js";

interface JudgeOptions extends ScorerOptions {
  /** What to ask about the reply. Default: whether it agrees with the row's answer, which the row must then have. */
  criteria?: string;
  /** Asks for a grade from 0 to this whole number, in place of yes or no. The score is the grade divided by it. */
  scale?: number;
  /** Asks for one of these names, in place of yes or no, and gives its score: `{ CORRECT: 1, PARTLY: 0.5, WRONG: 0 }`. */
  categories?: Readonly<Record<string, number>>;
  /**
   * The whole prompt, in place of ours. It may hold `{question}`, `{answer}`, `{reply}`, `{prompt}`, `{completion}`,
   * `{info.KEY}`, `{criteria}` and `{instructions}`.
   */
  template?: string;
  /** False for a judge that reads only text. Default true. */
  images?: boolean;
  /** Which of the environment's `models`. Default "judge". */
  role?: string;
  /** Sent with each model call, such as `{ temperature: 0 }`. */
  samplingArgs?: JsonObject;
}

interface JudgeContext {
  prompt: readonly Message[];
  completion?: readonly Message[];
  text: string;
  answer: unknown;
  info?: unknown;
  models: Partial<Record<string, ModelHandle>>;
}

type JudgeReward = (context: JudgeContext) => Promise<number>;

interface CategoryJudge {
  (context: JudgeContext): Promise<number>;
  /** A reward that is 1 if the judge chose this one of its `categories`, and else 0. It shares the judge's model call. */
  is(category: string): JudgeReward;
}

const AGREES = "Does the reply give the same final answer as a reference answer? Wording and form do not matter.";
const WHICH_CATEGORY =
  "Which category fits the reply, compared with the reference answer? Wording and form do not matter.";

const notEmpty = z.string().refine((text) => text.trim() !== "", "must not be empty");
const optionsShape = {
  criteria: notEmpty.trim().optional(),
  scale: wholeNumber(1).optional(),
  categories: categoriesSchema.optional(),
  template: notEmpty.optional(),
  images: z.boolean().default(true),
  role: z.string().default("judge"),
  samplingArgs: jsonObjectSchema.optional(),
};

/** A reward that is given by another model, with that model's reasoning as its reason. */
export function judge(options: JudgeOptions & Required<Pick<JudgeOptions, "categories">>): CategoryJudge;
export function judge(options?: JudgeOptions): JudgeReward;
export function judge(options?: JudgeOptions): CategoryJudge {
  const settings = readOptions("judge", optionsShape, options);
  const { parser, criteria, categories, images, role, samplingArgs } = settings;
  const grading = gradingFor(settings);
  const template = settings.template === undefined ? undefined : new Template(settings.template, criteria);
  const hasOwnQuestion = criteria !== undefined || template !== undefined;
  const needsAnswer = template ? template.uses("answer") : criteria === undefined;
  const shared = new SharedJudgements();

  /** Returns nothing for a rollout that gives the judge nothing to grade. */
  function questionFor(context: JudgeContext): Question | undefined {
    const handle = handleOf(context, role);
    const { prompt, completion = [], text, answer } = context;
    const references = needsAnswer && !template ? answersOf(answer) : shownAnswers(answer, needsAnswer);
    const reply = parser.parse(text) ?? "";
    const gradesSteps = hasOwnQuestion && options?.parser === undefined && hasSteps(completion);
    // Which category an empty reply belongs to is for the judge to say.
    if (!reply && !gradesSteps && !categories) return undefined;
    const material: Material = { prompt, completion, references, reply, showsImages: images };
    const messages = template
      ? template.fill(material, () => context.info, grading.instructions)
      : blockMessages(material, `${criteria ?? (categories ? WHICH_CATEGORY : AGREES)}\n\n${grading.instructions}`);
    return { handle, messages, samplingArgs, grading, graded: JSON.stringify([text, completion]) };
  }

  const score: JudgeReward = async (context) => {
    const question = questionFor(context);
    const reasons = reasonsOf(context);
    if (!question) {
      reasons?.push("Found no answer, so the judge was not asked.");
      return 0;
    }
    const judgement = await (categories ? shared.forScore(question) : askJudge(question));
    reasons?.push(judgement.reasoning);
    return judgement.score;
  };

  function is(category: string): JudgeReward {
    checkCategory(category, Object.keys(categories ?? {}));
    return async (context) => {
      const question = questionFor(context);
      const judgement = question && (await shared.forCategory(question));
      return Number(judgement?.verdict === category);
    };
  }

  return Object.assign(score, { is });
}

function handleOf({ models }: JudgeContext, role: string): ModelHandle {
  const handle = Object.hasOwn(models, role) ? models[role] : undefined;
  if (handle) return handle;
  const wayOut = `Add models: ["${role}"] to the environment, and supply that model when you run it.`;
  throw new RollpoolError("INVALID_ENV", `The environment does not declare the model "${role}". ${wayOut}`);
}

function checkCategory(category: string, names: readonly string[]): void {
  if (names.includes(category)) return;
  const advice = names.length > 0 ? suggest(String(category), names) : " Give judge() the option categories.";
  throw new RollpoolError("INVALID_OPTIONS", `The judge has no category ${preview(category)}.${advice}`);
}
