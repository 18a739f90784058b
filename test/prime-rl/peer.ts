import { randomUUID } from "node:crypto";
import { Packr } from "msgpackr";
import type { EnvServer } from "rollpool";
import { onTestFinished } from "vitest";
import { Dealer } from "zeromq";
import { startHost } from "../support/backends.js";
import { fixture } from "../support/scratch.js";

export const SUMS = fixture("prime-rl/sums.mjs");

const packr = new Packr({ useRecords: false });

export interface Answer {
  success: boolean;
  error?: string;
  cancelled?: boolean;
  count?: number;
  tasks: { id: string; key: string; input_hash: string }[];
  head: { ok: boolean; errors?: { type: string; message: string }[] };
  deltas: { nodes: { message: object }[]; set: { rewards: object; metrics: Record<string, number> } }[];
}

/** A host that may call the model at `baseUrl`, and its address for prime-rl. */
export async function startPrimeHost(
  baseUrl: string,
  args: object = {},
  options: Parameters<typeof EnvServer.start>[2] = {},
  env = SUMS,
) {
  const host = await startHost(env, args, { numWorkers: 1, primeRl: "0", allowModels: [{ baseUrl }], ...options });
  return { host, address: host.primeRlAddress ?? "" };
}

/** Speaks the wire as verifiers' client does, and can also send what that client never would. */
export function openPeer(address: string, baseUrl: string) {
  const socket = new Dealer({ linger: 0, sendTimeout: 0, sendHighWaterMark: 0, receiveHighWaterMark: 0 });
  socket.connect(address);
  onTestFinished(() => socket.close());
  const open = new Map<string, { deltas: unknown[]; resolve(answer: Answer): void }>();
  void (async () => {
    for await (const [id, kind, body = Buffer.alloc(0)] of socket) {
      const request = open.get(String(id));
      if (String(kind) === "delta") request?.deltas.push(packr.unpack(body));
      else request?.resolve({ ...packr.unpack(body), deltas: request.deltas });
    }
  })();
  const send = (frames: (string | Buffer)[], id: string = randomUUID()) =>
    new Promise<Answer>((resolve, reject) => {
      open.set(id, { deltas: [], resolve });
      socket.send([id, ...frames]).catch(reject);
    });
  const ask = (method: string, body: unknown, id?: string) => send([method, packr.pack(body)], id);
  return {
    send,
    ask,
    close: () => socket.close(),
    tasks: async (split = "train") => (await ask("tasks", { split, offset: 0 })).tasks,
    run: (task_data: unknown, { client = {}, sampling = {}, id = randomUUID() as string } = {}) =>
      ask("run", { task_data, client: { type: "train", base_url: baseUrl, ...client }, model: "m", sampling }, id),
  };
}
