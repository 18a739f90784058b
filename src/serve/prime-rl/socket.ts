// The ZeroMQ socket. This is the only file that loads the optional package.
import type { Router } from "zeromq";
import { messageOf, RollpoolError, textProperty } from "../../core/errors.js";
import type { ServerSettings } from "../core/options.js";
import { endpointOf } from "./address.js";

/** How long a closing socket goes on sending the answers that it holds. */
const LINGER_MS = 5000;
/** ZeroMQ hangs up on a larger frame without a word, so it takes frames well past our limit, which are then refused. */
const SPARE_FRAME_BYTES = 2 ** 26;
/** How many frames of one peer may wait to be read here, before ZeroMQ stops taking more from it. */
const MAX_UNREAD_REQUESTS = 64;
/** Room for a burst of refusals, beside the answers to the runs that a peer may have open. */
const SPARE_ANSWERS = 2 ** 16;

async function loadZeromq(): Promise<typeof import("zeromq")> {
  try {
    return await import("zeromq");
  } catch (thrown) {
    if (textProperty(thrown, "code") !== "ERR_MODULE_NOT_FOUND") throw thrown;
    const message = "Serving prime-rl needs one more package. Install it beside rollpool: npm install zeromq@6";
    throw new RollpoolError("MISSING_PACKAGE", message, { cause: thrown });
  }
}

/** A bound ROUTER. Each message's first frame names the peer that it is from, or for. */
export class RouterSocket {
  /** It has the port that the socket really got, even if port 0 was asked for. */
  readonly address: string;
  readonly #router: Router;
  /** ZeroMQ takes one message at a time. */
  #lastSend: Promise<unknown> = Promise.resolve();

  private constructor(router: Router, address: string) {
    this.#router = router;
    this.address = address;
  }

  static async bind(address: string, settings: ServerSettings): Promise<RouterSocket> {
    const endpoint = endpointOf(address, settings.openToAll);
    const { Router } = await loadZeromq();
    const router = new Router({
      ipv6: endpoint.includes("["),
      linger: LINGER_MS,
      // With these two, a message for a peer that has left or does not read fails at once, and holds up no other.
      mandatory: true,
      sendTimeout: 0,
      sendHighWaterMark: Math.min(2 * (settings.maxQueued + settings.maxConcurrent) + SPARE_ANSWERS, 2 ** 30),
      receiveHighWaterMark: MAX_UNREAD_REQUESTS,
      maxMessageSize: settings.maxMessageBytes + SPARE_FRAME_BYTES,
      // A connection is silent for as long as its rollouts take, and a firewall may forget a silent one.
      tcpKeepalive: 1,
      tcpKeepaliveIdle: 60,
    });
    try {
      await router.bind(endpoint);
    } catch (thrown) {
      router.close();
      const message = `Cannot listen for prime-rl on ${endpoint}: ${messageOf(thrown)}. Choose another address, or port 0 for any that is free.`;
      throw new RollpoolError("INVALID_OPTIONS", message, { cause: thrown });
    }
    return new RouterSocket(router, router.lastEndpoint ?? endpoint);
  }

  /** Yields each message's frames, until the socket is closed. */
  messages(): AsyncIterable<Buffer[]> {
    return this.#router;
  }

  /** Resolves to false if the peer has left, or has stopped reading. */
  send(frames: (Buffer | string)[]): Promise<boolean> {
    const isSent = this.#lastSend
      .then(() => this.#router.send(frames))
      .then(
        () => true,
        () => false,
      );
    this.#lastSend = isSent;
    return isSent;
  }

  /** Resolves once what was sent has left this process, which may then exit. */
  async close(): Promise<void> {
    await this.#lastSend;
    await new Promise((resolve) => {
      this.#router.events.on("end", resolve);
      this.#router.close();
    });
  }
}
