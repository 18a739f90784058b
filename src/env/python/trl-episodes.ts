import { RollpoolError } from "../../core/errors.js";
import { checkSize } from "../../core/limits.js";
import { withoutExtraEncoding } from "../../model/encoded-arguments.js";
import type { RunContext } from "../../records/context.js";
import { type Message, toMessages } from "../../records/messages.js";
import type { Refusal } from "../../records/session.js";
import type { Turn, TurnResult } from "../definition.js";
import { accessOf } from "../rollout-access.js";
import type { PythonModule } from "./module.js";
import type { PythonProcess } from "./process.js";
import { copyColumns, type PythonColumns } from "./state.js";

/** Where a rollout's environment is held. */
interface HeldEpisode {
  python: PythonProcess;
  id: number;
  /** How many rounds of tool calls have run. */
  iterations: number;
}

interface Answered {
  answers: { content: Message["content"]; refusal: Refusal | null }[];
  columns: PythonColumns;
}

/** Resets, steps and releases the episodes of a module that has an `environment_factory` or `tools`. */
export class TrlEpisodes {
  readonly #module: PythonModule;
  readonly #maxIterations: number | null;
  readonly #held = new WeakMap<RunContext, HeldEpisode>();
  #lastId = 0;

  constructor(module: PythonModule, maxIterations: number | null) {
    this.#module = module;
    this.#maxIterations = maxIterations;
  }

  async reset(context: RunContext): Promise<void> {
    const rollout = accessOf(context);
    const python = await this.#module.process();
    this.#lastId++;
    const id = this.#lastId;
    this.#held.set(context, { python, id, iterations: 0 });
    const { prompt, seed } = context;
    const args = { rollout: id, row: rollout.row, prompt, seed, columns: rollout.stateColumns };
    const started = await python.call<{ prompt: unknown; columns: PythonColumns }>("reset", args, { rollout });
    rollout.setPrompt(toMessages(started.prompt, "user", "The prompt, with what reset returned,"));
    copyColumns(context, started.columns);
  }

  readonly step = async ({ reply, context, limits, say }: Turn): Promise<TurnResult> => {
    const toolCalls = reply.tool_calls ?? [];
    if (toolCalls.length === 0) return { stop: "no_tools_called" };
    const held = this.#held.get(context);
    if (!held) throw new RollpoolError("CANCELLED", "The rollout has ended.");
    if (held.iterations === this.#maxIterations) return { stop: "max_turns_reached" };
    held.iterations++;

    const rollout = accessOf(context);
    const calls = toolCalls.map(({ function: call }) => ({
      name: call.name,
      arguments: withoutExtraEncoding(call.arguments),
    }));
    const args = { rollout: held.id, calls, columns: rollout.stateColumns };
    const { answers, columns } = await held.python.call<Answered>("answer", args, { rollout });
    copyColumns(context, columns);
    for (const [index, { id, function: call }] of toolCalls.entries()) {
      const content = answers[index]?.content;
      const subject = `The output of the tool "${call.name}"`;
      checkSize(typeof content === "string" ? content : JSON.stringify(content), subject, limits, "maxToolOutputBytes");
      say(toMessages({ role: "tool", tool_call_id: id, content }, "tool", subject, limits.maxDepth));
    }
    const last = answers.at(-1);
    const observation = last?.refusal ? null : (last?.content as TurnResult["observation"]);
    return { stop: null, observation, refusal: last?.refusal };
  };

  async release(context: RunContext): Promise<void> {
    const held = this.#held.get(context);
    this.#held.delete(context);
    if (!held?.python.isAlive) return;
    await held.python.call("release", { rollout: held.id }, { rollout: accessOf(context), outlastsAbort: true });
  }

  /** Null for a rollout that has no episode in Python. */
  idOf(context: RunContext): number | null {
    return this.#held.get(context)?.id ?? null;
  }

  /** The process that can score these rollouts. If it was replaced in the middle of the group, the lost one gives the error. */
  async processFor(contexts: readonly RunContext[]): Promise<PythonProcess> {
    const processes = contexts.flatMap((context) => this.#held.get(context)?.python ?? []);
    return processes.find((python) => !python.isAlive) ?? processes[0] ?? this.#module.process();
  }
}
