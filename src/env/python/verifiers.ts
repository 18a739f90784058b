// A classic verifiers environment, as an agent. Its other half is workers/python/rollpool_worker/classic.
import type { Json, JsonObject } from "../../core/json.js";
import type { RunContext } from "../../records/context.js";
import { toMessages } from "../../records/messages.js";
import { ScoreReport } from "../../scoring/rubric/report.js";
import { type CompleteChat, define, type EnvDefinition, envOptionsSchema } from "../definition.js";
import { accessOf } from "../rollout-access.js";
import { type PythonFault, toError } from "./messages.js";
import type { Description, PythonModule } from "./module.js";
import type { PythonProcess } from "./process.js";
import { copyColumns, type PythonColumns } from "./state.js";

interface VerifiersDescription extends Description {
  sampling: JsonObject;
  /** It is below 1 if the environment sets no limit. */
  max_turns: number;
  metrics: string[];
  /** Null if the reward may not be a weighted sum of the metrics. */
  weights: Record<string, number> | null;
  scores_groups: boolean;
}

interface ModelQuestion {
  request: unknown;
  /** Comes with the first question, since `setup_state` may have changed the row's prompt. */
  prompt?: unknown;
}

interface Played {
  stop_condition: string;
  prompt: unknown;
  completion: unknown;
  /** One for each model call. */
  step_rewards: (number | null)[];
  /** The parts of the row that the episode changed. */
  changed: { answer?: Json; info?: Json };
  columns: PythonColumns;
}

interface Scored {
  reward: number;
  metrics: Record<string, number | null>;
  failures: { name: string; has_weight: boolean; error: PythonFault }[];
  /** The keys that the rubric looked for in a saved state, and did not find. */
  missing_keys: string[];
  columns: PythonColumns;
}

/** Where a rollout's state is held. */
interface HeldState {
  python: PythonProcess;
  id: number;
}

/** The environment keeps its own turn limit. This one only bounds a loop that has none, and leaves room for other calls. */
const SPARE_MODEL_CALLS = 1000;

export function verifiersDefinition(module: PythonModule): EnvDefinition {
  const { sampling, max_turns, metrics, weights, scores_groups } = module.description as VerifiersDescription;
  const rollouts = new VerifiersRollouts(module);
  const entry = scores_groups
    ? { scoreGroup: (contexts: RunContext[]) => rollouts.score(contexts) }
    : { score: async (context: RunContext) => (await rollouts.score([context]))[0] };
  const options = envOptionsSchema.parse({
    ...module.commonOptions(),
    samplingArgs: sampling,
    rubric: { rubric: entry },
    cleanup: (context: RunContext) => rollouts.release(context),
  });
  const definition = { kind: "verifiers" };
  define(definition, options, {
    maxTurns: Math.max(max_turns, 0) + SPARE_MODEL_CALLS,
    tools: null,
    agent: (context, _model, complete) => rollouts.play(context, complete),
    repeatsAgent: true,
    adoptCompletion: (context) => rollouts.adopt(context),
    reportedMetrics: metrics,
    reportedWeights: weights ?? undefined,
  });
  return definition;
}

/** Plays, scores and releases the rollouts whose states are in Python. */
class VerifiersRollouts {
  readonly #module: PythonModule;
  readonly #held = new WeakMap<RunContext, HeldState>();
  #lastId = 0;

  constructor(module: PythonModule) {
    this.#module = module;
  }

  async play(context: RunContext, complete: CompleteChat): Promise<void> {
    const rollout = accessOf(context);
    const { python, id } = await this.#hold(context);
    const setPrompt = (prompt: unknown): void => rollout.setPrompt(toMessages(prompt, "user", 'state["prompt"]'));
    const onQuestion = ({ request, prompt }: ModelQuestion): Promise<unknown> => {
      if (prompt) setPrompt(prompt);
      return complete(request);
    };
    const { row, model, sampling, stateColumns } = rollout;
    const args = { rollout: id, row, model, sampling, columns: stateColumns };
    const played = await python.call<Played>("play", args, { rollout, onQuestion });
    setPrompt(played.prompt);
    rollout.endAgent(toMessages(played.completion, "assistant", 'state["completion"]'), played.stop_condition);
    rollout.setStepRewards(played.step_rewards);
    // The run notes which parts of the context have changed, and `adopt` then refuses to score them as they were.
    Object.assign(context, played.changed);
    copyColumns(context, played.columns);
  }

  /** Gives Python a state for a completion that a caller gave, or that a run saved. */
  async adopt(context: RunContext): Promise<void> {
    const rollout = accessOf(context);
    const { python, id } = await this.#hold(context);
    const { row, model, savedState = null } = rollout;
    const steps = rollout.steps.map(({ finish_reason, usage, reward }) => ({ finish_reason, usage, reward }));
    // verifiers reads both for every reward, and reading one that the saved episode changed refuses the rescoring.
    for (const key of ["answer", "info"]) Reflect.get(context, key);
    const { prompt, completion } = context;
    const transcript = { prompt, completion, steps, stop_condition: rollout.stopCondition ?? "completed" };
    await python.call("adopt", { rollout: id, row, model, transcript, saved_state: savedState }, { rollout });
  }

  async score(contexts: readonly RunContext[]): Promise<ScoreReport[]> {
    const saved = contexts.filter((context) => !this.#held.has(context));
    try {
      await Promise.all(saved.map((context) => this.adopt(context)));
      return await this.#scoreHeld(contexts);
    } finally {
      // No clean-up follows a saved rollout, and a failure to release one must not change its score.
      await Promise.allSettled(saved.map((context) => this.release(context)));
    }
  }

  async release(context: RunContext): Promise<void> {
    const held = this.#held.get(context);
    this.#held.delete(context);
    if (!held?.python.isAlive) return;
    await held.python.call("release", { rollout: held.id }, { rollout: accessOf(context), outlastsAbort: true });
  }

  async #hold(context: RunContext): Promise<HeldState> {
    const python = await this.#module.process();
    this.#lastId++;
    const held = { python, id: this.#lastId };
    this.#held.set(context, held);
    return held;
  }

  async #scoreHeld(contexts: readonly RunContext[]): Promise<ScoreReport[]> {
    const held = contexts.flatMap((context) => this.#held.get(context) ?? []);
    const [first] = contexts;
    // If the process was replaced in the middle of the group, the lost one gives the error.
    const { python } = held.find((one) => !one.python.isAlive) ?? held[0] ?? {};
    if (!first || !python) return [];
    const rollout = accessOf(first);
    const args = { rollouts: held.map(({ id }) => id), columns: rollout.stateColumns };
    const scored = await python.call<Scored[]>("score", args, { rollout });
    return scored.map((one, index) => toReport(one, contexts[index] ?? first));
  }
}

function toReport({ reward, metrics, failures, missing_keys, columns }: Scored, context: RunContext): ScoreReport {
  // Reading a key that a run did not save refuses the rescoring, as it does for any rubric.
  for (const key of missing_keys) Reflect.get(Object(context.state), key);
  copyColumns(context, columns);
  const reported = failures.map(({ name, has_weight, error }) => ({
    name,
    hasWeight: has_weight,
    thrown: toError(error),
  }));
  return new ScoreReport(reward, metrics, reported);
}
