import fc from "fast-check";
import { marked, type Token } from "marked";
import { expect, test } from "vitest";
import { compareRuns } from "../../dist/src/analysis/compare/compare.js";
import { markdownReport } from "../../dist/src/analysis/report/markdown.js";
import { code, codeInCell, prose } from "../../dist/src/analysis/report/markdown-text.js";
import { oneLine } from "../../dist/src/analysis/report/text.js";
import { rowsOf, saveRun } from "./support.js";

const MARKUP = [
  ...["<img src=x onerror=f()>", "</table><!--", "[a](http://a.test)", "![a](b.png)", "<http://a.test>", "www.a.test"],
  ...["http://a.test", "me@a.test", "@someone", "#12", "GH-12", "deadbeef12", ":smile:", "$x$", "&lt;", "[^1]"],
  ...["**a**", "_a_", "~~a~~", "`", "```", "a|b", "a\\|b", "\\", "|", "\n\n# a", "\r- a", "\x1b[2J", " "],
];

function tokensOf(markdown: string) {
  const tokens: Token[] = [];
  marked.walkTokens(marked.lexer(markdown), (token) => void tokens.push(token));
  return tokens;
}

/** What a reader sees, and the part of it in which GitHub looks for mentions and references. */
function rendered(markdown: string) {
  const html = marked.parse(markdown, { async: false });
  const entities = { lt: "<", gt: ">", quot: '"', "#39": "'", amp: "&" };
  const textOf = (part: string) =>
    part.replace(/<[^>]*>/g, "").replace(/&(lt|gt|quot|#39|amp);/g, (_, name: keyof typeof entities) => entities[name]);
  const tags = new Set(Array.from(html.matchAll(/<\/?([^\s>]+)/g), ([, name]) => name));
  return { tags, text: textOf(html), outsideCode: textOf(html.replace(/<code>.*?<\/code>/gs, "")) };
}

const LIVE = /[@#$]|GH-\d|:\w+:|[\da-f]{7}|www\./;

test("any mix of markup reads as it was written, in a heading, a cell and a sentence", () => {
  const mixes = fc.array(fc.oneof(fc.constantFrom(...MARKUP), fc.string({ maxLength: 3 })), { maxLength: 4 });
  const property = fc.property(mixes, (parts) => {
    const text = parts.join("");
    const line = oneLine(text);
    for (const [markdown, allowed, expected] of [
      [`### a ${code(text)} z`, ["h3"], `a ${line} z`],
      [`- Note: ${prose(line)} z`, ["ul", "li"], `Note: ${line} z`],
      [`| a | b |\n|-|-|\n| ${codeInCell(text)} | z |`, ["table", "thead", "tbody", "tr", "th", "td"], `${line}\nz`],
    ] as const) {
      const { tags, text: seen, outsideCode } = rendered(markdown);
      expect(["code", ...allowed]).toEqual(expect.arrayContaining([...tags]));
      expect(seen).toContain(expected);
      expect(outsideCode).not.toMatch(LIVE);
    }
  });
  fc.assert(property, { seed: 8, numRuns: 1500 });
});

test("a report has the same structure whatever its names, prompts and arguments hold", async () => {
  const reportWith = async (text: string) => {
    const rows = (reward: number) =>
      ["1", "2"].map((id) => ({ prompt: text + id, source: text, rewards: [reward], metrics: { [text]: [0] } }));
    const [a, b] = [await saveRun(rows(0)), await saveRun(rows(1))];
    const comparison = await compareRuns(a.dir, b.dir);
    const [named, counts] = [{ env_id: text, model: text }, { [text]: 1 }];
    const warnings = [{ code: text, name: text, message: text, count: 1 }];
    return markdownReport(
      { ...b.metadata, ...named, stop_conditions: counts, errors: counts, pass_at_k: counts, warnings },
      {
        ...comparison,
        a: { ...comparison.a, ...named },
        notes: [text],
        findings: [{ metric: text, from: "", to: "", message: text }],
      },
    );
  };
  const structureOf = (markdown: string) =>
    tokensOf(markdown)
      .filter(({ type }) => !["text", "codespan", "escape"].includes(type))
      .map((token) =>
        token.type === "table" ? token.rows.map((row: { text: string }[]) => row.at(-1)?.text !== "") : token.type,
      );
  const plain = structureOf(await reportWith("plain"));
  for (const text of MARKUP.map((markup) => `x ${markup}`)) {
    const markdown = await reportWith(text);
    expect(structureOf(markdown), text).toEqual(plain);
    expect(rendered(markdown).outsideCode, text).not.toMatch(LIVE);
  }
});

test("a report gives the reward with its interval, the failures, and the comparison", async () => {
  const [a, b] = [await saveRun(rowsOf([0, 0, 0, 0])), await saveRun(rowsOf([1, 1, 0, "throw"]))];
  const alone = rendered(markdownReport(b.metadata)).text;
  expect(alone).toContain("Reward 0.667 (standard error 0.333, 95% interval -0.768 to 2.101)");
  expect(alone).toContain("Reward if errors count as zero: 0.500");
  expect(alone).toContain("REWARD_FAILED\n1\n25%");
  expect(alone).not.toMatch(/Against|not finished/);
  expect(markdownReport(b.metadata, undefined, false)).toContain("This run is not finished");
  const { text } = rendered(markdownReport(b.metadata, await compareRuns(a.dir, b.dir)));
  expect(text).toContain("No clear difference: +0.667 over 3 pairs");
  expect(text).toContain("1 rollout that failed in B");
  expect(text).toContain("row 0\n0.000\n1.000\n+1.000\nquestion 0");
});
