import { buildRelease, hosted, ROLLPOOL, rollpool } from "../contestants/node.js";
import { openEnv } from "../contestants/python.js";
import { envFile } from "../envs/choose.js";
import { type Bench, spreadOf } from "../harness/bench.js";
import { ProcessTree } from "../harness/process-tree.js";
import { type Service, startService } from "../harness/service.js";
import { openSessions, stepsPerSecond } from "../harness/sessions.js";

const OURS = "rollpool serve";
const serveCounter = (command: string): Promise<Service> =>
  startService(process.execPath, [command, "serve", envFile("counter"), "--port", "0"]);
const startOurs = (): Promise<Service> => serveCounter(ROLLPOOL);

async function withSessions<T>(
  start: () => Promise<Service>,
  count: number,
  use: (sockets: Awaited<ReturnType<typeof openSessions>>, pid: number) => Promise<T>,
): Promise<T> {
  const service = await start();
  try {
    const sockets = await openSessions(service.ready, count);
    return await use(sockets, service.pid).finally(() => sockets.map((socket) => socket.terminate()));
  } finally {
    await service.stop();
  }
}

export async function sessions(bench: Bench): Promise<void> {
  const release = buildRelease();
  const servers = new Map([
    [OURS, startOurs],
    ["release 0.1.0", () => serveCounter(release)],
  ]);
  if (bench.settings.python) {
    bench.contestants.set(openEnv.name, { version: await openEnv.prepare(), settings: openEnv.settings });
    servers.set(openEnv.name, openEnv.start);
  }
  for (const [count, atLeast] of [
    [64, 1],
    [512, 1.5],
  ] as const) {
    const rates = new Map(Array.from(servers.keys(), (name) => [name, [] as number[]]));
    for (let round = 0; round < bench.settings.repeats; round++) {
      for (const [name, start] of servers) {
        const step = (sockets: Parameters<typeof stepsPerSecond>[0]): Promise<number> =>
          stepsPerSecond(sockets, bench.size(4000, 50), bench.size(3000, 200));
        rates.get(name)?.push(await withSessions(start, bench.size(count, 4), step));
      }
    }
    const rows = Array.from(rates, ([name, all]) => ({ name, runs: all.length, values: { stepsPerS: spreadOf(all) } }));
    bench.tables.push({ title: `A counter, ${count} sessions`, columns: ["stepsPerS"], rows });
    const medianOf = (server: string): number =>
      Number(rows.find(({ name }) => name === server)?.values.stepsPerS.median);
    const overOpenEnv = medianOf(OURS) / medianOf(openEnv.name);
    bench.target(`Steps a second at ${count} sessions, over OpenEnv's`, overOpenEnv, "×", { atLeast });
  }
  const memory = await withSessions(startOurs, bench.size(10_000, 20), async (_, pid) => {
    const tree = new ProcessTree(pid);
    tree.sample();
    return tree.peakRssBytes / 2 ** 20;
  });
  bench.target("Memory with 10,000 sessions open and reset", memory, " MiB", { atMost: 500 });
}

export async function throughHost(bench: Bench): Promise<void> {
  const workload = { rows: bench.size(bench.data.size * 8, 16), rolloutsPerExample: 4, warmUp: 0.4 };
  const owned = rollpool();
  const median = await bench.compare(
    "GSM8K eight times over × 4, start-up excluded",
    ["rolloutsPerS", "cpuUsPerRollout"],
    [owned, hosted].map((contestant) => ({ contestant, workload })),
  );
  const share = median(hosted.name, "rolloutsPerS") / median(owned.name, "rolloutsPerS");
  bench.target("Rate through a host, of an owned pool's", share * 100, "%", { atLeast: 70 });
}
