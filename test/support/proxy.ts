import { once } from "node:events";
import { createServer, request as forward, type IncomingMessage } from "node:http";
import { type AddressInfo, connect, type Socket } from "node:net";
import { onTestFinished, vi } from "vitest";

/** Sets these proxy variables for this test and the processes that it starts, and clears the others. */
export function useProxyVariables(variables: Record<string, string>) {
  for (const name of ["http_proxy", "https_proxy", "no_proxy"]) {
    vi.stubEnv(name, undefined);
    vi.stubEnv(name.toUpperCase(), undefined);
  }
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/**
 * A forward proxy that looks nothing up: `ports` maps made-up host names to servers on loopback, and any other name is
 * refused with 403. With `credentials`, a request that lacks them is refused with 407.
 */
export async function startProxy(ports: Record<string, number | string>, credentials?: string) {
  const seen: string[] = [];
  const tunnels: Socket[] = [];

  function route({ method, url = "", headers }: IncomingMessage) {
    seen.push(`${method} ${url}`);
    const port = Number(ports[new URL(method === "CONNECT" ? `https://${url}` : url).hostname]);
    if (credentials && headers["proxy-authorization"] !== `Basic ${btoa(credentials)}`) return { port, refusal: 407 };
    return { port, refusal: port ? undefined : 403 };
  }

  const server = createServer((request, reply) => {
    const { port, refusal } = route(request);
    if (refusal) return void reply.writeHead(refusal).end("Refused.");
    const { pathname, search } = new URL(String(request.url));
    const { "proxy-authorization": _credentials, ...headers } = request.headers;
    const onward = forward({ host: "127.0.0.1", port, path: pathname + search, method: request.method, headers });
    onward.on("response", (answer) => answer.pipe(reply.writeHead(Number(answer.statusCode), answer.headers)));
    onward.on("error", () => reply.destroy());
    reply.on("close", () => onward.destroy());
    request.pipe(onward);
  });
  server.on("connect", (request, socket: Socket) => {
    tunnels.push(socket.on("error", () => {}));
    const { port, refusal } = route(request);
    if (refusal) return void socket.end(`HTTP/1.1 ${refusal} Refused\r\n\r\n`);
    const onward = connect(port, "127.0.0.1").on("error", () => socket.destroy());
    tunnels.push(onward);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    socket.pipe(onward).pipe(socket);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => {
    server.close().closeAllConnections();
    for (const socket of tunnels) socket.destroy();
  };
  onTestFinished(stop);
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { host, url: `http://${host}`, seen, stop };
}
