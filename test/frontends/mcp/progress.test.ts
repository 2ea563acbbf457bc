import { expect, onTestFinished, test, vi } from "vitest";
import { Progress } from "../../../src/frontends/mcp/progress.js";

test("a quiet call repeats its last line until it ends, but not without bound to a client that does not read", () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const sent = [];
  const progress = new Progress((count, message) => new Promise(() => sent.push([count, message])));
  progress.update("worker-1", "started on m");
  vi.advanceTimersByTime(5000);
  expect(sent).toEqual([1, 2].map((count) => [count, "worker-1 started on m"]));
  vi.advanceTimersByTime(3_600_000);
  progress.end();
  expect([sent.length, vi.getTimerCount()]).toEqual([64, 0]);
});
