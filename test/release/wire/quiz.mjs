// The environment that the recordings were made with. A change to its rows or rewards needs new recordings.
import { MultiTurnEnv } from "rollpool";

function correct({ text, answer }) {
  if (text === "13") throw new Error("The rubric cannot score 13.");
  return text === answer;
}

async function liked({ text, models }) {
  const { client, model } = models.judge;
  const reply = await client.chat.completions.create({ model, messages: [{ role: "user", content: `Rate ${text}` }] });
  return Number(reply.choices[0].message.content);
}

export default ({ judged = false }) =>
  new MultiTurnEnv({
    dataset: [1, 2, 3].map((number) => ({ question: `Double ${number}`, answer: String(2 * number), mark: "é✓" })),
    models: judged ? ["judge"] : [],
    respond: ({ text, stop }) => (/^\d+$/.test(text) ? stop() : "Digits only."),
    maxTurns: 3,
    rubric: judged ? { correct, liked } : { correct },
    baseline: () => "4",
  });
