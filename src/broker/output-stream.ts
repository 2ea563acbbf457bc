import { readable } from "../exec/output.js";
import type { Caller } from "../tools/tool.js";

/** A call that ends sooner streams nothing. */
const INTERVAL_MS = 200;

/** The most characters in one piece. Of more, the last lines are sent. */
export const MOST_DELTA = 8000;

/** How much earlier text is redacted along with new lines, so that a private key is known by its first line. */
const LOOK_BACK = 32_000;

const MOST_UNREAD = 2 * LOOK_BACK;

export const LEFT_OUT = "[… output left out]\n";

/** Passes on a call's output while it runs: whole lines, redacted, in order, and at a bounded rate. */
export class OutputStream {
  #unread = "";
  /** The start of `#unread` was dropped. */
  #overflowed = false;
  /** Lines taken from `#unread` at `#takenAt` that have yet to be sent, and the text just before them. */
  #lines = "";
  #before = "";
  #takenAt: number | undefined;
  #hasGap = false;
  #timer: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(
    private readonly caller: Pick<Caller, "owner" | "scope" | "workspace" | "env">,
    private readonly send: (delta: string) => void,
  ) {}

  write(text: string): void {
    if (this.#isClosed) return;
    this.#unread += text;
    if (this.#unread.length > 2 * MOST_UNREAD) {
      this.#unread = this.#unread.slice(-MOST_UNREAD);
      this.#overflowed = true;
    }
    this.#schedule();
  }

  /** What has not been sent is dropped: the result follows at once. */
  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#timer);
  }

  #schedule(): void {
    // Output that cannot be checked for secrets is not shown. The result will say why.
    this.#timer ??= setTimeout(() => this.#flush().catch(() => this.close()), INTERVAL_MS);
  }

  async #flush(): Promise<void> {
    const { caller } = this;
    const { secrets } = caller.workspace;
    if (this.#takenAt === undefined) this.#takeLines();
    // The command may just have written the secret that it printed.
    if (this.#takenAt !== undefined && secrets.hasSearchedSince(this.#takenAt, caller)) {
      const { redacted, used } = await secrets.redactNext(this.#before, this.#lines, caller, caller.env);
      if (this.#isClosed) return;
      this.#before = (this.#before + this.#lines.slice(0, used)).slice(-LOOK_BACK);
      this.#lines = this.#lines.slice(used);
      this.#takenAt = undefined;
      this.#sendLast(redacted);
    }
    this.#timer = undefined;
    if (!this.#isClosed && (this.#takenAt !== undefined || endOfLines(this.#unread) > 0)) this.#schedule();
  }

  #takeLines(): void {
    const end = endOfLines(this.#unread);
    if (end === 0) return;
    const lines = readable(this.#unread.slice(0, end));
    this.#unread = this.#unread.slice(end);
    this.#takenAt = performance.now();
    if (this.#overflowed) {
      // They may begin inside a secret, so the first of them are never shown.
      const start = lines.indexOf("\n", LOOK_BACK) + 1 || lines.length;
      [this.#before, this.#lines] = [lines.slice(0, start), lines.slice(start)];
      [this.#overflowed, this.#hasGap] = [false, true];
    } else this.#lines += lines;
  }

  #sendLast(lines: string): void {
    const room = MOST_DELTA - LEFT_OUT.length;
    const start = lines.length > room ? lines.indexOf("\n", lines.length - room - 1) + 1 : 0;
    const delta = (this.#hasGap || start > 0 ? LEFT_OUT : "") + lines.slice(start);
    this.#hasGap = false;
    if (delta) this.send(delta);
  }
}

/** A carriage return ends a line too, unless a line feed may still follow it. */
const endOfLines = (text: string): number => Math.max(text.lastIndexOf("\n"), text.slice(0, -1).lastIndexOf("\r")) + 1;
