import { RollpoolError } from "../../core/errors.js";
import { preview } from "../../core/validation.js";
import { hint, option, words } from "../../core/wording.js";
import { isLoopback } from "../http/guard.js";

const TCP_ADDRESS = /^(?:tcp:\/\/)?(?:(?<host>\[[\da-f:.]+\]|[\w.-]+|\*)?:)?(?<port>\d{1,5})$/i;

/** Turns `PORT`, `HOST:PORT` or a ZeroMQ address into the endpoint to bind. Only `openToAll` allows a public one. */
export function endpointOf(address: string, openToAll: boolean): string {
  if (/^ipc:\/\/./.test(address)) return address;
  const { host = "localhost", port } = TCP_ADDRESS.exec(address)?.groups ?? {};
  if (port === undefined || Number(port) > 65_535) {
    const message = words`${option("primeRl")} must be a port, or an address such as tcp://127.0.0.1:5000 (got ${preview(address)}).`;
    throw new RollpoolError("INVALID_OPTIONS", message);
  }
  if (!openToAll && !isLoopback(host.replace(/^\[|\]$/g, ""))) {
    throw new RollpoolError(
      "INVALID_OPTIONS",
      words`${host} can be reached from other machines, and prime-rl's protocol has no authentication. Use 127.0.0.1, or ${hint("open-to-all", "set openToAll")} to let anyone in.`,
    );
  }
  // ZeroMQ takes a name for that of a network interface, and "*" for any free port.
  return `tcp://${host.toLowerCase() === "localhost" ? "127.0.0.1" : host}:${Number(port) || "*"}`;
}
