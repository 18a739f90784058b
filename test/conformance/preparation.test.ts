import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startModel } from "../support/model-server.js";
import { fixture, scratchDir } from "../support/scratch.js";
import { conformance } from "./suite.js";

conformance("preparation", ({ load }) => {
  test("a slow start says how many rows it has hashed", async () => {
    const hurry = join(scratchDir(), "hurry");
    const [env, model] = [await load(fixture("conformance/slow-rows.mjs"), { hurry }), await startModel()];
    let heard = { code: "", message: "", calls: -1 };
    const onNotice = (notice: { code: string; message: string }) => {
      if (!notice.message.includes("hashing")) return;
      heard = { ...notice, calls: model.requests.length };
      writeFileSync(hurry, "");
    };
    const { rollouts } = await env.evaluate({ ...model.options, onNotice });
    expect(heard).toMatchObject({ code: "PREPARING", calls: 0 });
    const hashed = Number(/^Checking and hashing rows: (\d+) so far\.$/.exec(heard.message)?.[1]);
    expect(hashed).toBeGreaterThan(0);
    expect(hashed).toBeLessThan(rollouts.length);
  });
});
