// The one way out of a sandbox that has no network: a unix socket that leads to its rollout's endpoint.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmodSync, mkdirSync } from "node:fs";
import { connect, createServer, type Server, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { failedBecause } from "../../../core/errors.js";
import { SYSTEM_PATH } from "../../../sandbox/programs.js";
import { type Remover, startRemover } from "../../../sandbox/remover.js";

const MAX_CONNECTIONS = 256;
/** The kernel cuts a longer path of a socket short. */
const MAX_PATH_BYTES = 107;

export class PolicySocket {
  readonly path: string;
  readonly #remover: Remover;
  readonly #server: Server = createServer((socket) => this.#accept(socket));
  readonly #connections = new Set<Socket>();
  /** Set only while an agent runs. */
  #endpoint: URL | undefined;

  private constructor(path: string, remover: Remover) {
    this.path = path;
    this.#remover = remover;
  }

  static async open(): Promise<PolicySocket> {
    const name = `rollpool-agent-${randomBytes(8).toString("hex")}/socket`;
    const fits = Buffer.byteLength(join(tmpdir(), name)) <= MAX_PATH_BYTES;
    const path = join(fits ? tmpdir() : "/tmp", name);
    const remover = await startRemover('rm -rf -- "$1"', [dirname(path)], { PATH: SYSTEM_PATH });
    const socket = new PolicySocket(path, remover);
    try {
      await socket.#listen();
      return socket;
    } catch (thrown) {
      await socket.close();
      throw failedBecause("AGENT_FAILED", `The agent's socket could not be made at ${path}`, thrown);
    }
  }

  /** Leads to `endpoint` while `work` runs. What the agent leaves running cannot reach the policy afterwards. */
  async leadTo<T>(endpoint: URL, work: () => Promise<T>): Promise<T> {
    this.#endpoint = endpoint;
    try {
      return await work();
    } finally {
      this.#disconnect();
    }
  }

  async close(): Promise<void> {
    this.#disconnect();
    this.#server.close();
    await this.#remover.remove();
  }

  async #listen(): Promise<void> {
    // The folder keeps this machine's other users out, and the socket's own mode lets any user of the sandbox in.
    mkdirSync(dirname(this.path), { mode: 0o700 });
    this.#server.maxConnections = MAX_CONNECTIONS;
    await once(this.#server.listen({ path: this.path, exclusive: true }).unref(), "listening");
    this.#server.on("error", () => {});
    chmodSync(this.path, 0o666);
  }

  #accept(inner: Socket): void {
    const endpoint = this.#endpoint;
    this.#connections.add(inner);
    inner.on("error", () => {}).on("close", () => this.#connections.delete(inner));
    if (!endpoint) inner.destroy();
    // The relay keeps one connection silent, to learn when to exit. The endpoint would time that one out.
    else inner.once("data", (first) => forward(inner, first, endpoint));
  }

  #disconnect(): void {
    this.#endpoint = undefined;
    for (const connection of this.#connections) connection.destroy();
  }
}

function forward(inner: Socket, first: Buffer, { hostname, port }: URL): void {
  const outer = connect({ host: hostname, port: Number(port), noDelay: true });
  outer.on("error", () => inner.destroy());
  inner.on("close", () => outer.destroy());
  outer.write(first);
  inner.pipe(outer).pipe(inner);
}
