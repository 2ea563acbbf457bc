import { Condition } from "../base/async.js";
import { RetinueError } from "../base/errors.js";
import type { RunEvent } from "../protocol/events.js";

const MOST_UNREAD_EVENTS = 10_000;

type Listener = (event: RunEvent) => void;

/** Hands a run's events to its listeners, in one order for all of them. */
export class Feed {
  readonly #listeners = new Set<Listener>();
  readonly #backlog: RunEvent[] = [];
  readonly #changed = new Condition();
  #ended = false;

  on(listener: Listener): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  publish(event: RunEvent): void {
    // A listener may cause another event, which waits until all have heard this one.
    if (this.#backlog.push(event) > 1) return;
    for (const next of this.#backlog) {
      for (const listener of this.#listeners) {
        try {
          listener(next);
        } catch (error) {
          // As with an EventTarget: the listener's fault is its program's, and must not derail the run's own code.
          queueMicrotask(() => {
            throw error;
          });
        }
      }
    }
    this.#backlog.length = 0;
  }

  end(): void {
    this.#ended = true;
    this.#changed.notify();
  }

  events(): AsyncIterable<RunEvent> {
    const unread: RunEvent[] = [];
    let overflowed = false;
    const stopListening = this.on((event) => {
      overflowed = unread.length >= MOST_UNREAD_EVENTS;
      if (overflowed) stopListening();
      else unread.push(event);
      this.#changed.notify();
    });
    const next = (): Promise<void> => this.#changed.until(() => unread.length > 0 || overflowed || this.#ended);
    return (async function* () {
      try {
        for (await next(); unread.length > 0; await next()) yield* unread.splice(0);
      } finally {
        stopListening();
      }
      if (overflowed) {
        const problem = `The reader fell ${MOST_UNREAD_EVENTS} events behind. Read faster, or listen with on().`;
        throw new RetinueError("events_overflow", problem);
      }
    })();
  }
}
