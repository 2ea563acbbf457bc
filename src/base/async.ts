import { setMaxListeners } from "node:events";

export type Awaitable<T> = T | Promise<T>;

/** Timers fire at once when they are set beyond this. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** A timer for any span: one that has passed, which Node warns of, and one that has no end. */
export const timerFor = (ms: number, fire: () => void): NodeJS.Timeout =>
  setTimeout(fire, Math.min(LONGEST_TIMER_MS, Math.max(0, ms)));

/** A controller whose signal may have any number of listeners without a warning. */
export function sharedController(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  // Keeps the real listener in place, which `onAbort` would otherwise add and remove for every call.
  onAbort(controller.signal, () => {});
  return controller;
}

/** One real listener serves all of a signal's, so a host's signal can be shared by any number of runs without a warning. */
const abortListeners = new WeakMap<AbortSignal, Set<() => void>>();

function tellListeners(this: AbortSignal): void {
  for (const listener of abortListeners.get(this) ?? []) listener();
}

/** Calls `listener` when the signal aborts, or at once if it has. Returns the function that stops listening. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (!signal || signal.aborted) {
    if (signal) listener();
    return () => {};
  }
  const listeners = abortListeners.get(signal) ?? new Set();
  if (listeners.size === 0) signal.addEventListener("abort", tellListeners);
  abortListeners.set(signal, listeners.add(listener));
  return () => {
    // Node never collects a combined or timed signal that still has a listener.
    if (listeners.delete(listener) && listeners.size === 0) signal.removeEventListener("abort", tellListeners);
  };
}

/** Gives up on `work`, with the signal's reason, `graceMs` after the signal aborts. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal, graceMs = 0): Promise<T> {
  return new Promise((resolve, reject) => {
    let timer: NodeJS.Timeout | undefined;
    const stopListening = onAbort(signal, () => {
      timer = setTimeout(() => reject(signal.reason), graceMs);
    });
    work.then(resolve, reject).finally(() => {
      stopListening();
      clearTimeout(timer);
    });
  });
}

/** Wakes whoever waits for a condition to look at it again. */
export class Condition {
  readonly #listeners = new Set<() => void>();

  notify(): void {
    for (const listener of this.#listeners) listener();
  }

  /** Resolves once `holds` is true at a `notify`, or the signal aborts. */
  until(holds: () => boolean, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      if (holds() || signal?.aborted) return resolve();
      const look = (): void => {
        if (!holds() && !signal?.aborted) return;
        this.#listeners.delete(look);
        stopListening();
        resolve();
      };
      const stopListening = onAbort(signal, look);
      this.#listeners.add(look);
    });
  }
}
