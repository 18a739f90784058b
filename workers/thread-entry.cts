// The file that piscina loads in a worker thread. It must be CommonJS: piscina loads it with `require`, and Node 20
// aborts the whole process if a thread is ended while it is requiring an ES module.
async function serve(task: Parameters<typeof import("./thread.js").serveOnPort>[0]): Promise<void> {
  const { serveOnPort } = await import("./thread.js");
  serveOnPort(task);
}

export = serve;
