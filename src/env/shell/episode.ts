import type { Edit } from "./edit.js";
import type { Verdict } from "./verifier.js";

/** What one rollout can do with its folder. */
export interface ShellEpisode {
  bash(command: string): Promise<string>;
  edit(change: Edit): Promise<string>;
  /** Runs the verifier once, however often it is asked. */
  verdict(): Promise<Verdict>;
  close(): Promise<void>;
}
