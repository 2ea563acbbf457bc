import { setTimeout } from "node:timers/promises";
import { RetinueError } from "../base/errors.js";
import { lock } from "../base/lock.js";

const LONGEST_WAIT_MS = 120_000;

/** Runs `work` while no other process of Retinue writes a file in this workspace. */
export async function withWriteLock<T>(locks: string, work: () => Promise<T>): Promise<T> {
  const until = Date.now() + LONGEST_WAIT_MS;
  for (;;) {
    const unlock = lock(locks, "write");
    if (typeof unlock === "function") return work().finally(unlock);
    if (Date.now() > until) {
      throw new RetinueError(
        "busy",
        `Process ${unlock} has been writing here for two minutes. Let it end, or stop it.`,
      );
    }
    // At random, since two that try at once both give way.
    await setTimeout(1 + Math.random() * 10);
  }
}
