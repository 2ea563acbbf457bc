import { onAbort } from "../base/async.js";

type Release = () => void;

interface Waiter {
  /** Takes what it needs besides a slot, or nothing if that is not free yet. */
  acquire(): Release | undefined;
  admit(release: Release): void;
}

interface Queue {
  readonly limit: number;
  readonly waiting: Set<Waiter>;
  live: number;
}

/** One run's share of the slots. */
export interface RunSlots {
  /** Takes a slot and what `acquire` takes together. Rejects if the signal aborts first. */
  enter(signal: AbortSignal, acquire?: Waiter["acquire"]): Promise<Release>;
}

/** Hands out slots: within a run in order of arrival, and across runs in turn. Nobody is refused. */
export class Admission {
  /** The queues that have someone waiting; the one served longest ago comes first. */
  readonly #queues = new Set<Queue>();
  #live = 0;

  constructor(private readonly limit: number) {}

  /** A share of which at most `limit` are taken at once. */
  share(limit: number): RunSlots {
    const queue: Queue = { limit, waiting: new Set(), live: 0 };
    return { enter: (signal, acquire) => this.#enter(queue, signal, acquire) };
  }

  #enter(queue: Queue, signal: AbortSignal, acquire: Waiter["acquire"] = () => () => {}): Promise<Release> {
    return new Promise((resolve, reject) => {
      const waiter: Waiter = {
        acquire,
        admit(release) {
          stopListening();
          resolve(release);
        },
      };
      queue.waiting.add(waiter);
      this.#queues.add(queue);
      const stopListening = onAbort(signal, () => {
        this.#leave(queue, waiter);
        reject(signal.reason);
      });
      this.pump();
    });
  }

  /** Admits all who fit. Called whenever a slot or an owned path may have come free. */
  pump(): void {
    // A queue that is served goes to the back of the set, where this loop meets it again.
    for (const queue of this.#queues) {
      if (this.#live >= this.limit) return;
      if (queue.live < queue.limit) this.#admitFrom(queue);
    }
  }

  #admitFrom(queue: Queue): void {
    for (const waiter of queue.waiting) {
      const giveBack = waiter.acquire();
      if (!giveBack) continue;
      this.#live++;
      queue.live++;
      this.#leave(queue, waiter);
      if (this.#queues.delete(queue)) this.#queues.add(queue);
      waiter.admit(() => {
        this.#live--;
        queue.live--;
        giveBack();
        this.pump();
      });
      return;
    }
  }

  #leave(queue: Queue, waiter: Waiter): void {
    queue.waiting.delete(waiter);
    if (queue.waiting.size === 0) this.#queues.delete(queue);
  }
}
