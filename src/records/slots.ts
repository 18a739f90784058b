// A group starts with a slot for each rollout. These messages let it give slots back as its rollouts end, and ask for
// them again if it has to start over or a `scoreGroup` entry calls models. Both state totals and not changes, so one
// that is repeated does no harm.

/** How many slots one attempt at a group can still use. */
export interface SlotNeed {
  /** The group's number within its run. */
  group: number;
  attempt: number;
  /** The rollouts that have not ended. */
  needs: number;
}

/** Asks for more slots than the attempt `has`. With `has` at 0 it asks for all the group's slots again. */
export interface SlotRequest extends SlotNeed {
  has: number;
}
