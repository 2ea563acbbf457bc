// Keeps a page's size bounded, however large the run.
import { clip, inert, visible } from "../../base/text.js";
import type { Excerpt } from "./data.js";

export const NAME_BYTES = 200;

/** With no `<` in it, JSON can neither end its script element nor open a comment there. */
export const embedded = (value: unknown): string => JSON.stringify(value).replaceAll("<", "\\u003c");

export const sizeOf = (value: unknown): number => Buffer.byteLength(embedded(value));

/** Shortens texts and lists, and remembers whether it had to. */
export class Truncator {
  hasCut = false;

  /** Prose or output, without colour codes and the like. */
  text(text: string, bytes: number): string {
    return this.#fit(text, bytes, inert);
  }

  /** A command, a path or a name, in which nothing may be hidden. */
  literal(text: string, bytes: number): string {
    return this.#fit(text, bytes, visible);
  }

  /** As `literal`, but a file's CRLF line ends are no news. */
  diff(text: string, bytes: number): string {
    return this.#fit(text, bytes, (kept) => visible(kept.replaceAll("\r\n", "\n")), "For all of it: retinue runs diff");
  }

  list<Item>(bytes: number, items: Iterable<Item> = []): HeadAndTail<Item> {
    const list = new HeadAndTail<Item>(bytes, this);
    for (const item of items) list.add(item);
    return list;
  }

  #fit(text: string, bytes: number, show: (text: string) => string, remedy = "The journal has it all."): string {
    for (let limit = bytes; ; limit >>= 1) {
      const kept = clip(text, limit, remedy);
      const shown = show(kept);
      this.hasCut ||= kept !== text;
      // Escapes can make a text several times longer in the file.
      if (shown.length * 6 <= bytes || limit < 100 || sizeOf(shown) <= bytes * 1.5) return shown;
    }
  }
}

/** Keeps the first and the last items of a list that fit in `bytes`. */
export class HeadAndTail<Item> {
  readonly #head: Item[] = [];
  readonly #tail: { item: Item; size: number }[] = [];
  #used = 0;
  #leftOut = 0;

  constructor(
    private readonly bytes: number,
    private readonly truncator: Truncator,
  ) {}

  add(item: Item): void {
    const size = sizeOf(item);
    this.#used += size;
    if (this.#tail.length === 0 && this.#used <= this.bytes / 2) this.#head.push(item);
    else this.#tail.push({ item, size });
    while (this.#used > this.bytes && this.#tail.length > 1) {
      this.#used -= this.#tail.shift()?.size ?? 0;
      this.#leftOut++;
      this.truncator.hasCut = true;
    }
  }

  get excerpt(): Excerpt<Item> {
    return { head: this.#head, leftOut: this.#leftOut, tail: this.#tail.map(({ item }) => item) };
  }
}
