import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { Worker } from "node:worker_threads";
import { gzipSync } from "node:zlib";
import { readDataset } from "rollpool";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { checkout, succeed } from "../support/program.js";
import { startHub, startServer, useCache } from "./hub-server.js";
import { all, failure, jsonl } from "./support.js";

const rows = [{ question: "a" }, { question: "b" }];
const index = new URL("../../dist/src/index.js", import.meta.url).href;
const script = (source: string) =>
  `import(${JSON.stringify(index)}).then(async ({ readDataset }) => {
    let text = "";
    for await (const row of readDataset(${JSON.stringify(source)})) text += row.question;
    if (text !== "ab") throw new Error(text);
  })`;
const leftovers = (cache: string) =>
  readdirSync(cache, { recursive: true }).filter((name) => /lock|part/.test(`${name}`));

describe("a URL", () => {
  test("is downloaded once for many processes, threads and readers", async () => {
    const env = { ROLLPOOL_CACHE_DIR: useCache() };
    const server = await startServer(
      (_request, reply) => void setTimeout(() => reply.end(gzipSync(jsonl(rows))), 1000),
    );
    const url = `${server.url}/rows`;
    const [first, second] = await Promise.all([
      all(readDataset(url)),
      all(readDataset(new URL(url))),
      ...[1, 2].map(() => succeed(checkout, [process.execPath, "-e", script(url)], env)),
      ...[1, 2].map(() => once(new Worker(script(url), { eval: true }), "exit")),
    ]);
    expect([first, second, server.requests.length]).toEqual([rows, rows, 1]);
  });

  test("is taken over by one waiter when its downloader is killed", async () => {
    const cache = useCache();
    const server = await startServer((_request, reply) => {
      if (server.requests.length > 1) reply.end(jsonl(rows));
      else reply.write(jsonl(rows.slice(0, 1)));
    });
    const child = spawn(process.execPath, ["-e", script(server.url)]);
    onTestFinished(() => void child.kill("SIGKILL"));
    await expect.poll(() => leftovers(cache)).toHaveLength(2);
    const waiters = Promise.all([1, 2, 3, 4].map(() => all(readDataset(server.url))));
    child.kill("SIGKILL");
    expect(await waiters).toEqual([rows, rows, rows, rows]);
    expect([server.requests.length, leftovers(cache)]).toEqual([2, []]);
  });

  test("is taken over from a thread that was ended, once its heartbeat is old", async () => {
    const cache = useCache();
    const server = await startServer((_request, reply) => server.requests.length > 1 && reply.end(jsonl(rows)));
    const worker = new Worker(script(server.url), { eval: true });
    await expect.poll(() => server.requests).toHaveLength(1);
    await worker.terminate();
    vi.setSystemTime(Date.now() + 60_000);
    onTestFinished(() => void vi.useRealTimers());
    expect(await all(readDataset(server.url))).toEqual(rows);
    expect(leftovers(cache)).toEqual([]);
  });

  test("that breaks off is tried again, and is never cached in part", async () => {
    useCache();
    const server = await startServer((_request, reply) => {
      if (server.requests.length > 4) reply.end(jsonl(rows));
      else reply.write(jsonl(rows.slice(0, 1)), () => reply.destroy());
    });
    await expect(all(readDataset(server.url))).rejects.toMatchObject(failure("the download from 127.0.0.1"));
    expect(await all(readDataset(server.url))).toEqual(rows);
  });

  test("is checked by its ETag once old, and read from the cache when the server is away", async () => {
    useCache();
    let [version, sent] = ["1", 0];
    const server = await startServer(({ headers }, reply) => {
      if (headers["if-none-match"] === `"${version}"`) return void reply.writeHead(304).end();
      sent++;
      reply.writeHead(200, { etag: `"${version}"` }).end(`n\n${version}`);
    });
    const read = () => all(readDataset(server.url, { cacheMaxAgeMs: 0 }));
    expect([await read(), await read(), sent]).toEqual([[{ n: "1" }], [{ n: "1" }], 1]);
    version = "2";
    expect(await read()).toEqual([{ n: "2" }]);
    server.stop();
    expect(await read()).toEqual([{ n: "2" }]);
  });

  test("sends its user and password, and keeps them and its key out of errors", async () => {
    useCache();
    const server = await startServer((_request, reply) => reply.writeHead(404).end());
    const url = `${server.url.replace("//", "//me:hidden1@")}/a.csv?token=hidden2`;
    const error = await all(readDataset(url)).catch((thrown) => thrown);
    expect(error).toMatchObject(failure("status 404"));
    expect(error.message).not.toContain("hidden");
    expect(server.requests[0]?.headers.authorization).toBe(`Basic ${btoa("me:hidden1")}`);
  });
});

describe("a redirect", () => {
  test.each([301, 302, 303, 307, 308])(
    "with status %i takes a password along only within its origin",
    async (status) => {
      useCache();
      const other = await startServer((_request, reply) => reply.end(jsonl(rows)));
      const first = await startServer(({ url }, reply) => {
        reply.writeHead(status, { location: url === "/old" ? "/new" : other.url }).end();
      });
      expect(await all(readDataset(`${first.url.replace("//", "//me:secret@")}/old`))).toEqual(rows);
      const basic = `Basic ${btoa("me:secret")}`;
      expect(first.requests.map(({ headers }) => headers.authorization)).toEqual([basic, basic]);
      expect(other.requests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
    },
  );

  test.each([
    ["/again", "it redirects more than 20 times", 21],
    ["data:,question%0Aa", "it redirects to an address that is not http or https", 1],
  ])("to %s is refused, and not tried again", async (location, message, requests) => {
    useCache();
    const server = await startServer((_request, reply) => reply.writeHead(302, { location }).end());
    await expect(all(readDataset(server.url))).rejects.toMatchObject(failure(message));
    expect(server.requests).toHaveLength(requests);
  });

  test("to a missing file names the server that lacks it", async () => {
    useCache();
    const other = await startServer((_request, reply) => reply.writeHead(404).end());
    const first = await startServer((_request, reply) => reply.writeHead(302, { location: other.url }).end());
    const message = `${new URL(other.url).host} answered with status 404`;
    await expect(all(readDataset(first.url))).rejects.toMatchObject(failure(message));
  });
});

describe("the Hub", () => {
  const filesOf = (...names: string[]) => Object.fromEntries(names.map((name) => [name, jsonl([{ name }])]));
  const names = async (source: string, options = {}) =>
    (await all(readDataset(source, options))).map((row) => row.name);
  const main = {
    files: filesOf("README.md", "en/test-1.jsonl", "en/test-0.jsonl", "en/train-0.jsonl", "fr/all #1.jsonl"),
    configs: [
      { config_name: "en", data_files: ["train", "test"].map((split) => ({ split, path: `en/${split}-*` })) },
      { config_name: "fr", data_dir: "fr", data_files: "*.jsonl" },
    ],
  };
  const test2 = ["en/test-0.jsonl", "en/test-1.jsonl"];

  test("takes config, split and revision as options or in the string, which wins", async () => {
    const { shaOf } = await startHub("o/n", { main, "refs/pr/1": { files: filesOf("new.jsonl") } });
    expect(await names("hf:o/n", { config: "en", split: "test" })).toEqual(test2);
    expect(await names("hf:o/n?config=en&split=test", { split: "train" })).toEqual(test2);
    expect(await names(`hf:o/n@${shaOf(main)}?config=fr`)).toEqual(["fr/all #1.jsonl"]);
    expect(await names("hf://datasets/o/n/en/test-*")).toEqual(test2);
    for (const source of ["hf:o/n@refs/pr/1", "hf:o/n?revision=refs/pr/1"])
      expect(await names(source)).toEqual(["new.jsonl"]);
    expect(await names("hf:o/n", { revision: "refs/pr/1" })).toEqual(["new.jsonl"]);
  });

  test.each([
    ["main", "?split=hard", ["data/hard-00000-of-00001.jsonl", "data/train-00000-of-00001.jsonl"]],
    ["main", "?split=validation", ["dev/a.jsonl", "train/test.jsonl"]],
    ["main", "?split=test", ["my_test.jsonl", "contest.jsonl", "train.jsonl"]],
    ["main", "", ["rows.jsonl", "dataset_infos.json", ".hidden/a.jsonl", "README.md"]],
    ["refs/convert/parquet", "?config=b&split=x", ["b/x/0000.parquet", "b/y/0000.parquet", "a/x/0000.parquet"]],
  ])("with no configs, finds %s%s by the names of files", async (revision, query, files) => {
    await startHub("o/n", { [revision]: { files: filesOf(...files) } });
    expect(await names(`hf:o/n@${revision}${query}`)).toEqual(files.slice(0, 1));
  });

  test.each([
    ["hf:o/n", "it has the configs en, fr. Choose one"],
    ["hf:o/n?config=en", "it has the splits train, test. Choose one"],
    ["hf:o/n?config=en&split=tests", 'it has no split "tests". Did you mean "test"?'],
    ["hf:o/n?splits=test", 'Did you mean "split"?'],
    ["hf:o/n@v9", 'status 404. Check its name and the revision "v9"'],
    ["hf:o/n@twice", "its split has files in csv and json"],
    ["hf:o/n@script", "Try hf:o/n@refs/convert/parquet"],
    ["hf:n", "is not of the form hf:owner/name"],
  ])("explains %s", async (source, message) => {
    await startHub("o/n", { main, twice: { files: filesOf("a.csv", "a.json") }, script: { files: filesOf("n.py") } });
    await expect(names(source)).rejects.toMatchObject(failure(message));
  });

  test("sends the token to the Hub, and not to where it redirects", async () => {
    const { storage } = await startHub("o/n", { main }, "hf_secret");
    expect(await names("hf:o/n?config=en&split=test")).toEqual(test2);
    expect(storage.requests.map(({ headers }) => headers.authorization)).toEqual([undefined, undefined]);
    useCache({ HF_TOKEN: undefined });
    await expect(names("hf:o/n?config=fr")).rejects.toMatchObject(failure("set HF_TOKEN"));
  });

  test("fetches only the shards that are read, and works offline from then on", async () => {
    const { hub, storage } = await startHub("o/n", { main });
    const source = "hf:o/n?config=en&split=test";
    for await (const _row of readDataset(source)) break;
    expect(storage.requests).toHaveLength(1);
    await names(source);
    hub.stop();
    expect(await names(source, { cacheMaxAgeMs: 0 })).toEqual(test2);
    vi.stubEnv("HF_HUB_OFFLINE", "1");
    expect(await names(source, { cacheMaxAgeMs: 0 })).toEqual(test2);
    await expect(names("hf:o/n?config=fr")).rejects.toMatchObject(failure("not in the cache"));
  });
});
