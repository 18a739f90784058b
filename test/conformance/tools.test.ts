import { expect, test } from "vitest";
import { startModel } from "../support/model-server.js";
import { answersOf, COUNTER, ROW_TOOLS, scripted, startScriptedPolicy } from "../support/tools.js";
import { column, conformance } from "./suite.js";

conformance("tools", ({ shared }) => {
  test("a row's own tools, an MCP server's and a simulated user work together, and rollouts share no state", async () => {
    const [env, policy] = [await shared({ talks: true }, ROW_TOOLS), await startScriptedPolicy()];
    const user = await startModel(({ last }) => (last === "How many?" ? "Two." : "bye"));
    const own = (name: string) => scripted(["How many?", [[name, { n: "2" }]], [[name, { n: 2 }]]], { own: name });
    const servers = { counter: { ...COUNTER, tools: ["add"] } };
    const served = scripted(["How many?", [["add", { n: 3 }]]], { servers });
    const options = { ...policy.options, models: { user: user.options } };
    const { rollouts } = await env.generate([own("plus"), own("more"), served, served], options);

    expect(column(rollouts, "error")).toEqual([null, null, null, null]);
    expect(column(rollouts, "reward")).toEqual([2, 2, 3, 3]);
    expect(column(rollouts, "stop_condition")).toEqual(Array(4).fill("env_stopped"));
    const offered = rollouts.map(({ tools }) => tools?.map((tool) => tool.function.name));
    expect(offered).toEqual([["plus"], ["more"], ["own", "add"], ["own", "add"]]);
    const lastRequest = policy.requests.findLast(({ body }) => body.messages[0].content === served.question);
    expect(lastRequest?.body.tools).toEqual(rollouts[2].tools);
    expect(answersOf(rollouts[0])).toEqual(["Two.", expect.stringMatching(/^Error: invalid arguments/), "2", "bye"]);
    expect(answersOf(rollouts[2])).toEqual(["Two.", "3", "bye"]);
  });
});
