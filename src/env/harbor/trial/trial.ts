import { posix } from "node:path";
import { RollpoolError } from "../../../core/errors.js";
import type { Sandbox, SandboxSettings } from "../../../sandbox/contract.js";
import { quote } from "../../../sandbox/quoting.js";
import type { RolloutAccess } from "../../rollout-access.js";
import type { HarborSettings } from "../options.js";
import type { HarborTask, TaskEnvironment, TaskStep } from "../tasks/task.js";
import { carryArtifacts } from "./artifacts.js";
import { describeEnd, ROOT, toMs, upload } from "./commands.js";
import { type Container, startContainer } from "./container.js";
import { waitUntilHealthy } from "./healthcheck.js";
import { joinSteps, mainReward, meetsMinimum, type Rewards } from "./rewards.js";
import { expandVariables, withoutHostValues } from "./variables.js";
import { removeTests, runVerifier, type Verdict } from "./verifier.js";

const SETUP_OUTPUT_BYTES = 4000;

/** All that is settled before a trial starts. */
export interface TrialPlan {
  task: HarborTask;
  options: HarborSettings;
  /** How each of the task's containers starts, with its image. */
  containers: ReadonlyMap<TaskEnvironment, SandboxSettings>;
  signal: AbortSignal;
  rollout: Pick<RolloutAccess, "warn">;
}

/** The step that an agent may now work on. */
export interface OpenStep {
  index: number;
  instruction: string;
  sandbox: Sandbox;
  user: string | undefined;
  cwd: string;
  timeoutMs: number;
}

type TrialState = { phase: "open"; step: OpenStep } | { phase: "over" } | { phase: "failed"; error: unknown };

/** One rollout of a task: its container, and its steps, each of which is set up, played by someone else and graded. */
export class Trial {
  readonly #plan: TrialPlan;
  readonly #container: Container;
  readonly #verdicts: Verdict[] = [];
  #state: TrialState = { phase: "over" };
  /** Until an agent has run something, a sandbox that breaks is the task's fault or the machine's. */
  #hasAgentActed = false;
  /** What the agent did to its sandbox that keeps anything more from being graded. */
  #damage: string | undefined;

  private constructor(plan: TrialPlan, container: Container) {
    this.#plan = plan;
    this.#container = container;
  }

  static async start(plan: TrialPlan): Promise<Trial> {
    const trial = new Trial(plan, await start(plan, plan.task.environment));
    try {
      await trial.#open(0);
    } catch (thrown) {
      await trial.close();
      throw thrown;
    }
    return trial;
  }

  /** Undefined once no step is left to play. */
  get step(): OpenStep | undefined {
    return this.#state.phase === "open" && this.#damage === undefined ? this.#state.step : undefined;
  }

  get isLastStep(): boolean {
    return this.#verdicts.length >= this.#plan.task.steps.length - 1;
  }

  get isDestroyed(): boolean {
    return this.#damage !== undefined;
  }

  /** Runs something of the agent's. Resolves to undefined if that destroyed the sandbox, which is then scored 0. */
  async act<T>(action: () => Promise<T>): Promise<T | undefined> {
    this.#hasAgentActed = true;
    return this.#unlessDamaged(["SANDBOX_DESTROYED"], action);
  }

  /** Plays the open step with the task's own solution. */
  async runSolution({ index, sandbox, user, timeoutMs }: OpenStep): Promise<{ output: string; timedOut: boolean }> {
    const { task, options, signal } = this.#plan;
    await upload(sandbox, task.folder.list(this.#taskStep(index).solutionFolder ?? "solution"), "/solution", signal);
    const env = { DEBIAN_FRONTEND: "noninteractive", ...expandVariables(task.solutionEnv, options.hostEnv) };
    const command = { user, env, timeoutMs, signal, maxOutputBytes: options.maxOutputBytes };
    const result = await this.act(() => sandbox.run("exec 2>&1\n/solution/solve.sh", command));
    const output = result ? `${result.stdout}[solve.sh ${describeEnd(result)}]` : "[solve.sh destroyed the sandbox]";
    return { output: withoutHostValues(output, options.hostEnv), timedOut: result?.end === "time" };
  }

  /** Grades the open step, and opens the next unless the trial is over. */
  async endStep(): Promise<void> {
    if (this.#state.phase !== "open") return;
    const { index } = this.#state.step;
    const step = this.#taskStep(index);
    const hasNext = !this.isLastStep;
    try {
      const graded = await this.#unlessDamaged(DAMAGE, () => this.#verify(step, hasNext));
      const verdict = graded ?? { rewards: new Map(), output: `[not graded: ${this.#damage}]` };
      this.#verdicts.push(verdict);
      if (hasNext && meetsMinimum(verdict.rewards, step.minReward)) await this.#openAfter(verdict, index + 1);
      else this.#state = { phase: "over" };
    } catch (error) {
      this.#state = { phase: "failed", error };
      throw error;
    }
  }

  /** Grades every step that is left as it stands. Leaving them out would raise the mean of an agent that ran out. */
  async finish(): Promise<{ rewards: Rewards; reason: string }> {
    while (this.#state.phase === "open") await this.endStep();
    if (this.#state.phase === "failed") throw this.#state.error;
    const { steps, rewardStrategy } = this.#plan.task;
    const parts = this.#verdicts.map(({ rewards, output }, index) => {
      const name = steps[index]?.name;
      return name === undefined ? output : `Step ${name}: ${JSON.stringify(Object.fromEntries(rewards))}\n${output}`;
    });
    const stepRewards = this.#verdicts.map(({ rewards }) => rewards);
    return { rewards: joinSteps(stepRewards, rewardStrategy), reason: parts.join("\n") };
  }

  close(): Promise<void> {
    return this.#container.sandbox.stop();
  }

  #taskStep(index: number): TaskStep {
    const step = this.#plan.task.steps[index];
    if (step) return step;
    throw new RollpoolError("INTERNAL", `The task has no step ${index}.`);
  }

  async #open(index: number): Promise<void> {
    const step = this.#taskStep(index);
    const { sandbox, workdir } = this.#container;
    await this.#unlessDamaged(DAMAGE, () => this.#setUp(step, index));
    const { user, timeoutSec } = step.agent;
    const timeoutMs = toMs(timeoutSec, this.#plan.options.timeoutMultiplier);
    const { instruction } = step;
    this.#state = { phase: "open", step: { index, instruction, sandbox, user, cwd: workdir, timeoutMs } };
  }

  /** A step's setup may need the work of the step before. If the agent failed that, an error would raise its mean. */
  async #openAfter(previous: Verdict, index: number): Promise<void> {
    const { task, options, rollout } = this.#plan;
    try {
      await this.#open(index);
    } catch (thrown) {
      const isSetupFailure = RollpoolError.is(thrown) && thrown.code === "ENV_ERROR";
      if (!isSetupFailure || mainReward(previous.rewards, options.rewardKey) >= 1) throw thrown;
      const message = `The steps after one that did not pass score 0, since the next could not be set up. ${thrown.message}`;
      rollout.warn({ code: "STEP_NOT_SET_UP", name: "verifier", message });
      while (this.#verdicts.length < task.steps.length) {
        this.#verdicts.push({ rewards: new Map(), output: "[not graded: it could not be set up]" });
      }
      this.#state = { phase: "over" };
    }
  }

  async #setUp({ name, workdirFolder, healthcheck, agent: { user } }: TaskStep, index: number): Promise<void> {
    const { task, options, signal } = this.#plan;
    const { sandbox, workdir } = this.#container;
    if (index > 0) await removeTests(sandbox, signal);
    // A user that the image lacks must fail the task now, and not look like the agent's failure later.
    if (user !== undefined && user !== ROOT) await sandbox.run(":", { user, signal });
    const files = workdirFolder === undefined ? [] : task.folder.list(workdirFolder);
    await upload(sandbox, files, workdir, signal);
    if (files.some((file) => file.name === "setup.sh")) {
      const timeoutMs = toMs(task.environment.config.build_timeout_sec, options.timeoutMultiplier);
      const command = `exec 2>&1\nbash ${quote(posix.join(workdir, "setup.sh"))}`;
      const result = await sandbox.run(command, { user, timeoutMs, signal, maxOutputBytes: SETUP_OUTPUT_BYTES });
      const message = `The setup.sh of step "${name}" ${describeEnd(result)}.\n${result.stdout}`.trim();
      if (result.end !== 0) throw new RollpoolError("ENV_ERROR", withoutHostValues(message, options.hostEnv));
    }
    if (healthcheck) await waitUntilHealthy(sandbox, healthcheck, { user, signal }, options.hostEnv);
  }

  async #verify({ agent, verifier }: TaskStep, hasNext: boolean): Promise<Verdict> {
    const { task, options, signal, rollout } = this.#plan;
    const { sandbox, workdir, imageTests } = this.#container;
    for (const { command, user, timeout_sec } of verifier.collect) {
      const result = await sandbox.run(command, { user, timeoutMs: toMs(timeout_sec), signal });
      const message = `The collect hook \`${command}\` ${describeEnd(result)}.`;
      if (result.end !== 0) rollout.warn({ code: "COLLECT_FAILED", name: "verifier", message });
    }
    const run = {
      tests: verifier.testFolders.flatMap((folder) => task.folder.list(folder)),
      user: verifier.user,
      env: expandVariables(verifier.env, options.hostEnv),
      timeoutMs: toMs(verifier.timeoutSec, options.timeoutMultiplier),
      signal,
      clean: (text: string) => withoutHostValues(text, options.hostEnv),
    };
    // /tests is emptied between steps, so after the first it can hold only what an agent put there.
    const keptTests = this.#verdicts.length === 0 ? imageTests : [];
    if (!verifier.environment) return runVerifier({ ...run, sandbox, keptTests, agentUser: agent.user });

    const own = await start(this.#plan, verifier.environment).catch(blameTheTask);
    try {
      await carryArtifacts(sandbox, own.sandbox, { artifacts: verifier.artifacts, workdir }, signal);
      if (!hasNext) await sandbox.stop();
      const verdict = runVerifier({ ...run, sandbox: own.sandbox, keptTests: "all", agentUser: verifier.user });
      return await verdict.catch(blameTheTask);
    } finally {
      await own.sandbox.stop();
    }
  }

  /** Notes a rejection with one of these codes as the agent's doing, and does nothing once there is such damage. */
  async #unlessDamaged<T>(codes: readonly string[], work: () => Promise<T>): Promise<T | undefined> {
    if (this.#damage !== undefined) return undefined;
    try {
      return await work();
    } catch (thrown) {
      if (!this.#hasAgentActed || !RollpoolError.is(thrown) || !codes.includes(thrown.code)) throw thrown;
      this.#damage = thrown.message;
      return undefined;
    }
  }
}

/** Root can write anywhere in a healthy sandbox, so a file that cannot be placed is damage too. */
const DAMAGE = ["SANDBOX_DESTROYED", "SANDBOX_FILE_FAILED"];

function start({ task, containers, options, signal }: TrialPlan, environment: TaskEnvironment): Promise<Container> {
  return startContainer(task, environment, { ...containers.get(environment), signal }, options);
}

/** No agent runs in a verifier's own container. */
function blameTheTask(thrown: unknown): never {
  if (!RollpoolError.is(thrown) || !DAMAGE.includes(thrown.code)) throw thrown;
  throw new RollpoolError("SANDBOX_FAILED", `The verifier's container failed: ${thrown.message}`);
}
