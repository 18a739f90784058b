/** The agent used up a step's `timeout_sec`. Its work is graded as it stands. */
export const AGENT_TIMEOUT = "agent_timeout";
/** The agent's own commands left its sandbox unusable, so it scores 0. */
export const SANDBOX_DESTROYED = "sandbox_destroyed";
