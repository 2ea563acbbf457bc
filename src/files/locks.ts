import { isInside } from "../base/paths.js";

export const overlap = (a: string, b: string): boolean => isInside(a, b) || isInside(b, a);

/** Runs work on overlapping paths one after another, in the order in which it was asked for. */
export class PathLocks {
  readonly #held = new Set<{ paths: readonly string[]; done: Promise<void> }>();

  async run<T>(paths: readonly string[], work: () => T | Promise<T>): Promise<T> {
    const ahead = [...this.#held].filter((held) => held.paths.some((a) => paths.some((b) => overlap(a, b))));
    let finish = () => {};
    const lock = { paths, done: new Promise<void>((resolve) => (finish = resolve)) };
    this.#held.add(lock);
    try {
      for (const { done } of ahead) await done;
      return await work();
    } finally {
      this.#held.delete(lock);
      finish();
    }
  }
}
