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
