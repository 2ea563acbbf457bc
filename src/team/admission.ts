import { onAbort } from "../base/async.js";

type Release = () => void;

interface Waiter {
  /** Takes what it needs besides a slot, or nothing if that is not free yet. */
  claim(): Release | undefined;
  admit(release: Release): void;
}

/** One run's share of the slots. */
export class Lane {
  readonly waiting = new Set<Waiter>();
  live = 0;

  constructor(readonly limit: number) {}
}

/** Hands out slots: within a lane in order of arrival, and across lanes in turn. Nobody is refused. */
export class Admission {
  /** The lanes that have someone waiting; the one served longest ago comes first. */
  readonly #lanes = new Set<Lane>();
  #live = 0;

  constructor(private readonly limit: number) {}

  /** Takes a slot and the claim together. Rejects if the signal aborts first. */
  enter(lane: Lane, signal: AbortSignal, claim: Waiter["claim"] = () => () => {}): Promise<Release> {
    return new Promise((resolve, reject) => {
      const waiter: Waiter = {
        claim,
        admit(release) {
          stopListening();
          resolve(release);
        },
      };
      lane.waiting.add(waiter);
      this.#lanes.add(lane);
      const stopListening = onAbort(signal, () => {
        this.#leave(lane, waiter);
        reject(signal.reason);
      });
      this.pump();
    });
  }

  /** Admits all who fit. Called whenever a slot or a claim may have come free. */
  pump(): void {
    // A lane that is served goes to the back of the set, where this loop meets it again.
    for (const lane of this.#lanes) {
      if (this.#live >= this.limit) return;
      if (lane.live < lane.limit) this.#admitFrom(lane);
    }
  }

  #admitFrom(lane: Lane): void {
    for (const waiter of lane.waiting) {
      const unclaim = waiter.claim();
      if (!unclaim) continue;
      this.#live++;
      lane.live++;
      this.#leave(lane, waiter);
      if (this.#lanes.delete(lane)) this.#lanes.add(lane);
      waiter.admit(() => {
        this.#live--;
        lane.live--;
        unclaim();
        this.pump();
      });
      return;
    }
  }

  #leave(lane: Lane, waiter: Waiter): void {
    lane.waiting.delete(waiter);
    if (lane.waiting.size === 0) this.#lanes.delete(lane);
  }
}
