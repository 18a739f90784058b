import { join } from "node:path";
import { expect, test } from "vitest";
import { isolations, loadPool } from "../support/backends.js";
import { startModel, toolCall } from "../support/model-server.js";
import { checkout, succeed } from "../support/program.js";
import { fixture, scratchDir } from "../support/scratch.js";

test.each(isolations)("an agent whose %s worker dies goes on from its saved reply", async (isolation) => {
  const model = await startModel(({ last }) => (last === "q" ? toolCall("double", { n: 21 }) : last));
  const env = await loadPool(fixture("conformance/sdk-agents.mjs"), {}, { numWorkers: 1, isolation });
  const row = { question: "q", answer: "42", sdk: "openai chained responses", diesOnce: join(scratchDir(), "died") };
  expect(await env.runRollout(row, model.options)).toMatchObject({ reward: 1, attempts: 2 });
  expect(model.requests).toHaveLength(2);
});

test("nothing listens until endpoint() is called, and an open connection does not keep the process alive", async () => {
  const program = `
    import { once } from "node:events";
    import { connect, Server } from "node:net";
    import { AgentEnv, loadEnvironment } from "rollpool";
    const { listen } = Server.prototype;
    const servers = [];
    Server.prototype.listen = function (...given) {
      servers.push(this);
      return listen.apply(this, given);
    };
    async function run({ clientOptions: { fetch, baseURL }, endpoint }) {
      await fetch(baseURL + "/responses", { method: "POST", body: '{"input": "q"}' });
      console.log(servers.length);
      const { hostname, port } = new URL((await endpoint()).baseUrl);
      const socket = connect(port, hostname);
      socket.write("HEAD / HTTP/1.1\\r\\nHost: here\\r\\n\\r\\n");
      await once(socket, "data");
      socket.unref();
    }
    const env = await loadEnvironment(new AgentEnv({ run, baseline: () => "a" }));
    await env.runRollout({ question: "q" }, { model: "baseline" });
    process.on("exit", () => console.log(servers.map(({ listening }) => listening).join()));`;
  const { stdout } = await succeed(checkout, [process.execPath, "--input-type=module", "--eval", program]);
  expect(stdout).toBe("0\ntrue\n");
});
