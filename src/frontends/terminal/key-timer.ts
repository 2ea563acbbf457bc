/**
 * Times a pause in the typing. Keys carry no time, and a process that has stalled reads them late, so a clock would take
 * the stall for a pause. This ends only once the keys that came before its end have been read.
 */
export class KeyTimer {
  #timer: NodeJS.Timeout | undefined;
  #immediate: NodeJS.Immediate | undefined;

  constructor(
    private readonly ms: number,
    private readonly onEnd: () => void,
  ) {}

  get isRunning(): boolean {
    return this.#immediate !== undefined;
  }

  /** Counts from when the frame that is being drawn has been written. */
  restart(): void {
    const end = (): void => {
      this.stop();
      this.onEnd();
    };
    this.stop();
    this.#immediate = setImmediate(() => {
      // Node reads its input between timers and immediates.
      this.#timer = setTimeout(() => (this.#immediate = setImmediate(end)), this.ms).unref();
    });
  }

  stop(): void {
    clearTimeout(this.#timer);
    clearImmediate(this.#immediate);
    this.#immediate = undefined;
  }
}
