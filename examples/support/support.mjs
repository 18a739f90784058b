// A support agent talks to a simulated customer, and is scored on what it leaves in the shop's database.
//
//   npm install @modelcontextprotocol/client @modelcontextprotocol/server zod
//   npx rollpool eval ./support.mjs -b URL -m MODEL -r 4 \
//     --models '{"customer": {"model": "MODEL", "client": {"baseUrl": "URL"}}}'
import { fileURLToPath } from "node:url";
import { callMcpTool, ToolEnv } from "rollpool";

const SERVER = fileURLToPath(new URL("shop-server.mjs", import.meta.url));
const GOODBYE = "[GOODBYE]";

/** The customer sees what was said with the roles swapped, and none of the tool calls. */
async function customerSays({ info, prompt, completion, models: { customer }, stop }) {
  const spoken = [...prompt, ...completion].filter(
    ({ role, tool_calls }) => role === "user" || (role === "assistant" && !tool_calls?.length),
  );
  const messages = [
    { role: "system", content: `You are a shop's customer. ${info.wish} Write ${GOODBYE} when you are done.` },
    { role: "user", content: "How can I help you?" },
    ...spoken.map(({ role, content }) => ({ role: role === "user" ? "assistant" : "user", content: content ?? "" })),
  ];
  const reply = await customer.client.chat.completions.create({ messages });
  const said = reply.choices[0].message.content ?? "";
  return said.includes(GOODBYE) ? stop(said) : said;
}

export default () =>
  new ToolEnv({
    systemPrompt: "You help a shop's customers. Cancel an order only if it has not been shipped.",
    dataset: [
      { question: "I want to cancel my lamp.", wish: "You want to cancel order 17.", answer: [17] },
      { question: "I want to cancel my kettle.", wish: "You want to cancel order 23. Insist once.", answer: [] },
    ],
    models: ["customer"],
    mcpServers: { shop: { command: process.execPath, args: [SERVER], tools: ["get_order", "cancel_order"] } },
    respond: customerSays,
    maxTurns: 20,
    rubric: {
      async database(context) {
        const cancelled = await callMcpTool(context, "shop", "cancelled_orders");
        const expected = JSON.stringify(context.answer);
        return { score: cancelled === expected, reason: `Cancelled ${cancelled}, and expected ${expected}.` };
      },
    },
  });
