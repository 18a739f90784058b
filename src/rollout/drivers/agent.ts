import { Abort } from "../../core/abort.js";
import { messageOf, RollpoolError, wrapError } from "../../core/errors.js";
import type { ActorAccess, Agent } from "../../env/definition.js";
import { checkActor } from "../../env/kinds/actors.js";
import type { AgentCalls } from "../../env/rollout-access.js";
import { addressedTo, seenBy } from "../../records/actors.js";
import type { ChatCompletion } from "../../records/context.js";
import { savedStopCondition } from "../../records/earlier-rollouts.js";
import type { StoredResult, Warning } from "../../records/result.js";
import { mergeSamplingArgs } from "../../records/sampling.js";
import { POLICY_NOT_CALLED } from "../../records/summary.js";
import { accessTo } from "../agent-api/access.js";
import type { ServedPolicy } from "../agent-api/served-policy.js";
import { readRequest, toCompletion } from "../chat-request.js";
import { Conversation } from "../conversation.js";
import type { ReplyLimit } from "../policy-turn.js";
import { MAX_TURNS_REACHED } from "../turn-limit.js";
import { unseenMessages } from "./agent-transcript.js";
import type { DrivenRollout, Driver } from "./driver.js";

type Limit = ReplyLimit | typeof MAX_TURNS_REACHED;

/** The error that an agent gets when a limit prevents its model call. */
const REFUSALS: Partial<Record<Limit, { code: string; message: string }>> = {
  [MAX_TURNS_REACHED]: { code: "LIMIT_EXCEEDED", message: "The rollout has made its maxTurns model calls." },
  max_total_tokens_reached: { code: "LIMIT_EXCEEDED", message: "The rollout has used its maxTotalTokens." },
  prompt_too_long: {
    code: "CONTEXT_OVERFLOW",
    message: "The prompt is longer than the model's maximum context length.",
  },
};

const POLICY_NOT_CALLED_WARNING: Warning = {
  code: POLICY_NOT_CALLED,
  name: "run",
  message:
    "The agent returned without a reply from the policy, so its reward says nothing about this model. Make its model calls with the client, clientOptions or endpoint that run is given, and wait for them.",
};

/** Lets an agent play the episode with its own loop, and records the model calls that it makes. */
export function agentDriver(agent: Agent): Driver {
  return { runsHooks: true, drive: (rollout) => drive(rollout, agent), amendResult: warnIfPolicyNotCalled };
}

/** An agent that calls a server of its own would otherwise have its score filed under this model's name in silence. */
function warnIfPolicyNotCalled(result: StoredResult): StoredResult {
  if (result.trajectory.length > 0 || savedStopCondition(result) !== "completed") return result;
  return { ...result, warnings: [...result.warnings, { ...POLICY_NOT_CALLED_WARNING }] };
}

async function drive(rollout: DrivenRollout, agent: Agent): Promise<string> {
  await rollout.setUp();
  return driveAgent(rollout, agent, (abort) => new Conversation(rollout, abort));
}

/** Makes what answers an agent's model calls. Those that are still running end with `abort`. */
type OpenConversation = (abort: Abort) => Pick<Conversation, "ask">;

/** Runs the agent on an episode that has been set up, and resolves to the stop condition. */
export async function driveAgent(rollout: DrivenRollout, agent: Agent, open: OpenConversation): Promise<string> {
  const { episode, group } = rollout;
  const modelCalls = new AgentModelCalls(rollout, open);
  episode.agentCalls = modelCalls;
  try {
    const { complete, clientOptions, endpoint } = modelCalls.accessOf(null);
    const accessOf = (actor: string): ActorAccess =>
      modelCalls.accessOf(checkActor(actor, group.spec.actors, "actAs was given"));
    const run = (): Promise<unknown> =>
      agent(episode.context, modelCalls.model, complete, clientOptions, endpoint, accessOf);
    const finalAnswer = await rollout.runHook("run", run);
    if (typeof finalAnswer === "string" && finalAnswer !== episode.context.text) {
      episode.add([{ role: "assistant", content: finalAnswer }]);
    }
  } catch (thrown) {
    // An agent that throws after reaching a limit has only run out, so its episode is scored as it stands.
    if (!modelCalls.latest.error && !modelCalls.latest.limit) throw thrown;
    rollout.abort.throwIfAborted();
  } finally {
    modelCalls.close();
  }
  const { error, limit } = modelCalls.latest;
  // An agent that swallows a failed model call and gives up must not turn that failure into a score.
  if (error) throw wrapError(error, "ENV_ERROR", "The agent's model call failed");
  return limit ?? episode.agentStop ?? "completed";
}

/** How an agent's latest model call went, whatever the agent then did about it. */
interface ModelCallOutcome {
  /** The limit that prevented the reply or cut it off. */
  limit: Limit | null;
  /** The message of the error that the agent was given, if the limit prevented the reply. */
  refusal?: string;
  error?: unknown;
}

/** Answers an agent's chat requests with the policy, and adds them to the episode's transcript. */
class AgentModelCalls implements AgentCalls {
  count = 0;
  /**
   * Whether the agent has asked for an endpoint. A program makes calls in the background, such as for a title, and
   * retries blindly. Neither may hide the failure or the limit that stopped it.
   */
  isProgram = false;
  readonly #rollout: DrivenRollout;
  /** Ends the model calls that the agent leaves running, which must not change a result while it is scored. */
  readonly #abort = new Abort();
  readonly #conversation: Pick<Conversation, "ask">;
  readonly #access = new Map<string | null, ActorAccess>();
  #latest: ModelCallOutcome = { limit: null };
  /** How many model calls have failed, or were prevented by a limit. */
  #setbacks = 0;

  constructor(rollout: DrivenRollout, open: OpenConversation) {
    this.#rollout = rollout;
    this.#conversation = open(this.#abort);
    rollout.abort.on(this.close);
  }

  get latest(): Readonly<ModelCallOutcome> {
    return this.#latest;
  }

  get hasFailed(): boolean {
    return Boolean(this.#latest.error);
  }

  get model(): string {
    return this.#rollout.group.models.policy?.model ?? "";
  }

  /** Each actor gets the same access every time, so that it has one API key and its replies are remembered together. */
  accessOf(actor: string | null): ActorAccess {
    const known = this.#access.get(actor);
    if (known) return known;
    const policy = this.#servedPolicy(actor);
    const { clientOptions, endpoint } = accessTo(policy);
    const access: ActorAccess = {
      complete: policy.complete,
      clientOptions,
      endpoint: () => {
        this.isProgram = true;
        return endpoint();
      },
    };
    this.#access.set(actor, access);
    return access;
  }

  readonly close = (): void => {
    const { abort } = this.#rollout;
    abort.off(this.close);
    this.#abort.abort(abort.reason ?? new RollpoolError("CANCELLED", "The rollout has ended."));
  };

  #servedPolicy(actor: string | null): ServedPolicy {
    const { group, models } = this.#rollout;
    return {
      model: this.model,
      limits: group.limits,
      secrets: group.models.secrets,
      warnings: models.warnings,
      abort: this.#abort,
      complete: (body) =>
        this.#complete(body, actor).catch((error: unknown) => {
          const wasRefusal = this.#latest.refusal === messageOf(error);
          if (!wasRefusal) this.#fail(error);
          throw error;
        }),
      fail: (error) => this.#fail(error),
    };
  }

  #fail(error: unknown): void {
    if (this.#abort.reason) return;
    this.#latest.error = error;
    this.#setbacks++;
  }

  async #complete(body: unknown, actor: string | null): Promise<ChatCompletion> {
    const { episode, group } = this.#rollout;
    this.#abort.throwIfAborted();
    this.count++;
    const setbacksBefore = this.#setbacks;
    if (group.spec.actors && actor === null) {
      throw new RollpoolError(
        "ENV_ERROR",
        "This environment names actors, so make each model call through context.actAs(name).",
      );
    }
    const { messages: given, tools, sampling: requested } = readRequest(body, "the policy", group.limits);
    const messages = seenBy(actor, given);
    if (!episode.turns.take()) return this.#refuse(MAX_TURNS_REACHED);
    const unseen = unseenMessages(seenBy(actor, [...episode.prompt, ...episode.completion]), messages);
    episode.add(unseen.map((message) => addressedTo(actor, message)));
    if (tools) this.#rollout.recordTools(tools);

    // The caller's sampling arguments come last, because a trainer's must hold whatever the agent asks for.
    const agentSampling = mergeSamplingArgs(group.spec.samplingArgs, requested);
    const sampling = mergeSamplingArgs(agentSampling, group.settings.sampling_overrides);
    const answer = await this.#conversation.ask(messages, { tools, sampling }, actor);
    if (!answer.reply) return this.#refuse(answer.limit);
    episode.add([addressedTo(actor, answer.reply.message)]);
    if (!this.isProgram || this.#setbacks === setbacksBefore) this.#latest = { limit: answer.limit };
    return toCompletion(answer.reply);
  }

  #refuse(limit: Limit): never {
    const { code, message } = REFUSALS[limit] ?? { code: "LIMIT_EXCEEDED", message: limit };
    const error = this.isProgram && limit === MAX_TURNS_REACHED ? this.#latest.error : undefined;
    this.#latest = { limit, refusal: message, error };
    this.#setbacks++;
    throw new RollpoolError(code, message);
  }
}
