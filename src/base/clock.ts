import { timerFor } from "./async.js";

/** A parameter wherever there is a deadline, so that its tests need not sleep. */
export interface Clock {
  now(): number;
  /** Returns the function that cancels it. */
  after(ms: number, fire: () => void): () => void;
}

/** Milliseconds since the epoch, on a clock that never jumps. */
export const now = (): number => performance.timeOrigin + performance.now();

export const systemClock: Clock = {
  now,
  after(ms, fire) {
    const timer = timerFor(ms, fire);
    return () => clearTimeout(timer);
  },
};
