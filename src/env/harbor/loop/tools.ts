import { z } from "zod";
import type { Message } from "../../../records/messages.js";
import type { BaselineReply } from "../../definition.js";
import type { Edit } from "../../shell/edit.js";
import { Toolbox } from "../../tools.js";

export const SYSTEM_PROMPT =
  "You work in a Linux container, with the tools bash and edit. Do the task there. When it is done, reply without calling a tool, and your work will be checked.";

/** Only the baseline may call this, and no model is shown it. */
export const SOLUTION_TOOL = "run_task_solution";

interface ToolRunner {
  bash(command: string): Promise<string>;
  edit(change: Edit): Promise<string>;
}

export function toolsOf(loopOf: (context: object) => ToolRunner, timeoutMs: number): Toolbox {
  return new Toolbox({
    bash: {
      description: `Runs a command in bash, for up to ${timeoutMs / 1000} s, and returns its output. The current folder, variables, files and background processes stay between calls. There is no terminal, so start a server with &.`,
      inputSchema: z.object({ command: z.string() }),
      execute: ({ command }: { command: string }, context: object) => loopOf(context).bash(command),
    },
    edit: {
      description:
        "Changes a file: replaces old_text, which must be in it exactly once, with new_text. Without old_text, writes new_text as the whole file, creating it and its folders if needed. A relative path starts at bash's current folder.",
      // Strict, since a misspelt old_text would otherwise overwrite the file.
      inputSchema: z.strictObject({ path: z.string(), old_text: z.string().nullish(), new_text: z.string() }),
      execute: (change: Edit, context: object) => loopOf(context).edit(change),
    },
  });
}

/** The scripted policy asks for each step's solution to be run, so that its output is in the transcript. */
export function baseline({ messages, tools }: { messages: Message[]; tools: readonly unknown[] }): BaselineReply {
  if (tools.length === 0) return "The task's own solution plays this step.";
  return messages.at(-1)?.role === "tool" ? "Done." : { tool_calls: [{ function: { name: SOLUTION_TOOL } }] };
}
