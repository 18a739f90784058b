// Reads a task into what a trial needs, with every default and override settled.
import { RollpoolError } from "../../../core/errors.js";
import {
  type Artifact,
  type CollectHook,
  type EnvironmentConfig,
  type Healthcheck,
  type NetworkMode,
  readConfig,
  type StepConfig,
  type TaskConfig,
  type VerifierConfig,
} from "./config.js";
import type { TaskFolder } from "./folder.js";

const DEFAULT_VERIFIER_SECONDS = 600;
const CANARY_LINE = /^(<!--.*canary.*-->|#.*canary.*)$/i;
const COMPOSE_FILE = "docker-compose.yaml";

/** A container of the task. Folders here and below are paths from the task's own. */
export interface TaskEnvironment {
  config: EnvironmentConfig;
  network: NetworkMode;
  /** The folder of its Dockerfile, if it has one. */
  buildFolder: string | undefined;
  /** The folder to copy into the working directory, for a ready-made image that comes with files. */
  uploadFolder: string | undefined;
}

interface TaskVerifier {
  timeoutSec: number;
  user: string | undefined;
  env: Record<string, string>;
  network: NetworkMode;
  /** Undefined if it runs in the agent's container. */
  environment: TaskEnvironment | undefined;
  /** The folders that are laid over each other in /tests. There are none if its image has the tests. */
  testFolders: string[];
  collect: CollectHook[];
  artifacts: Artifact[];
}

/** A task without `[[steps]]` has one step, whose name is undefined. */
export interface TaskStep {
  name: string | undefined;
  instruction: string;
  agent: { timeoutSec: number | undefined; user: string | undefined; network: NetworkMode };
  verifier: TaskVerifier;
  workdirFolder: string | undefined;
  solutionFolder: string | undefined;
  healthcheck: Healthcheck | undefined;
  minReward: Record<string, number>;
}

export interface HarborTask {
  folder: TaskFolder;
  environment: TaskEnvironment;
  steps: TaskStep[];
  solutionEnv: Record<string, string>;
  rewardStrategy: "mean" | "final";
}

/** Throws `INVALID_TASK` or `UNSUPPORTED_TASK`. */
export function readTask(folder: TaskFolder, ignoredKeys: readonly string[]): HarborTask {
  const config = readConfig(folder.readText("task.toml"), ignoredKeys);
  const environment = readEnvironment(folder, config.environment, "environment");
  const steps = config.steps.length > 0 ? config.steps : [undefined];
  return {
    folder,
    environment,
    steps: steps.map((step) => readStep(folder, config, environment, step)),
    solutionEnv: config.solution.env,
    rewardStrategy: config.multi_step_reward_strategy,
  };
}

function unsupported(what: string): RollpoolError {
  return new RollpoolError("UNSUPPORTED_TASK", `It needs ${what}, which rollpool does not support.`);
}

function readEnvironment(folder: TaskFolder, config: EnvironmentConfig, place: string): TaskEnvironment {
  if (folder.has(`${place}/${COMPOSE_FILE}`)) throw unsupported(`Docker Compose (${place}/${COMPOSE_FILE})`);
  if (config.gpus > 0) throw unsupported("GPUs (gpus)");
  if (config.tpu !== undefined) throw unsupported("a TPU (tpu)");
  if (config.os !== "linux") throw unsupported(`the system "${config.os}" (os)`);
  if (config.mcp_servers.length > 0) throw unsupported("MCP servers (mcp_servers)");
  const hasDockerfile = folder.has(`${place}/Dockerfile`);
  if (!hasDockerfile && !config.docker_image) {
    throw new RollpoolError("INVALID_TASK", `It has neither ${place}/Dockerfile nor a docker_image.`);
  }
  return {
    config,
    network: config.network_mode ?? (config.allow_internet === false ? "no-network" : "public"),
    buildFolder: hasDockerfile ? place : undefined,
    uploadFolder: hasDockerfile ? undefined : place,
  };
}

function readStep(folder: TaskFolder, task: TaskConfig, main: TaskEnvironment, step?: StepConfig): TaskStep {
  const prefix = step ? `steps/${step.name}/` : "";
  const instruction = withoutCanary(folder.readText(`${prefix}instruction.md`));
  if (instruction.trim() === "") throw new RollpoolError("INVALID_TASK", `${prefix}instruction.md is empty.`);
  const solution = folder.has(`${prefix}solution`) ? `${prefix}solution` : "solution";
  return {
    name: step?.name,
    instruction: withSkills(instruction, task.environment.skills_dir),
    agent: {
      timeoutSec: step?.agent.timeout_sec ?? task.agent.timeout_sec,
      user: step?.agent.user ?? task.agent.user,
      network: step?.agent.network_mode ?? task.agent.network_mode ?? main.network,
    },
    verifier: readVerifier(folder, task, main, step),
    workdirFolder: step && `${prefix}workdir`,
    solutionFolder: folder.has(`${solution}/solve.sh`) ? solution : undefined,
    healthcheck: step?.healthcheck,
    minReward: step?.min_reward ?? {},
  };
}

function readVerifier(folder: TaskFolder, task: TaskConfig, main: TaskEnvironment, step?: StepConfig): TaskVerifier {
  const mode = (step && modeOf(step.verifier)) ?? modeOf(task.verifier);
  const separate = mode === "separate" ? separateEnvironment(folder, task, step) : undefined;
  const allTestFolders = step ? ["tests", `steps/${step.name}/tests`] : ["tests"];
  const testFolders = separate?.hasTests ? [] : allTestFolders;
  if (testFolders.length > 0 && !testFolders.some((name) => folder.has(`${name}/test.sh`))) {
    throw new RollpoolError("INVALID_TASK", `${testFolders.at(-1)}/test.sh is missing.`);
  }
  const collect = [...task.verifier.collect, ...(step?.verifier.collect ?? [])];
  const artifacts = [...task.artifacts, ...(step?.artifacts ?? [])];
  const sidecar = [...collect, ...artifacts].find(({ service }) => service !== "main");
  if (sidecar) throw unsupported(`Docker Compose (service = "${sidecar.service}")`);
  const taskSeconds = task.verifier.timeout_sec ?? DEFAULT_VERIFIER_SECONDS;
  return {
    // Harbor gives a step that names no limit the default, even if the task's is shorter.
    timeoutSec: step ? (step.verifier.timeout_sec ?? Math.max(taskSeconds, DEFAULT_VERIFIER_SECONDS)) : taskSeconds,
    user: step?.verifier.user ?? task.verifier.user,
    env: { ...task.verifier.env, ...step?.verifier.env },
    network: step?.verifier.network_mode ?? task.verifier.network_mode ?? (separate?.environment ?? main).network,
    environment: separate?.environment,
    testFolders,
    collect,
    artifacts,
  };
}

function modeOf({ environment_mode, environment }: VerifierConfig): "shared" | "separate" | undefined {
  return environment_mode ?? (environment && "separate");
}

/** The nearest image or Dockerfile of a verifier wins, and holds the tests. Failing those, the agent's image serves. */
function separateEnvironment(
  folder: TaskFolder,
  task: TaskConfig,
  step: StepConfig | undefined,
): { environment: TaskEnvironment; hasTests: boolean } {
  // The agent's health check may wait for a service that the verifier's container never starts.
  const inherited = { ...task.environment, healthcheck: undefined };
  const config = step?.verifier.environment ?? task.verifier.environment ?? inherited;
  const candidates = [
    ...(step ? [{ image: step.verifier.environment?.docker_image, place: `steps/${step.name}/tests` }] : []),
    { image: task.verifier.environment?.docker_image, place: "tests" },
  ];
  const own = candidates.find(
    ({ image, place }) => image || folder.has(`${place}/Dockerfile`) || folder.has(`${place}/${COMPOSE_FILE}`),
  );
  const docker_image = own ? own.image : task.environment.docker_image;
  const environment = readEnvironment(folder, { ...config, docker_image }, own?.place ?? "environment");
  if (!own) return { environment, hasTests: false };
  return { environment: { ...environment, uploadFolder: undefined }, hasTests: true };
}

/** A canary marks a benchmark's text so that it can be kept out of training data. It is no part of the task. */
function withoutCanary(text: string): string {
  const lines = text.split("\n");
  let start = 0;
  while (CANARY_LINE.test(lines[start]?.trim() ?? "")) start++;
  while (lines[start]?.trim() === "") start++;
  return lines.slice(start).join("\n");
}

function withSkills(instruction: string, skillsFolder: string | undefined): string {
  if (skillsFolder === undefined) return instruction;
  return `${instruction.trimEnd()}\n\nYou have skills in ${skillsFolder}. Each folder there has a SKILL.md that says when and how to use it.`;
}
