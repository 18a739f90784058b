import { Abort } from "../../core/abort.js";
import { RollpoolError, wrapError } from "../../core/errors.js";
import type { Agent } from "../../env/definition.js";
import type { ChatCompletion } from "../../records/context.js";
import { mergeSamplingArgs } from "../../records/sampling.js";
import { Conversation } from "../conversation.js";
import type { Rollout } from "../rollout.js";
import { readRequest, toCompletion } from "../rollout-models.js";
import { clientOptionsFor } from "./agent-fetch.js";
import { unseenMessages } from "./agent-transcript.js";

const REFUSALS: Record<string, [code: string, message: string]> = {
  max_turns_reached: ["LIMIT_EXCEEDED", "The rollout has made its maxTurns model calls."],
  max_total_tokens_reached: ["LIMIT_EXCEEDED", "The rollout has used its maxTotalTokens."],
  prompt_too_long: ["CONTEXT_OVERFLOW", "The prompt is longer than the model's maximum context length."],
};

/** Runs an agent's own loop in place of ours, and records its calls. Resolves to the `stop_condition`. */
export async function driveAgent(rollout: Rollout, agent: Agent): Promise<string> {
  const { episode, group } = rollout;
  const { spec, settings, models, limits } = group;
  // Ends the calls that the agent leaves behind, which must not reach a result that is being scored.
  const calls = new Abort();
  const end = (): void => calls.abort(rollout.abort.reason ?? new RollpoolError("CANCELLED", "The rollout has ended."));
  rollout.abort.on(end);
  const conversation = new Conversation(rollout, calls);
  let turns = 0;
  /** How the latest call went, whatever the agent made of that. */
  const latest: { limit?: string | null; refused?: boolean; error?: unknown } = {};

  const refuse = (limit: string): never => {
    Object.assign(latest, { limit, refused: true, error: undefined });
    const [code = "LIMIT_EXCEEDED", message = limit] = REFUSALS[limit] ?? [];
    throw new RollpoolError(code, message);
  };
  const complete = async (body: unknown): Promise<ChatCompletion> => {
    calls.throwIfAborted();
    const { messages, tools, sampling: own } = readRequest(body, "the policy", limits);
    if (turns++ >= spec.maxTurns) refuse("max_turns_reached");
    episode.add(unseenMessages([...episode.prompt, ...episode.completion], messages));
    rollout.tools = tools ?? rollout.tools;
    // A trainer's sampling must hold whatever the agent asks for.
    const sampling = mergeSamplingArgs(mergeSamplingArgs(spec.samplingArgs, own), settings.sampling_overrides);
    const answer = await conversation.turn(messages, { tools, sampling });
    if (!answer.reply) return refuse(answer.limit);
    episode.add([answer.reply.message]);
    Object.assign(latest, { limit: answer.limit, refused: false, error: undefined });
    return toCompletion(answer.reply);
  };
  const watched = (body: unknown): Promise<ChatCompletion> =>
    complete(body).catch((error) => {
      const wasRefusal = latest.refused && REFUSALS[latest.limit ?? ""]?.[1] === error?.message;
      if (!wasRefusal && !calls.reason) latest.error = error;
      throw error;
    });

  try {
    const model = models.policy?.model ?? "";
    const final = await rollout.runHook("run", () => agent(episode.context, model, watched, clientOptionsFor(watched)));
    if (typeof final === "string" && final !== episode.context.text)
      episode.add([{ role: "assistant", content: final }]);
  } catch (thrown) {
    // An agent that falls over at a limit has only run out. It is scored as it stands.
    if (!latest.error && !latest.limit) throw thrown;
    rollout.abort.throwIfAborted();
  } finally {
    rollout.abort.off(end);
    end();
  }
  // An agent that swallows a failed call and gives up must not turn that into a score.
  if (latest.error) throw wrapError(latest.error, "ENV_ERROR", "The agent's model call failed");
  rollout.isTruncated = Boolean(latest.limit) && latest.limit !== "max_turns_reached";
  return latest.limit ?? "completed";
}
