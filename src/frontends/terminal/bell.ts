import { oneLine } from "../../base/text.js";

/** Someone who pressed a key this recently is looking at the screen. */
const PRESENT_MS = 2000;

/** Calls the person back. The terminal's own settings decide whether that is a sound, a mark or a notification. */
export class Bell {
  #keyAt = 0;
  #timer: NodeJS.Timeout | undefined;

  keyPressed(): void {
    this.#keyAt = performance.now();
    clearTimeout(this.#timer);
  }

  /** Not if they press a key first, or it is no longer `wanted` by then. */
  ring(message: string, wanted: () => boolean): void {
    clearTimeout(this.#timer);
    // OSC 9 is a desktop notification where it is known, and is ignored elsewhere.
    const ring = () => wanted() && process.stdout.write(`\x1b]9;Retinue: ${oneLine(message)}\x1b\\\x07`);
    this.#timer = setTimeout(ring, Math.max(0, this.#keyAt + PRESENT_MS - performance.now())).unref();
  }
}
