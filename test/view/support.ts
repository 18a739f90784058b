import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { type Browser, type BrowserContextOptions, chromium } from "playwright-core";
import { EnvGroup, loadEnvironment, ToolEnv } from "rollpool";
import { afterAll, expect, onTestFinished, type TestContext } from "vitest";
import { z } from "zod";
import { runCli, startCli } from "../support/cli.js";
import { completion, startModel } from "../support/model-server.js";
import { missing } from "../support/needs.js";

export const MARKUP = `<b>bold</b><img src="/picture" onerror="window.ran = 1"></script><!--<script>window.ran = 1</script> $& \u2028`;

export interface Script {
  rows?: number;
  /** The rows that are answered wrongly, with markup. */
  wrong?: (row: number) => boolean;
  /** The rows whose tool throws. */
  broken?: (row: number) => boolean;
  /** Awaited before a row's first reply. */
  before?: (row: number) => unknown;
}

/** Doubles each row's number with a tool, twice over. By default every fourth row is wrong, and row 5 fails. */
export async function saveRun(runDir: string, script: Script = {}, options: object = {}) {
  const { rows = 12, wrong = (row) => row % 4 === 3, broken = (row) => row === 5, before } = script;
  const model = await startModel(async ({ body: { messages }, last }) => {
    const row = Number(/\d+/.exec(messages[0].content)?.[0]);
    if (messages.length > 1) return wrong(row) ? MARKUP : last;
    await before?.(row);
    const call = { id: "call_1", type: "function", function: { name: "double", arguments: `{"n":${row}}` } };
    return completion({ content: null, reasoning: `I say "café ${row}!"`, tool_calls: [call] });
  });
  const source = (from: number, to: number) =>
    new ToolEnv({
      dataset: Array.from({ length: to - from }, (_, at) => ({
        question: `Double ${from + at}.`,
        answer: String(2 * (from + at)),
      })),
      tools: {
        double: {
          description: "Doubles a number.",
          inputSchema: z.object({ n: z.number() }),
          execute({ n }) {
            if (broken(n)) throw new Error("The abacus broke.");
            return String(2 * n);
          },
        },
      },
      rubric: {
        correct: ({ text, answer }) => text === answer,
        size: { weight: 0, score: ({ answer }) => Number(answer) },
        honest: { weight: 0, hidden: true, score: () => 0.5 },
      },
    });
  const sources = { early: source(0, rows / 2), late: source(rows / 2, rows) };
  const env = await loadEnvironment(new EnvGroup({ sources }));
  try {
    return await env.evaluate({ ...model.options, rolloutsPerExample: 2, runDir, ...options });
  } finally {
    await env.close();
  }
}

/** Holds back the rows from `first` on, until it is opened. */
export function gate(first: number) {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, before: (row: number) => (row >= first ? opened : undefined) };
}

export async function startView(dir: string) {
  const cli = startCli(["view", dir, "--port", "0"]);
  await expect.poll(() => cli.output.stdout).toContain("\n");
  const url = cli.output.stdout.trim();
  const ask = async (route: string, params: Record<string, string | number> = {}) => {
    const response = await fetch(`${url}api/${route}?${new URLSearchParams(params)}`);
    return response.status === 202 ? ask(route, params) : { status: response.status, ...(await response.json()) };
  };
  const places = async (params: object) => (await ask("rollouts", params)).items.map(({ place }) => place);
  return { ...cli, url, ask, places };
}

/** The page's address for a folder of runs: the live server's, or that of the report that `args` ask for. */
export async function addressOf(kind: "live" | "offline", cwd: string, args: string[]) {
  if (kind === "live") return (await startView(cwd)).url;
  expect(await runCli(["report", ...args, "-o", "page.html"], { cwd })).toMatchObject({ status: 0 });
  return pathToFileURL(join(cwd, "page.html")).href;
}

let browser: Promise<Browser> | undefined;
afterAll(async () => (await browser)?.close());

/** A page that fails its test if it throws, or breaks its own content policy. */
export async function openPage(context: TestContext, url: string, options: BrowserContextOptions = {}) {
  const paths = (process.env.PATH ?? "").split(delimiter).map((dir) => join(dir, "chromium"));
  const executablePath = paths.find((path) => existsSync(path)) ?? missing(context, "chromium on the PATH");
  browser ??= chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  const page = await (await browser).newPage(options);
  const [requests, faults]: string[][] = [[], []];
  page.setDefaultTimeout(60_000);
  page.on("request", (request) => requests.push(request.url()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  return {
    page,
    requests,
    link: (name: string) => page.getByRole("link", { name, exact: true }),
    text: (selector: string) => expect.poll(async () => (await page.locator(selector).allInnerTexts()).join("\n")),
    rows: () => expect.poll(() => page.locator(".rollouts tbody a").allTextContents()),
  };
}
