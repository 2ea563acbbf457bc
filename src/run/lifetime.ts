import { sharedController } from "../base/async.js";
import { messageOf } from "../base/errors.js";
import type { Recorder } from "../journal/recorder.js";

/** A run's work outside its turns, which must end before the journal is closed. */
export class Lifetime {
  readonly #pending = new Set<Promise<unknown>>();
  readonly #ending = sharedController();
  /** Aborts when the run begins to close. */
  readonly signal: AbortSignal = this.#ending.signal;

  constructor(
    private readonly recorder: Recorder,
    readonly assertOpen: () => void,
  ) {}

  /** A failure becomes a notice. */
  track(work: Promise<unknown>): void {
    const done: Promise<unknown> = work
      .catch((error) => this.recorder.notice({ message: messageOf(error) }))
      .then(() => this.#pending.delete(done));
    this.#pending.add(done);
  }

  end(): void {
    this.#ending.abort();
  }

  async settled(): Promise<void> {
    await Promise.all(this.#pending);
  }
}
