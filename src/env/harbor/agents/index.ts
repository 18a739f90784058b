import { RollpoolError } from "../../../core/errors.js";
import { currentInterpreter } from "../../python/interpreter.js";
import { accessOf } from "../../rollout-access.js";
import type { HarborSettings } from "../options.js";
import type { OpenStepAgent } from "../step-agent.js";
import { chooseAgent } from "./choose.js";

/** A failed installation is the answer for this long, so that each waiting rollout does not try it again. */
const RETRY_AFTER_MS = 60_000;

/** Reads the `agent` argument as the environment loads. The rest of this folder is imported on use. */
export function stepAgentFor(settings: HarborSettings): OpenStepAgent {
  const agent = chooseAgent(settings.agent);
  if (process.platform !== "linux") {
    const message = "An installed agent runs on copies of this machine's Node and Python, so it needs Linux.";
    throw new RollpoolError("INVALID_ENV", message);
  }
  const interpreter = currentInterpreter();
  let installation: Promise<string> | undefined;
  const forgetLater = (): void => {
    setTimeout(() => {
      installation = undefined;
    }, RETRY_AFTER_MS).unref();
  };
  return async (context) => {
    const [{ installAgent }, { openPlayer }] = await Promise.all([import("./install.js"), import("./player.js")]);
    if (!installation) {
      const message = `Installing the agent "${agent.name}". Later runs use the same copy.`;
      installation = installAgent(agent, interpreter, () => accessOf(context).notify({ code: "BUILDING", message }));
      installation.catch(forgetLater);
    }
    return openPlayer(agent, await installation, context, settings.hostEnv);
  };
}
