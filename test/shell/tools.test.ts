import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { LONGER_ON_RETRY, scaled } from "../support/clocks.js";
import { writeFiles } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";
import { needsSandbox, play, sleeper, watchFolders } from "./support.js";

needsSandbox();

describe.each([false, true])("with unconfined %s", (unconfined) => {
  test("bash gives both streams in order and the status, and keeps files but not variables", async () => {
    const moves = [
      "echo a; echo b >/dev/stderr; echo c; exit 3",
      "X=1; echo 1 >f; echo 2 >$TMPDIR/g",
      'cat - f $TMPDIR/g; echo "[$X]"',
      `echo ${"x".repeat(200_000)} | wc -c`,
      "echo \0",
    ];
    expect((await play(moves, { unconfined })).outputs).toEqual([
      "a\nb\nc\n[exit status 3]",
      "[no output]",
      "1\n2\n[]\n",
      "200001\n",
      "Error: a command cannot hold a NUL character.",
    ]);
  });

  test("long output keeps both ends, and endless output is stopped", async () => {
    const { outputs } = await play(["printf 'a%0998dz' 0", "yes"], { unconfined, maxOutputBytes: 64 });
    expect(outputs[0]).toBe(`a${"0".repeat(31)}\n[936 bytes left out]\n${"0".repeat(31)}z`);
    expect(outputs[1]).toMatch(/\[stopped after more than 64 MiB of output\]$/);
  });

  test(
    "a command ends at its time limit, and background processes end with their command",
    LONGER_ON_RETRY,
    async () => {
      const { sleep, running } = sleeper();
      const moves = [`${sleep} & echo left`, `trap '' TERM; echo so far; ${sleep} & ${sleep}`];
      const { outputs, reward } = await play(moves, { unconfined, commandTimeoutMs: scaled(2000) });
      expect(outputs).toEqual(["left\n", `so far\n[stopped at the time limit of ${scaled(2)} s]`]);
      expect(reward).toBe(1);
      await expect.poll(running).toBe(0);
    },
  );

  test("edit creates files, replaces one match, and keeps the other bytes and the mode", async () => {
    const { outputs } = await play(
      [
        { path: "-a b/c.txt", new_text: "é é\n" },
        { path: "-a b/c.txt", old_text: "é", new_text: "x" },
        { path: "-a b/c.txt", old_text: "z", new_text: "x" },
        { path: "-a b/c.txt", old_str: "z", new_text: "x" },
        { path: "none", old_text: "z", new_text: "x" },
        String.raw`printf '\377one\r\n' >raw; chmod 755 raw`,
        { path: "raw", old_text: "one", new_text: "$&" },
        "cat ./-a*/c.txt; od -An -tx1 raw; stat -c %a raw",
      ],
      { unconfined },
    );
    expect(outputs).toEqual(
      [/^Wrote/, /more than once/, /is not in/, /old_str/, /no file none/, /no output/, /^Edited/]
        .map((one) => expect.stringMatching(one))
        .concat("é é\n ff 24 26 0d 0a\n755\n"),
    );
  });

  test("edit is not led outside by a path, a link or a FIFO", async () => {
    const outside = scratchDir();
    writeFiles(outside, { kept: "kept" });
    const paths = [join(outside, "kept"), `../../../../..${outside}/kept`, "file", "folder/kept", "folder/a/b", "fifo"];
    const edits = paths.flatMap((path) => [undefined, "kept"].map((old_text) => ({ path, old_text, new_text: "x" })));
    const plant = `ln -s ${outside}/kept file; ln -s ${outside} folder; mkfifo fifo`;
    const { outputs } = await play([plant, ...edits], { unconfined });
    expect(outputs.slice(1)).toEqual(edits.map(() => expect.stringMatching(/^Error: .*(inside|link|regular)/)));
    expect([readdirSync(outside), readFileSync(join(outside, "kept"), "utf8")]).toEqual([["kept"], "kept"]);
  });

  test("locked and deeply nested folders neither fail the rollout nor stay behind", async () => {
    const folders = watchFolders();
    const deep = `for _ in {1..25}; do mkdir ${"d".repeat(200)}; cd d*; done`;
    const locked = await play(["mkdir -p a/b; touch a/b/c; chmod 0 a/b a $TMPDIR .", "ls"], { unconfined });
    expect(locked).toMatchObject({ reward: 1, outputs: ["[no output]", "a\n"] });
    expect(await play([deep], { unconfined })).toMatchObject({ reward: 0, error: null });
    expect(folders()).toEqual([]);
  });
});
