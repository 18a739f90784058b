import { isJSONRPCRequest, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

/** The code of the error that stands for a reply which can no longer come. It is outside JSON-RPC's reserved range. */
export const REPLY_LOST = -1_000_001;

/** The SDK's HTTP transport, made to fail a request whose stream ends unanswered. The SDK would go on waiting. */
export class HttpTransport extends StreamableHTTPClientTransport {
  override send(...[message, options]: Parameters<StreamableHTTPClientTransport["send"]>): Promise<void> {
    if (!isJSONRPCRequest(message)) return super.send(message, options);
    const onRequestStreamEnd = (): void => {
      options?.onRequestStreamEnd?.();
      // The client ignores this if the request has been answered.
      const error = { code: REPLY_LOST, message: "the connection was lost" };
      this.onmessage?.({ jsonrpc: "2.0", id: message.id, error });
    };
    return super.send(message, { ...options, onRequestStreamEnd });
  }
}
