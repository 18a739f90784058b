import { type IncomingMessage, type ServerResponse, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import { RollpoolError } from "../../core/errors.js";
import type { HttpRefusal } from "./guard.js";

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  const text = JSON.stringify(body);
  const headers = { "content-type": "application/json", "x-content-type-options": "nosniff" };
  response.writeHead(status, { ...headers, "content-length": Buffer.byteLength(text) }).end(text);
}

export function refuseRequest(response: ServerResponse, { status, code, message }: HttpRefusal): void {
  if (response.headersSent) {
    response.destroy();
    return;
  }
  response.setHeader("connection", "close");
  sendJson(response, status, { error: { code, message } });
}

export function refuseUpgrade(socket: Duplex, { status, code, message }: HttpRefusal): void {
  const body = JSON.stringify({ error: { code, message } });
  const head = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nconnection: close\r\ncontent-type: application/json`;
  socket.end(`${head}\r\ncontent-length: ${Buffer.byteLength(body)}\r\n\r\n${body}`, () => socket.destroy());
}

export async function readBody(request: IncomingMessage, maxBytes: number): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    size += chunk.length;
    if (size > maxBytes) {
      throw new RollpoolError(
        "LIMIT_EXCEEDED",
        `The body is larger than ${maxBytes} bytes (the host's maxMessageBytes).`,
      );
    }
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}
