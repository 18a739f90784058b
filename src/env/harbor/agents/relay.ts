// Agents take a URL and not a socket, so a relay in the sandbox leads a loopback port to the mounted socket.
import type { CommandOptions, Sandbox } from "../../../sandbox/contract.js";
import { INSIDE } from "./agent.js";

/** It prints its port once it has reached the socket, and exits when the other side closes that first connection. */
const RELAY = `
const net = require("node:net");
const path = "${INSIDE.socket}";
const server = net.createServer({ noDelay: true }, (agent) => {
  const policy = net.connect(path);
  policy.on("error", () => agent.destroy());
  agent.on("error", () => {}).on("close", () => policy.destroy());
  agent.pipe(policy).pipe(agent);
});
const ready = () => console.log("port " + server.address().port);
net.connect(path, () => server.listen(0, "127.0.0.1", ready))
  .on("error", (error) => console.log(error.message))
  .on("close", () => process.exit())
  .resume();
`;

/** The name keeps an agent's `pkill node` from finding the relay. */
const START = `source=$(cat)
read -r line < <(exec env -i ${INSIDE.install}/bin/node --v8-pool-size=1 --title=rollpool-relay 2>&1 <<<"$source")
printf '%s' "$line"`;

/** Resolves to the origin at which commands reach the policy. */
export async function startRelay(sandbox: Sandbox, options: CommandOptions): Promise<string> {
  const { stdout, stderr, end } = await sandbox.run(START, { ...options, input: RELAY });
  const [, port] = /^port (\d+)$/.exec(stdout) ?? [];
  if (port) return `http://127.0.0.1:${port}`;
  throw new Error(`its relay to the policy did not start: ${stdout || stderr || `it ended with ${end}`}`);
}
