import { onTestFinished, vi } from "vitest";

export const until = (holds) => vi.waitUntil(holds, { timeout: 50_000, interval: 5 });

/** Counts the worker threads that start during this test. */
export function countThreads() {
  const count = { started: 0, live: 0, peak: 0 };
  const started = (thread) => {
    count.started++;
    count.peak = Math.max(count.peak, ++count.live);
    thread.once("exit", () => count.live--);
  };
  process.on("worker", started);
  onTestFinished(() => void process.off("worker", started));
  return count;
}
