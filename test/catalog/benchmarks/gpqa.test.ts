import { expect, test } from "vitest";
import { startHub } from "../../dataset/hub-server.js";
import { fileOf, folderOf, load, resultOf, rowsOf } from "./support.js";

const HEADER =
  "Pre-Revision Question,Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3,Explanation,Subdomain,Record ID,High-level domain\n";
const line = (at: number) =>
  `Draft,Question ${at}?,"right\n",wrong 1,wrong 2,wrong 3,Secret,Optics,rec${at},${at % 2 ? "Biology" : "Physics"}\n`;
const csv = (count: number) => HEADER + Array.from({ length: count }, (_, at) => line(at)).join("");
const FILES = { "gpqa_diamond.csv": csv(2), "gpqa_main.csv": csv(3) };

test("the answer is the letter that the right option was moved to, and each letter gets its share", async () => {
  const rows = await rowsOf("gpqa", { dataset: fileOf("gpqa_diamond.csv", csv(200)) });
  for (const { prompt, answer } of rows) expect(JSON.stringify(prompt)).toContain(`\\n${answer}. right`);
  for (const letter of "ABCD") expect(rows.filter(({ answer }) => answer === letter).length).toBeGreaterThan(30);
  expect(rows[0]).toMatchObject({ example_id: "rec0", task: "Physics", info: { subdomain: "Optics" } });
  expect(JSON.stringify(rows)).not.toMatch(/Secret|Draft/);
});

test("the order depends on the seed and the question alone, and never changes", async () => {
  const dataset = fileOf("rows.csv", csv(12));
  const keys = async (args: object) => (await rowsOf("gpqa", { dataset, ...args })).map(({ answer }) => answer);
  const all = await keys({});
  expect(all.join("")).toBe("ACDBDAADBAAA");
  expect(await keys({ seed: 1 })).not.toEqual(all);
  expect(await keys({ subjects: "physics" })).toEqual(all.filter((_, at) => at % 2 === 0));
});

test("a reply is scored by the shuffled letter", async () => {
  const dataset = fileOf("rows.csv", csv(1));
  const [{ answer }] = await rowsOf("gpqa", { dataset });
  expect(await resultOf("gpqa", { dataset }, `Answer: ${answer}`)).toMatchObject({ reward: 1 });
  expect(await resultOf("gpqa", { dataset }, `Answer: ${answer === "A" ? "B" : "A"}`)).toMatchObject({ reward: 0 });
});

test("subset chooses a config of the gated Hub dataset, or a file of a folder", async () => {
  const configs = ["main", "diamond"].map((name) => ({ config_name: `gpqa_${name}`, data_files: `gpqa_${name}.csv` }));
  await startHub("Idavidrein/gpqa", { main: { files: FILES, configs } }, "token");
  for (const dataset of [undefined, folderOf(FILES)]) {
    const where = dataset ? { dataset } : {};
    expect(await rowsOf("gpqa", where)).toHaveLength(2);
    expect(await rowsOf("gpqa", { ...where, subset: "main" })).toHaveLength(3);
  }
  await expect(load("gpqa", { dataset: fileOf("a.csv", csv(1)), subset: "main" })).rejects.toThrow(/subset chooses/);
});
