import { posix } from "node:path";
import { RollpoolError } from "../../../core/errors.js";
import type { Message, ToolCall } from "../../../records/messages.js";
import { Shell } from "../../../sandbox/shell.js";
import type { Turn, TurnResult } from "../../definition.js";
import type { RolloutAccess } from "../../rollout-access.js";
import { describeEnd } from "../../shell/bash.js";
import type { Edit } from "../../shell/edit.js";
import { type ToolAnswer, type Toolbox, ToolError } from "../../tools.js";
import type { HarborSettings } from "../options.js";
import { AGENT_TIMEOUT, SANDBOX_DESTROYED } from "../stop-conditions.js";
import type { OpenStep, Trial } from "../trial/trial.js";
import { withoutHostValues } from "../trial/variables.js";
import { editFile } from "./edit.js";
import { SOLUTION_TOOL } from "./tools.js";

const DESTROYED = "[the container no longer works]";

interface LoopParts {
  trial: Trial;
  options: HarborSettings;
  rollout: RolloutAccess;
  signal: AbortSignal;
}

/** The step that is being played. */
interface Play {
  step: OpenStep;
  shell: Shell;
  /** By the clock of `#now`. */
  endsAt: number;
}

/** The default agent's side of one rollout: it answers the policy's tool calls, and moves from step to step. */
export class Loop {
  readonly #parts: LoopParts;
  #play: Play;
  /** Where the open step's instruction is in the completion. It is undefined for the first step. */
  #stepStart: number | undefined;
  #hasTimedOut = false;

  constructor(parts: LoopParts, first: OpenStep) {
    this.#parts = parts;
    this.#play = this.#begin(first);
  }

  /** As in Harbor, each step starts a new conversation. */
  view(history: Message[], promptLength: number): Message[] {
    if (this.#stepStart === undefined || this.#parts.options.keepConversation) return history;
    const system = history.slice(0, promptLength).filter(({ role }) => role === "system" || role === "developer");
    return [...system, ...history.slice(promptLength + this.#stepStart)];
  }

  async answer(turn: Turn, toolbox: Toolbox): Promise<TurnResult> {
    const { trial } = this.#parts;
    const calls = turn.reply.tool_calls ?? [];
    let last: ToolAnswer | undefined;
    for (const call of calls) {
      // Servers refuse a transcript with an unanswered tool call, so even one that is not run gets an answer.
      last = this.#leftMs() > 0 && !trial.isDestroyed ? await this.#run(call, turn, toolbox) : undefined;
      turn.say([{ role: "tool", tool_call_id: call.id, content: last?.content ?? "Not run: the step has ended." }]);
    }
    const shown = { observation: last?.value, refusal: last?.refusal };
    if (trial.isDestroyed) return { ...shown, stop: SANDBOX_DESTROYED };
    if (calls.length > 0 && this.#leftMs() > 0) return { ...shown, stop: null };
    this.#hasTimedOut ||= calls.length > 0;
    // The rubric grades the last step.
    const hasNext = !trial.isLastStep;
    if (hasNext) await trial.endStep();
    const next = hasNext ? trial.step : undefined;
    if (!next) return { ...shown, stop: this.#stopCondition() };
    this.#play = this.#begin(next);
    this.#stepStart = turn.context.completion.length;
    turn.say([{ role: "user", content: next.instruction }]);
    return { stop: null, observation: next.instruction };
  }

  async bash(command: string): Promise<string> {
    if (command.includes("\0")) throw new ToolError("a command cannot hold a NUL character.");
    const { trial, options, signal } = this.#parts;
    const timeoutMs = Math.max(1, Math.ceil(Math.min(options.commandTimeoutMs, this.#leftMs())));
    const limits = { timeoutMs, maxOutputBytes: options.maxOutputBytes };
    const result = await trial.act(() => this.#play.shell.run(command, { ...limits, signal }));
    if (!result) return DESTROYED;
    const text = withoutHostValues(result.output, options.hostEnv);
    if (result.end === 0) return text || "[no output]";
    return `${text}${text === "" || text.endsWith("\n") ? "" : "\n"}[${describeEnd(result.end, limits)}]`;
  }

  async edit(change: Edit): Promise<string> {
    const { trial, signal } = this.#parts;
    const { shell, step } = this.#play;
    const done = await trial.act(async () => {
      const { output } = posix.isAbsolute(change.path) ? { output: "/" } : await shell.run("builtin pwd", { signal });
      const folder = output.startsWith("/") ? output.replace(/\n$/, "") : step.cwd;
      return editFile(step.sandbox, folder, change, { user: step.user, signal });
    });
    return done ?? DESTROYED;
  }

  async #run(call: ToolCall, turn: Turn, toolbox: Toolbox): Promise<ToolAnswer> {
    const { trial, rollout } = this.#parts;
    if (call.function.name === SOLUTION_TOOL && rollout.model === "") {
      throw new RollpoolError("INVALID_INPUT", "A rollout of the baseline cannot be scored again. Run it again.");
    }
    if (call.function.name !== SOLUTION_TOOL || !rollout.isScripted) return toolbox.answer(call, turn);
    const { output } = await trial.runSolution(this.#play.step);
    return { content: output, value: output, refusal: null };
  }

  #stopCondition(): string {
    if (this.#parts.trial.isDestroyed) return SANDBOX_DESTROYED;
    return this.#hasTimedOut ? AGENT_TIMEOUT : "no_tools_called";
  }

  #begin(step: OpenStep): Play {
    return { step, shell: new Shell(step.sandbox, { user: step.user }), endsAt: this.#now() + step.timeoutMs };
  }

  /** Waiting for a model server that is down, or that limits calls, uses none of the agent's time. */
  #now(): number {
    return performance.now() - this.#parts.rollout.excusedMs;
  }

  #leftMs(): number {
    return this.#play.endsAt - this.#now();
  }
}
