import { onTestFinished, vi } from "vitest";
import { systemClock } from "../../src/base/clock.js";

/** For this test, the deadlines of actors and their steps pass only when `advance` is called. */
export function stoppedClock() {
  const clock = manualClock();
  const realNow = performance.now.bind(performance);
  const spies = [
    vi.spyOn(systemClock, "now").mockImplementation(clock.now),
    vi.spyOn(systemClock, "after").mockImplementation(clock.after),
    vi.spyOn(performance, "now").mockImplementation(() => realNow() + clock.now()),
  ];
  onTestFinished(() => {
    for (const spy of spies) spy.mockRestore();
  });
  return clock;
}

/** A `Clock` that moves only when `advance` is called. */
export function manualClock() {
  let time = 0;
  const timers = new Set();
  return {
    now: () => time,
    after(ms, fire) {
      const timer = { at: time + Math.max(0, ms), fire };
      timers.add(timer);
      return () => timers.delete(timer);
    },
    advance(ms) {
      const until = time + ms;
      for (;;) {
        const [due] = [...timers].filter(({ at }) => at <= until).sort((a, b) => a.at - b.at);
        if (!due) break;
        timers.delete(due);
        time = due.at;
        due.fire();
      }
      time = until;
    },
    pending: () => timers.size,
  };
}
