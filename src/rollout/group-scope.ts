import type { Abort } from "../core/abort.js";
import type { Limits } from "../core/limits.js";
import type { EnvSpec } from "../env/definition.js";
import type { CallSettings } from "../records/call.js";
import type { CallModels } from "./call-models.js";
import type { SharedLoop } from "./deadline.js";

/** What the rollouts of one group share. */
export interface GroupScope {
  spec: EnvSpec;
  settings: CallSettings;
  models: CallModels;
  limits: Limits;
  loop: SharedLoop;
  /** Aborted by cancellation, or by a failure that stops the whole run. */
  abort: Abort;
}
