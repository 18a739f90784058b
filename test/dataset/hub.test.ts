import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import type { ServerResponse } from "node:http";
import { readDataset } from "rollpool";
import { describe, expect, test, vi } from "vitest";
import { writeFiles } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";
import { type Revision, startHub, useCache } from "./hub-server.js";
import { all, failure, jsonl, parquet } from "./support.js";

const rows = [{ question: "a" }];
const main = { files: { "data/a.jsonl": jsonl(rows) } };
const read = (source = "hf:o/n", options = {}) => all(readDataset(source, options));
const answer =
  (status: number, headers = {}, body = "") =>
  (reply: ServerResponse) =>
    void reply.writeHead(status, headers).end(body);

describe("the token of hf auth login", () => {
  /** Starts a Hub that wants the token, and gives an empty home folder. */
  async function startPrivateHub() {
    const started = await startHub("o/n", { main }, "hf_secret");
    const home = scratchDir();
    useCache({ HOME: home, USERPROFILE: home, HF_TOKEN: undefined, HF_HOME: undefined, XDG_CACHE_HOME: undefined });
    return { ...started, home };
  }

  test.each([
    [".cache/huggingface/token", {}],
    ["xdg/huggingface/token", { XDG_CACHE_HOME: "~/xdg" }],
    ["hf/token", { HF_HOME: "$HOME/hf", XDG_CACHE_HOME: "~/xdg" }],
    ["mine", { HF_TOKEN_PATH: "~/mine", HF_HOME: "~/hf", HF_TOKEN: "" }],
  ])("is read from %s, and sent to the Hub alone", async (path, variables) => {
    const { home, storage } = await startPrivateHub();
    writeFiles(home, { [path]: "hf_secret\r\n" });
    useCache(variables);
    expect(await read()).toEqual(rows);
    expect(storage.requests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
  });

  test.each(["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"])("gives way to %s", async (name) => {
    const { home } = await startPrivateHub();
    writeFiles(home, { ".cache/huggingface/token": "hf_other" });
    await expect(read()).rejects.toMatchObject(failure(`that the token in ${home}`));
    vi.stubEnv(name, "hf_secret");
    expect(await read()).toEqual(rows);
  });

  test("can be turned off", async () => {
    const { home } = await startPrivateHub();
    writeFiles(home, { ".cache/huggingface/token": "hf_secret" });
    vi.stubEnv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1");
    await expect(read()).rejects.toMatchObject(failure('set HF_TOKEN or run "hf auth login"'));
  });

  test("does not keep a public dataset from being read once it has expired", async () => {
    const { hub, interruptions } = await startHub("o/n", { main });
    writeFiles(String(process.env.HF_HOME), { token: "hf_expired" });
    interruptions.push(answer(401));
    expect(await read()).toEqual(rows);
    expect(hub.requests.slice(0, 2).map(({ headers }) => headers.authorization)).toEqual([
      "Bearer hf_expired",
      undefined,
    ]);
  });
});

describe("a refusal", () => {
  test("with status 429 is waited out, for the description and for a file", async () => {
    const { interruptions } = await startHub("o/n", { main });
    const ratelimit = '"pages";r=9;t=9000, "api";r=0;t=1';
    interruptions.push(answer(429, { ratelimit }), undefined, answer(429), answer(429), answer(429));
    const startedAt = performance.now();
    expect(await read()).toEqual(rows);
    // The back-off alone would take two seconds. A slow machine only adds to the time.
    expect(performance.now() - startedAt).toBeGreaterThan(2900);
  });

  test.each([
    [{ ratelimit: '"api";r=0;t=7200' }, /another 7200 s/],
    [{ "retry-after": "7200" }, /another 7200 s/],
    [{ "retry-after": new Date(Date.now() + 7_500_000).toUTCString() }, /another 7\d{3} s/],
  ])("with %j is too long to wait for, and says so", async (headers, wait) => {
    const { interruptions } = await startHub("o/n", { main });
    interruptions.push(answer(429, headers, "We had to rate limit you."));
    const error = await read().catch((thrown) => thrown);
    expect(error).toMatchObject(failure('status 429: "We had to rate limit you."'));
    expect(error.message).toMatch(wait);
  });

  test("with status 429 is not waited for when there is an earlier copy", async () => {
    const { interruptions } = await startHub("o/n", { main });
    await read();
    interruptions.push(answer(429, { "retry-after": "400" }));
    expect(await read("hf:o/n", { cacheMaxAgeMs: 0 })).toEqual(rows);
  });

  test.each([
    [{ "x-error-message": "Ask for access." }, "<html>No</html>", 'status 403: "Ask for access.".'],
    [{}, '{"error": "Ask for access."}', 'status 403: "Ask for access.".'],
    [{}, '{"error": ["Ask.", "Wait."]}', 'status 403: "Ask. Wait.".'],
    [{}, "hf_secret\x1b\nis wrong", 'status 403: "[redacted] is wrong".'],
    [{}, "<html>No</html>", "status 403. Check"],
  ])("of a gated file quotes the Hub: %j %j", async (headers, body, message) => {
    const { interruptions } = await startHub("o/n", { main }, "hf_secret");
    interruptions.push(undefined, answer(403, headers, body));
    await expect(read()).rejects.toMatchObject(failure(message));
  });
});

describe("a card", () => {
  const startWithCard = (card: object, files: Revision["files"]) =>
    startHub("o/n", { main: { files, configs: [{ config_name: "default", data_files: "test/*", ...card }] } });
  // The rows of each case are those that load_dataset gave, in datasets 5.2.0.
  const cases: { name: string; card: object; files: Record<string, string>; rows: object[] }[] = JSON.parse(
    readFileSync(new URL("hub-cards.json", import.meta.url), "utf8"),
  );

  test.each(cases)("with $name gives the rows that the datasets library gives", async ({ card, files, rows }) => {
    await startWithCard(card, files);
    expect(await read()).toEqual(rows);
  });

  test.each([
    ["notes", { "test/dataset_info.json": "{}", "test/notes.txt": "a\nb", "test/make.py": "a\nb" }, rows],
    ["a table of metadata", { "test/metadata.csv": "file_name\na.png" }, rows],
    ["data in a second format", { "test/b.csv": "question\nb" }, [...rows, { question: "b" }]],
  ])("with a pattern over %s gives the rows of the data files alone", async (_name, others, expected) => {
    await startWithCard({}, { "test/a.jsonl": jsonl(rows), ...others });
    expect(await read()).toEqual(expected);
  });

  test("with columns keeps those of a Parquet file", async () => {
    await startWithCard({ columns: ["question"] }, { "test/a.parquet": parquet([{ question: "a", other: "b" }]) });
    expect(await read()).toEqual(rows);
  });

  test.each([
    [{ nrows: 1 }, { "test/a.csv": "q\nx" }, "its card sets nrows to 1, which is not supported"],
    [{ column_names: "q" }, { "test/a.csv": "x" }, "its card sets column_names to 'q'"],
    [{ column_names: ["q", "a"] }, { "test/a.csv": "x,y\nz" }, "line 2: the header has 2 cells"],
    [{ encoding: "rot13" }, { "test/a.csv": "q\nx" }, 'unknown encoding "rot13"'],
    [{ field: "f" }, { "test/a.json": '{"g": []}' }, "it has no field 'f'"],
    [{ field: "f" }, { "test/a.json": '{"f": 1}' }, "not a list of rows or of columns"],
    [{ field: "f" }, { "test/a.json": '[{"f": []}]' }, "it is not one object"],
    [{}, { "test/data.arrow": "ARROW1", "test/state.json": "{}" }, "it is an Arrow file"],
  ])("with %j over %j is explained", async (card, files, message) => {
    await startWithCard(card, files);
    await expect(read()).rejects.toMatchObject(failure(message));
  });
});

describe("a revision before a path", () => {
  const at = (name: string) => ({ files: { "data/a.jsonl": jsonl([{ name }]) } });
  const revisions = Object.fromEntries(
    ["v2", "refs/pr/1", "refs/convert/parquet", "my/fix"].map((name) => [name, at(name)]),
  );

  test.each([
    ["hf://datasets/o/n@v2/data/a.jsonl", "v2"],
    ["hf://datasets/o/n@v2/data/*", "v2"],
    ["hf://datasets/o/n@refs/pr/1/data/a.jsonl", "refs/pr/1"],
    ["hf://datasets/o/n@refs/convert/parquet/data/a.jsonl", "refs/convert/parquet"],
    ["hf://datasets/o/n@my%2Ffix/data/a.jsonl", "my/fix"],
    ["hf://datasets/o/n@my/fix", "my/fix"],
    ["hf://datasets/o/n@my/fix?split=train", "my/fix"],
    ["hf://datasets/o/n/data/a.jsonl@my/fix", "my/fix"],
    ["hf:o/n@my/fix", "my/fix"],
    ["hf:o/n@v2/data/a.jsonl", "v2"],
  ])("is found in %s, and again offline", async (source, name) => {
    await startHub("o/n", revisions);
    expect(await read(source)).toEqual([{ name }]);
    vi.stubEnv("HF_HUB_OFFLINE", "1");
    expect(await read(source)).toEqual([{ name }]);
  });

  test("is named when the Hub does not have it", async () => {
    await startHub("o/n", revisions);
    await expect(read("hf://datasets/o/n@v9/data/a.jsonl")).rejects.toMatchObject(failure('the revision "v9"'));
  });
});

test("a cache in the first release's layout is read offline", async () => {
  const { hub, cache } = await startHub("o/n", {});
  const sha = "a".repeat(40);
  const pathOf = (route: string) => {
    const hash = createHash("sha256").update(`${hub.url}${route}`).digest("hex");
    return `datasets/${hash.slice(0, 32)}/data`;
  };
  writeFiles(cache, {
    [pathOf("/api/datasets/o/n/revision/main")]: JSON.stringify({ sha, siblings: [{ rfilename: "a.jsonl" }] }),
    [pathOf(`/datasets/o/n/resolve/${sha}/a.jsonl`)]: jsonl(rows),
  });
  vi.stubEnv("HF_HUB_OFFLINE", "1");
  expect(await read()).toEqual(rows);
});
