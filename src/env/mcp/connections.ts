import type { McpConnection } from "./connection.js";
import type { ServerSettings } from "./options.js";

/** One rollout's use of a server. */
export interface Lease {
  connection: McpConnection;
  release(): Promise<void>;
}

/** An environment's open connections on one worker. */
export class McpConnections {
  /** How many rollouts use each. */
  readonly #users = new Map<McpConnection, number>();
  /** The connection that the next rollout gets for a shared server, by the server's name and settings. */
  readonly #shared = new Map<string, McpConnection>();

  async lease(name: string, settings: ServerSettings): Promise<Lease> {
    const { McpConnection } = await import("./connection.js");
    const key = JSON.stringify([name, { ...settings, tools: undefined, prefix: undefined }]);
    const earlier = this.#shared.get(key);
    const connection = earlier && !earlier.isBroken ? earlier : new McpConnection(name, settings);
    if (settings.shared) this.#shared.set(key, connection);
    this.#count(connection, 1);
    if (earlier && earlier !== connection && this.#users.get(earlier) === 0) await this.#close(earlier);
    const release = async (): Promise<void> => {
      if (this.#count(connection, -1) === 0 && this.#shared.get(key) !== connection) await this.#close(connection);
    };
    return { connection, release };
  }

  #count(connection: McpConnection, change: number): number {
    const users = Math.max(0, (this.#users.get(connection) ?? 0) + change);
    this.#users.set(connection, users);
    return users;
  }

  async #close(connection: McpConnection): Promise<void> {
    await connection.close();
    this.#users.delete(connection);
  }

  async closeAll(): Promise<void> {
    this.#shared.clear();
    await Promise.all(Array.from(this.#users.keys(), (connection) => this.#close(connection)));
  }
}
