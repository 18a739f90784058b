import type { Command } from "commander";
import { print, printJson } from "../terminal.js";

export function addList(program: Command): void {
  program
    .command("list")
    .summary("List the built-in environments.")
    .description("List the built-in environments, with their arguments.")
    .option("--json", "print an array of { name, description, arguments, has_baseline }")
    .action(async (flags: { json?: boolean }) => {
      const { describeBuiltIns } = await import("../list/built-ins.js");
      const { renderCatalog } = await import("../list/render.js");
      const builtIns = await describeBuiltIns();
      if (flags.json) printJson(builtIns);
      else print(renderCatalog(builtIns));
    });
}
