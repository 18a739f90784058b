export type SeatState = "starting" | "ready" | "isolating" | "draining";

/** What the dispatcher knows of one worker. */
export interface Seat<J> {
  id: number;
  state: SeatState;
  jobs: Set<J>;
  served: number;
  groups: number;
  /** How many workers had died when it became ready. */
  deathsAtReady: number;
  /** What waits for it while it starts: a share of the queue, a dead worker's requests, or nothing any more. */
  arrival: "growth" | "replacement" | "overdue";
  /** Whether it has run nothing but cohorts. */
  spare: boolean;
}

export class Seats<J> extends Map<number, Seat<J>> {
  add(id: number, arrival: Seat<J>["arrival"]): void {
    this.set(id, {
      id,
      state: "starting",
      jobs: new Set(),
      served: 0,
      groups: 0,
      deathsAtReady: 0,
      arrival,
      spare: true,
    });
  }

  count(state: SeatState): number {
    let count = 0;
    for (const seat of this.values()) if (seat.state === state) count++;
    return count;
  }

  starting(arrival: Seat<J>["arrival"]): number {
    let count = 0;
    for (const seat of this.values()) if (seat.state === "starting" && seat.arrival === arrival) count++;
    return count;
  }

  leastLoaded(readySinceDeath: number): Seat<J> | undefined {
    let best: Seat<J> | undefined;
    for (const seat of this.values()) {
      if (seat.state === "ready" && seat.deathsAtReady >= readySinceDeath && (!best || seat.jobs.size < best.jobs.size))
        best = seat;
    }
    return best;
  }
}
