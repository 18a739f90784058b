// Batches of 64 from the frozen plan, at most one step off policy. Give a base URL and a model to use a server.
// The variables BATCHES and MAX_CONCURRENT say how many batches to take, and how many rollouts run at once.
import { EnvClient } from "rollpool";

const [manifest = "plan.frozen.json", baseUrl, model = "baseline"] = process.argv.slice(2);
const batches = Number(process.env.BATCHES ?? 10);
const maxConcurrent = Number(process.env.MAX_CONCURRENT ?? 128);
if (!Number.isInteger(batches) || batches < 1) throw new Error("BATCHES must be a whole number of 1 or more.");

const env = await EnvClient.load(manifest);
const client = baseUrl === undefined ? undefined : { baseUrl };
const feed = env.batches({ client, model, batchSize: 64, maxConcurrent, maxOffPolicySteps: 1 });

let version = 0;
for await (const { index, rollouts } of feed) {
  const reward = rollouts.reduce((sum, rollout) => sum + (rollout.reward ?? 0), 0) / rollouts.length;
  const lag = Math.max(...rollouts.map(({ policy_version }) => version - (policy_version ?? 0)));
  const groups = new Set(rollouts.map(({ group_id }) => group_id)).size;
  console.log(
    `batch ${index}: ${rollouts.length} rollouts, ${groups} groups, reward ${reward.toFixed(2)}, ${lag} behind`,
  );
  // A trainer takes its step here, gives the server its new weights, and saves feed.position with its checkpoint.
  feed.setPolicyVersion(++version);
  if (index + 1 === batches) break;
}
await env.close();
