import { writeFileSync } from "node:fs";
import { grade } from "../envs/grade.js";
import { toolOutput } from "../envs/tool-output.js";
import type { Job } from "../harness/job.js";
import { readJsonl } from "../harness/jsonl.js";

export interface Row {
  question: string;
  answer: string;
}
export interface Reply {
  content: string | null;
  tool_calls?: { id: string; function?: { arguments: string } }[];
}

const SYSTEM_PROMPT = "Solve the problem step by step. End your reply with the answer, as a number.";
const TOOLS = [
  {
    type: "function",
    function: {
      name: "add",
      description: "Adds to the running total, and returns it.",
      parameters: { type: "object", properties: { amount: { type: "number" } }, required: ["amount"] },
    },
  },
];

export async function readRows({ dataset, rows: count }: Job): Promise<Row[]> {
  const rows: Row[] = [];
  for await (const row of readJsonl<Row>(dataset)) if (rows.push(row) === count) break;
  return rows;
}

/** The loop that both plain contestants share. It sends what rollpool sends. */
export async function rollOut(
  job: Job,
  row: Row,
  ask: (body: object) => Promise<Reply>,
): Promise<{ reward: number; messages: object[] }> {
  const messages: object[] = [{ role: "user", content: row.question }];
  if (job.task === "gsm8k") messages.unshift({ role: "system", content: SYSTEM_PROMPT });
  const tools = job.task === "tools" ? TOOLS : undefined;
  const extra = job.returnTokens ? { logprobs: true, return_token_ids: true } : undefined;
  for (let total = 0; ; ) {
    const reply = await ask({ model: "stand-in", messages, tools, ...extra });
    messages.push(reply);
    if (!reply.tool_calls)
      return { reward: tools ? Number(total === job.turns - 1) : grade(reply.content ?? "", row.answer), messages };
    for (const call of reply.tool_calls) {
      total += JSON.parse(call.function?.arguments ?? "").amount;
      messages.push({ role: "tool", tool_call_id: call.id, content: toolOutput(total, job.toolBytes ?? 0) });
    }
  }
}

export function saveRewards(rewards: Uint8Array): void {
  writeFileSync("rewards.bin", rewards);
}
