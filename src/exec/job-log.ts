import { readable } from "./output.js";

/** At least this many of the last characters are kept, and at most twice as many. Nothing goes to disk. */
export const KEPT_CHARACTERS = 256_000;

/** How much earlier text is redacted along with new lines, so that a private key is known by its first line. */
const LOOK_BACK = 32_000;

/** An unfinished line that is shown all the same. Any other may end in half of a secret. */
const PROMPT = /[\s:?>\])$#]$|\.\.\.$/;

/** Redacts `lines`, which follow `before`, as far as it can without knowing what comes next. */
export type Redact = (before: string, lines: string) => Promise<{ redacted: string; used: number }>;

const afterLastLine = (text: string): number => Math.max(text.lastIndexOf("\n"), text.lastIndexOf("\r")) + 1;

/** The end of what a job has printed. Places count characters from its very start. */
export class JobLog {
  #text = "";
  #dropped = 0;
  #isComplete = false;

  get end(): number {
    return this.#dropped + this.#text.length;
  }

  add(text: string): void {
    this.#text += text;
    if (this.#text.length <= 2 * KEPT_CHARACTERS) return;
    this.#dropped += this.#text.length - KEPT_CHARACTERS;
    this.#text = this.#text.slice(-KEPT_CHARACTERS);
  }

  complete(): void {
    this.#isComplete = true;
  }

  /** What is kept from `place` on, not redacted. */
  since(place: number): string {
    return readable(this.#text.slice(Math.max(0, place - this.#dropped)));
  }

  /** The last lines from `place` on that fit in `bytes`, and the place to go on from. */
  async read(place: number, bytes: number, redact: Redact): Promise<{ text: string; next: number }> {
    // The job goes on, and may end, while this waits for the redaction.
    const [all, dropped, isComplete] = [this.#text, this.#dropped, this.#isComplete];
    const isWhole = isComplete || PROMPT.test(readable(all.slice(-100)));
    const end = isWhole ? all.length : afterLastLine(all);
    const wanted = place - dropped;
    if (end <= wanted) return { text: "", next: place };
    let start = Math.max(wanted, end - bytes, dropped > 0 ? LOOK_BACK : 0);
    for (let over = 1; over > 0; start += Math.max(0, Math.ceil(over / 3))) {
      over = Buffer.byteLength(all.slice(start, end)) - bytes;
    }
    if (start > wanted) start += all.slice(start, end - 1).indexOf("\n") + 1;
    const lines = readable(all.slice(start, end));
    const { redacted, used } = await redact(readable(all.slice(Math.max(0, start - LOOK_BACK), start)), lines);
    // The start of a secret of several lines is held back, and all is read again once the rest has come.
    if (used < lines.length && !isComplete) return { text: "", next: place };
    const gap = start > wanted ? `[… ${start - wanted} characters left out]\n` : "";
    return { text: gap + redacted + lines.slice(used), next: dropped + end };
  }
}
