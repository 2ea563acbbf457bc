import { availableParallelism } from "node:os";
import { performance } from "node:perf_hooks";

/** Above this share of busy time, the main thread has all the work that it can take. */
const BUSY = 0.5;
/** An actor that calls less often than this spends its time waiting, whatever keeps the main thread busy. */
const BRISK_CALL_MS = 40;
const LOOK_AGAIN_MS = 10;
const PATIENCE_MS = 50;

/**
 * Decides when a waiting actor gets a new thread. One costs about 20 ms and 8 MB, and helps only while the actors that
 * have threads are waiting for something. When they keep the main thread busy instead, one of them soon frees its own.
 */
export class Pace {
  readonly #cores = availableParallelism();
  #load = performance.eventLoopUtilization();
  #calls = 0;
  #isBusy = false;
  #servedAt = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly lookAgain: () => void) {}

  /** An actor has been given a thread. */
  served(): void {
    this.#servedAt = performance.now();
  }

  /** An actor has sent a message. */
  readonly heard = (): void => {
    this.#calls++;
  };

  /** If not, `lookAgain` is called when the answer may have changed. */
  mayStartThread(threads: number, starting: number): boolean {
    if (starting >= this.#cores) return false;
    if (threads <= this.#cores) return true;
    const { active, idle, utilization } = performance.eventLoopUtilization(this.#load);
    if (active + idle >= LOOK_AGAIN_MS) {
      this.#isBusy = utilization > BUSY && this.#calls / threads > (active + idle) / BRISK_CALL_MS;
      this.#calls = 0;
      this.#load = performance.eventLoopUtilization();
    }
    if (!this.#isBusy || performance.now() - this.#servedAt > PATIENCE_MS) return true;
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.lookAgain();
    }, LOOK_AGAIN_MS);
    return false;
  }
}
