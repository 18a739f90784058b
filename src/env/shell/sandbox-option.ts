import { z } from "zod";
import { RollpoolError } from "../../core/errors.js";
import { Launcher } from "../../sandbox/bubblewrap/launch.js";
import { findBubblewrap } from "../../sandbox/bubblewrap/program.js";
import type { SandboxOptions } from "../../sandbox/contract.js";
import { chooseDriver } from "../../sandbox/driver.js";
import { findEngine } from "../../sandbox/engine.js";
import { sandboxOptionsSchema } from "../../sandbox/settings.js";

const objectSchema = () => sandboxOptionsSchema().omit({ cwd: true }).extend({ lasting: z.boolean().optional() });

/** A driver's name or a factory stands for an object that has only that. */
export const shellSandboxSchema = () =>
  z
    .preprocess(
      (given) => (typeof given === "string" || typeof given === "function" ? { driver: given } : given),
      objectSchema(),
    )
    .optional();

/** Checks that the chosen driver is installed, so that a missing one is found before any model call. */
export function chooseSandbox(
  given: z.output<ReturnType<typeof objectSchema>> | undefined,
  unconfined: boolean,
): { launcher: Launcher } | { lasting: SandboxOptions } {
  if (given && unconfined) throw invalid("sandbox and unconfined cannot both be set.");
  const { lasting, ...options } = given ?? objectSchema().parse({});
  const choice = chooseDriver(options);
  if (choice.kind === "bubblewrap" && !lasting) {
    const { user, env, network, mounts } = options;
    if (user || env || network || mounts.length > 0) {
      throw invalid("with bubblewrap, a sandbox's user, env, network and mounts need lasting: true.");
    }
    return { launcher: new Launcher(unconfined, options.limits) };
  }
  if (lasting === false) throw invalid("only bubblewrap can have lasting: false.");
  if (choice.kind === "bubblewrap") findBubblewrap();
  if (choice.kind === "container") findEngine(choice.engine);
  return { lasting: options };
}

function invalid(why: string): RollpoolError {
  return new RollpoolError("INVALID_ENV", `ShellEnv: ${why}`);
}
