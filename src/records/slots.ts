// A group starts with a slot for each rollout. These messages let it give slots back as its rollouts end, and ask for
// them again if it has to start over. Both state totals and not changes, so one that is repeated does no harm.

/** How many slots one attempt at a group can still use. */
export interface SlotNeed {
  /** The group's number within its run. */
  group: number;
  attempt: number;
  /** The rollouts that have not ended. */
  needs: number;
}

/** Asks for more slots than the attempt `has`. An attempt that has just begun has none. */
export interface SlotRequest extends SlotNeed {
  has: number;
}
