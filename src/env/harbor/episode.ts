import { RollpoolError } from "../../core/errors.js";
import type { RunContext } from "../../records/context.js";
import type { SandboxSettings } from "../../sandbox/contract.js";
import { ScoreReport } from "../../scoring/rubric/report.js";
import type { AgentEndpoint, CompleteChat } from "../definition.js";
import { accessOf } from "../rollout-access.js";
import type { Images } from "./images/images.js";
import { Loop } from "./loop/loop.js";
import type { HarborSettings } from "./options.js";
import type { OpenStepAgent, StepAgent } from "./step-agent.js";
import { AGENT_TIMEOUT, SANDBOX_DESTROYED } from "./stop-conditions.js";
import type { HarborTask, TaskEnvironment } from "./tasks/task.js";
import type { TaskSet } from "./tasks/task-set.js";
import { toMs } from "./trial/commands.js";
import { settingsFor } from "./trial/container.js";
import { asksForNetwork, NETWORK_WITHHELD } from "./trial/network.js";
import { mainReward } from "./trial/rewards.js";
import { Trial } from "./trial/trial.js";
import { expandVariables } from "./trial/variables.js";

/** What the rollouts of one environment share. */
export interface Shared {
  options: HarborSettings;
  tasks: TaskSet;
  images: Images;
  openAgent: OpenStepAgent | undefined;
  hasToldOfNetwork?: boolean;
}

export interface Policy {
  model: string;
  complete: CompleteChat;
  endpoint(): Promise<AgentEndpoint>;
}

/** The errors that are about one task, and so must say which. */
const TASK_FAULTS = ["INVALID_TASK", "UNSUPPORTED_TASK", "BUILD_FAILED", "NO_BASELINE"];

/** One rollout of a Harbor task, from its images to its score. */
export class HarborEpisode {
  readonly loop: Loop;
  readonly #context: RunContext;
  readonly #options: HarborSettings;
  readonly #trial: Trial;
  readonly #agent: StepAgent | undefined;

  private constructor(context: RunContext, options: HarborSettings, trial: Trial, agent: StepAgent | undefined) {
    if (!trial.step) throw new RollpoolError("INTERNAL", "The trial has no first step.");
    this.#context = context;
    this.#options = options;
    this.#trial = trial;
    this.#agent = agent;
    this.loop = new Loop({ trial, options, rollout: accessOf(context), signal: context.signal }, trial.step);
  }

  static async open(shared: Shared, context: RunContext): Promise<HarborEpisode> {
    const { options, tasks, openAgent } = shared;
    const rollout = accessOf(context);
    let agent: StepAgent | undefined;
    try {
      const task = tasks.read(context.info);
      checkAhead(task, options, rollout.isScripted);
      const containers = await rollout.excuse(prepareContainers(shared, task, context));
      if (openAgent && !rollout.isScripted) {
        agent = await rollout.excuse(openAgent(context));
        const adjusted = Promise.resolve(agent.adjust({ ...containers.get(task.environment) }));
        containers.set(task.environment, await rollout.excuse(adjusted));
      }
      if (!options.network && asksForNetwork(task)) {
        rollout.warn({ ...NETWORK_WITHHELD });
        // A harness makes a call for each rollout, and would otherwise hear this each time.
        if (!shared.hasToldOfNetwork) rollout.notify(NETWORK_WITHHELD);
        shared.hasToldOfNetwork = true;
      }
      const trial = await Trial.start({ task, options, containers, signal: context.signal, rollout });
      return new HarborEpisode(context, options, trial, agent);
    } catch (thrown) {
      await agent?.close();
      if (!RollpoolError.is(thrown) || !TASK_FAULTS.includes(thrown.code)) throw thrown;
      throw new RollpoolError(thrown.code, `The task "${String(context.info.name)}" cannot run. ${thrown.message}`);
    }
  }

  /** Has the installed agent play each step. The rubric grades the last. */
  async playWithAgent({ model, complete, endpoint }: Policy): Promise<void> {
    const trial = this.#trial;
    const agent = this.#agent;
    const { signal } = this.#context;
    let hasTimedOut = false;
    for (let step = trial.step; step; step = trial.step) {
      const given = { ...step, signal, model, endpoint };
      if (agent) {
        if ((await trial.act(() => agent.play(given))) === "timed_out") hasTimedOut = true;
      } else {
        await complete({ model, messages: [{ role: "user", content: step.instruction }] });
        if ((await trial.runSolution(step)).timedOut) hasTimedOut = true;
      }
      if (trial.isLastStep) break;
      await trial.endStep();
    }
    if (!trial.isDestroyed && !hasTimedOut) return;
    const stopCondition = trial.isDestroyed ? SANDBOX_DESTROYED : AGENT_TIMEOUT;
    accessOf(this.#context).endAgent([...this.#context.completion], stopCondition);
  }

  async score(): Promise<{ score: ScoreReport; reason: string }> {
    const { rewards, reason } = await this.#trial.finish();
    const reward = mainReward(rewards, this.#options.rewardKey);
    const metrics = Object.fromEntries([...rewards].filter(([key]) => key !== "reward" || this.#options.rewardKey));
    return { score: new ScoreReport(reward, metrics, []), reason };
  }

  async close(): Promise<void> {
    try {
      await this.#trial.close();
    } finally {
      await this.#agent?.close();
    }
  }
}

/** Finds what would fail the trial later, before an image is built or a model is paid. */
function checkAhead(task: HarborTask, { hostEnv }: HarborSettings, isScripted: boolean): void {
  for (const { name, verifier, workdirFolder, solutionFolder } of task.steps) {
    expandVariables(verifier.env, hostEnv);
    for (const folder of [...verifier.testFolders, ...(workdirFolder ? [workdirFolder] : [])]) task.folder.list(folder);
    if (isScripted && solutionFolder === undefined) {
      const script = `${name === undefined ? "" : `steps/${name}/`}solution/solve.sh`;
      throw new RollpoolError("NO_BASELINE", `The baseline runs a task's own solution, and it has no ${script}.`);
    }
  }
}

async function prepareContainers(
  { options, images }: Shared,
  task: HarborTask,
  context: RunContext,
): Promise<Map<TaskEnvironment, SandboxSettings>> {
  const environments = [task.environment, ...task.steps.flatMap(({ verifier }) => verifier.environment ?? [])];
  const containers = new Map(environments.map((one) => [one, settingsFor(task, one, options)]));
  const rollout = accessOf(context);
  for (const [environment, settings] of containers) {
    settings.image = await images.of(task.folder, environment, {
      task: String(context.info.name),
      notify: (notice) => rollout.notify(notice),
      timeoutMs: toMs(environment.config.build_timeout_sec, options.timeoutMultiplier),
      signal: context.signal,
    });
  }
  return containers;
}
