import { randomUUID } from "node:crypto";
import type { CommandDefaults, CommandOptions, CommandResult, Sandbox } from "./contract.js";
import { quote } from "./quoting.js";

export interface ShellResult {
  end: CommandResult["end"];
  /** Standard output and standard error, in the order written. */
  output: string;
}

const MAX_STATE_BYTES = 2 ** 20;
/** The variables that bash sets itself. */
const OWN_VARIABLES = `BASH*|COMP_WORDBREAKS|DIRSTACK|EPOCH*|EUID|FUNCNAME|GROUPS|HISTCMD|LINENO|PIPESTATUS|PPID|PWD|RANDOM|SECONDS|SHELLOPTS|SHLVL|SRANDOM|UID|_|__rollpool*`;

/** Prints a script that brings the shell's state back. */
const SAVE = `__rollpool_save() {
  builtin set +eux
  builtin local __rollpool_name
  builtin echo "$1"
  builtin printf 'builtin cd -- %q\\n' "$PWD"
  for __rollpool_name in "\${__rollpool_given[@]}"; do
    [[ -v $__rollpool_name ]] || builtin echo "builtin unset $__rollpool_name"
  done
  for __rollpool_name in @NAMES@; do
    case $__rollpool_name in ${OWN_VARIABLES}) ;; *) builtin declare -p "$__rollpool_name" ;; esac
  done
  builtin unset -f __rollpool_save
  builtin shopt -p extglob globstar nullglob dotglob expand_aliases
  builtin declare -f
  builtin alias -p
  builtin umask -p
  builtin echo "$1"
}`;
const LETTERS = [..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"];
/** Expands to the name of every variable. Some builds of bash have no `compgen`. */
const ALL_NAMES = LETTERS.map((letter) => `"\${!${letter}@}"`).join(" ");

/**
 * A shell that keeps its directory, variables, functions and aliases from one command to the next, in any sandbox.
 * Each command has a new bash, which starts from the state that the last one printed as it ended. So `exit` and `set -e`
 * end only that command, and one that is killed leaves the state as it was. Commands run one at a time.
 */
export class Shell {
  readonly #sandbox: Sandbox;
  readonly #defaults: CommandDefaults;
  readonly #mark = `# ${randomUUID()}`;
  #state = "";
  #last: Promise<unknown> = Promise.resolve();

  constructor(sandbox: Sandbox, defaults: CommandDefaults = {}) {
    this.#sandbox = sandbox;
    this.#defaults = defaults;
  }

  run(
    command: string,
    options: Pick<CommandOptions, "timeoutMs" | "maxOutputBytes" | "signal"> = {},
  ): Promise<ShellResult> {
    const result = this.#last.then(() => this.#run(command, options));
    this.#last = result.catch(() => {});
    return result;
  }

  async #run(command: string, options: CommandOptions): Promise<ShellResult> {
    // The state leaves on the real standard error, which the command does not get.
    const save = `{ __rollpool_save ${quote(this.#mark)}; } >&199 2>/dev/null`;
    const script = [
      "exec 199>&2 2>&1",
      `__rollpool_given=(${ALL_NAMES})`,
      `eval ${quote(this.#state)} 2>/dev/null`,
      SAVE.replace("@NAMES@", () => ALL_NAMES),
      `trap ${quote(save)} EXIT`,
      `eval ${quote(command)} </dev/null`,
      // This is for a command that set a trap of its own.
      `{ __rollpool_status=$?; ${save}; exit $__rollpool_status; } 2>/dev/null`,
    ].join("\n");
    const all = { ...this.#defaults, ...options, maxErrorBytes: MAX_STATE_BYTES };
    const { end, stdout, stderr } = await this.#sandbox.run(script, all);
    const [before = "", state, after] = stderr.split(`${this.#mark}\n`);
    if (state === undefined || after === undefined) return { end, output: before + stdout };
    if (Buffer.byteLength(stderr) >= MAX_STATE_BYTES) {
      return {
        end,
        output: `${stdout}\n[the shell's variables are over 1 MiB, so this command's changes were not kept]`,
      };
    }
    this.#state = state;
    return { end, output: before + stdout };
  }
}
