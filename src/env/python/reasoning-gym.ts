// The built-in reasoning-gym. Its other half is in src/catalog/reasoning-gym.
import type { RunContext } from "../../records/context.js";
import { type Message, textOf } from "../../records/messages.js";
import { launchReadOnly } from "../../sandbox/bubblewrap/launch.js";
import { ScoreReport } from "../../scoring/rubric/report.js";
import { afterThinking } from "../../scoring/thinking.js";
import { define, type EnvDefinition, envOptionsSchema } from "../definition.js";
import { accessOf } from "../rollout-access.js";
import type { Description, PythonModule } from "./module.js";

interface ReasoningGymDescription extends Description {
  system_prompt: string;
  unconfined: boolean;
  /** The interpreter and its packages. */
  paths_to_show: string[];
}

interface Scored {
  score: number;
  has_answer: boolean;
  /** Whether the answer made the scorer raise, exit or run out of time. */
  broke_scorer: boolean;
}

export async function reasoningGymDefinition(module: PythonModule): Promise<EnvDefinition> {
  const { system_prompt, unconfined, paths_to_show } = module.description as ReasoningGymDescription;
  const user = { name: "reasoning-gym", risk: "the model's answers may run as code" };
  const launch = launchReadOnly(user, paths_to_show, unconfined);
  // A sandbox in which Python cannot run is found before any model call is paid for.
  await (await module.process()).call("start_scoring", { launch });

  const score = async (context: RunContext): Promise<ScoreReport> => {
    const rollout = accessOf(context);
    const args = { launch, row: rollout.row, reply: afterThinking(context.text) };
    const scored = await (await module.process()).call<Scored>("score", args, { rollout });
    const metrics = { has_answer: Number(scored.has_answer), broke_scorer: Number(scored.broke_scorer) };
    return new ScoreReport(scored.score, { score: scored.score, ...metrics }, []);
  };
  // A baseline sees only the messages, so the answers of the rollouts under way are kept by their questions.
  const underWay = new Set<RunContext>();
  const baseline = ({ messages }: { messages: Message[] }): string => {
    const question = lastText(messages);
    const answer = [...underWay].find(({ prompt }) => lastText(prompt) === question)?.answer;
    return typeof answer === "string" ? `<answer>${answer}</answer>` : "This row has no answer of its own.";
  };
  const options = envOptionsSchema.parse({
    ...module.commonOptions(),
    systemPrompt: system_prompt || undefined,
    setup: (context: RunContext) => {
      underWay.add(context);
      return {};
    },
    rubric: { rubric: score },
    cleanup: (context: RunContext) => underWay.delete(context),
    baseline,
  });
  const definition = { kind: "single-turn" };
  const reportedWeights = { score: 1, has_answer: 0, broke_scorer: 0 };
  define(definition, options, {
    maxTurns: 1,
    tools: null,
    reportedMetrics: Object.keys(reportedWeights),
    reportedWeights,
  });
  return definition;
}

function lastText(messages: readonly Message[]): string {
  return textOf(messages.at(-1) ?? { role: "user" });
}
