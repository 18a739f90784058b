// The command is laid out like this:
//   commands/  One file for each command: its help, the flags that only it has, and an action that loads the rest.
//   flags/     Flags that several commands share, one file for each heading of --help. values.ts reads their values.
//   print/     Text that several commands print. Every other folder does the work of the command that it is named for.
//
// A new flag goes in the file of flags/ for its heading, or in its command's file if no other command has it:
//   1. Define it with `flag(...)`, and add it to the interface of parsed flags, such as `RunFlags`.
//   2. Pass it to the library in the function that makes the options, such as `runOptions`.
//   3. Name it after its option, or list it in flags/names.ts. Errors that name the option then name the flag.
//   4. Describe it in the manual, and run `npm run surface`.
import { Command } from "commander";
import { plainText } from "../analysis/report/text.js";
import { VERSION } from "../core/version.js";
import { addAudit } from "./commands/audit.js";
import { addCheck } from "./commands/check.js";
import { addCompare } from "./commands/compare.js";
import { addEval } from "./commands/eval.js";
import { addExport } from "./commands/export.js";
import { addFreeze } from "./commands/freeze.js";
import { addInit } from "./commands/init.js";
import { addList } from "./commands/list.js";
import { addMerge } from "./commands/merge.js";
import { addNode } from "./commands/node.js";
import { addPlay } from "./commands/play.js";
import { addReport } from "./commands/report.js";
import { addRescore } from "./commands/rescore.js";
import { addRun } from "./commands/run.js";
import { addServe } from "./commands/serve.js";
import { addShow } from "./commands/show.js";
import { addView } from "./commands/view.js";
import { registerFlags } from "./flags/names.js";

/** In the order that a newcomer needs them. */
const GROUPS = {
  "Evaluate:": [addEval, addList],
  "Use the results:": [addView, addShow, addCompare, addReport, addRescore, addExport, addAudit],
  "Write an environment:": [addInit, addPlay, addCheck],
  "Plans and shards:": [addRun, addFreeze, addMerge],
  "Serve:": [addServe, addNode],
};

const EPILOGUE = `
To try it with no key and no server:
  rollpool eval wordle -m baseline
  rollpool view`;

/** Every command and flag. A command sets `process.exitCode` or throws, and imports its heavy parts when it runs. */
export function createProgram(): Command {
  const program = new Command("rollpool")
    .description("Run language-model environments on a supervised pool of workers.")
    .version(VERSION)
    .addHelpText("after", EPILOGUE)
    // Without "[options]" after each name, every summary fits on one line.
    .configureHelp({
      subcommandTerm: (command) => `${command.name()} ${command.usage().replace("[options]", "").trim()}`,
    })
    .exitOverride()
    .showHelpAfterError("Add --help to see what is accepted.")
    .configureOutput({
      // The value of an unknown flag, as in --api-key=..., may be a key.
      outputError: (text, write) => write(plainText(text.replace(/(unknown option '(?:--[^=']*|-[^-])).*'/s, "$1'"))),
    });
  for (const [heading, commands] of Object.entries(GROUPS)) {
    program.commandsGroup(heading);
    for (const add of commands) add(program);
  }
  program.commandsGroup("Help:").helpCommand("help [command]", "Show a command's flags.");
  registerFlags(program);
  return program;
}
