import { RollpoolError } from "../../../core/errors.js";
import type { HarborSettings } from "../options.js";
import type { OpenStepAgent } from "../step-agent.js";

/** Reads the `agent` argument as the environment loads. Keep what this imports statically light. */
export function stepAgentFor(_settings: HarborSettings): OpenStepAgent {
  throw new RollpoolError("INVALID_ENV", "This release has no installed agents. Leave agent out.");
}
