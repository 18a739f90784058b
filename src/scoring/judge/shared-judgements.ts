import type { ModelHandle } from "../../records/context.js";
import { digest } from "../../records/identity.js";
import { askJudge, type Judgement, type Question } from "./ask.js";

interface SharedJudgement {
  judgement: Promise<Judgement>;
  hasGivenScore: boolean;
}

/** Lets a judge's score and its category metrics use one model call, in whichever order the rubric lists them. */
export class SharedJudgements {
  /** Each rollout has handles of its own, so no judgement reaches another rollout or outlives its own. */
  readonly #byHandle = new WeakMap<ModelHandle, Map<string, SharedJudgement>>();

  forCategory(question: Question): Promise<Judgement> {
    return this.#find(question, () => true).judgement;
  }

  /** Code that asks for the score twice wants two opinions. */
  forScore(question: Question): Promise<Judgement> {
    const found = this.#find(question, ({ hasGivenScore }) => !hasGivenScore);
    found.hasGivenScore = true;
    return found.judgement;
  }

  #find(question: Question, canServe: (earlier: SharedJudgement) => boolean): SharedJudgement {
    const judgements = this.#byHandle.get(question.handle) ?? new Map<string, SharedJudgement>();
    this.#byHandle.set(question.handle, judgements);
    const key = digest(JSON.stringify(question.messages));
    const earlier = judgements.get(key);
    if (earlier && canServe(earlier)) return earlier;
    const fresh = { judgement: askJudge(question), hasGivenScore: false };
    judgements.set(key, fresh);
    return fresh;
  }
}
