import { statSync } from "node:fs";
import { resolve } from "node:path";
import type { Command } from "commander";
import { flag, whole } from "../flags/values.js";
import { onInterruption, printFailure } from "../process.js";
import { log, print } from "../terminal.js";
import { UsageError } from "../usage-error.js";

const DEFAULT_PORT = 7655;

export function addView(program: Command): void {
  program
    .command("view")
    .summary("Look at runs in a browser.")
    .description("Look at saved and running runs in a browser.")
    .argument("[dir]", "a run, or a folder with runs anywhere under it (default: outputs)")
    .addOption(flag("--port <n>", `0 picks a free one (default: ${DEFAULT_PORT}, or a free one)`, whole(0, 65_535)))
    .addHelpText("after", "\nIt serves only this machine, prints its URL on stdout, and runs until Ctrl-C.")
    .action(async (given: string | undefined, { port }: { port?: number }) => {
      const { messageOf, textProperty } = await import("../../core/errors.js");
      const { serveRuns } = await import("../../analysis/view/server.js");
      // The default folder may not be there yet: the first run makes it.
      if (given !== undefined) requireFolder(given);
      const dir = given ?? "outputs";
      const url = await serveRuns(dir, port ?? DEFAULT_PORT).catch((thrown) => {
        if (textProperty(thrown, "syscall") !== "listen") throw thrown;
        if (port === undefined) return serveRuns(dir, 0);
        throw new UsageError(
          `Cannot use port ${port}: ${messageOf(thrown)}. Give another --port, or 0 for a free one.`,
        );
      });
      const ended = new Promise<void>((end) =>
        onInterruption((interruption) => {
          if ("uncaught" in interruption) printFailure(interruption.uncaught);
          process.exitCode = "signal" in interruption ? 0 : 2;
          end();
        }),
      );
      print(url);
      log(`Showing the runs in ${resolve(dir)}. Press Ctrl-C to stop.`);
      await ended;
    });
}

function requireFolder(path: string): void {
  let isFolder: boolean;
  try {
    isFolder = statSync(path).isDirectory();
  } catch {
    throw new UsageError(`There is no folder ${path}. Give a run's folder, or one with runs under it.`);
  }
  if (!isFolder) throw new UsageError(`${path} is a file. Give the run's folder.`);
}
