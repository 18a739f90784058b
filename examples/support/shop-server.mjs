// A shop's orders, as an MCP server. Each rollout gets a process of its own, and so a fresh database.
import { McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const orders = new Map([
  [17, { item: "lamp", status: "pending" }],
  [23, { item: "kettle", status: "shipped" }],
]);

const server = new McpServer({ name: "shop", version: "1.0.0" });
const inputSchema = z.object({ id: z.int().describe("The order's number") });
const answer = (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }] });

function find(id) {
  if (!orders.has(id)) throw new Error(`There is no order ${id}.`);
  return orders.get(id);
}

server.registerTool("get_order", { description: "Looks an order up.", inputSchema }, ({ id }) => answer(find(id)));

// This tool does not enforce the shop's rule. Keeping to the rule is the agent's task.
server.registerTool("cancel_order", { description: "Cancels an order.", inputSchema }, ({ id }) => {
  find(id).status = "cancelled";
  return answer(find(id));
});

server.registerTool("cancelled_orders", { description: "Lists the cancelled orders, for the rubric." }, () =>
  answer([...orders.keys()].filter((id) => find(id).status === "cancelled")),
);

await server.connect(new StdioServerTransport());
