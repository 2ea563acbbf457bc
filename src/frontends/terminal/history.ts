import { appendFileSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { inert } from "../../base/text.js";
import type { Project } from "../../index.js";

const MOST_BYTES = 2 ** 20;
/** A longer prompt can be recalled until Retinue exits, and is not stored. */
const LONGEST_STORED = 20_000;

/** What the person has sent in this workspace. It is a convenience, so a file that cannot be used stops nothing. */
export class PromptHistory {
  readonly #file: string;
  #loaded: string[] | undefined;
  /** How far back the person has gone, and what they had typed before. */
  #back = 0;
  #draft = "";

  constructor(private readonly place: Pick<Project["place"], "root" | "retinueHome">) {
    this.#file = join(place.retinueHome, "history.jsonl");
  }

  /** Oldest first. */
  get entries(): string[] {
    this.#loaded ??= this.#lines().flatMap((line) => {
      try {
        const { root, text } = JSON.parse(line);
        return root === this.place.root ? inert(text) : [];
      } catch {
        return [];
      }
    });
    return this.#loaded;
  }

  add(text: string): void {
    this.#back = 0;
    if (this.entries.at(-1) === text) return;
    this.entries.push(text);
    if (text.length > LONGEST_STORED) return;
    try {
      mkdirSync(dirname(this.#file), { recursive: true, mode: 0o700 });
      appendFileSync(this.#file, `${JSON.stringify({ root: this.place.root, text })}\n`, { mode: 0o600 });
      if (statSync(this.#file).size <= MOST_BYTES) return;
      const lines = this.#lines();
      writeFileSync(this.#file, lines.slice(lines.length >> 1).join("\n"));
    } catch {}
  }

  /** The prompt `by` steps further back than `current`, if there is one. */
  step(by: 1 | -1, current: string): string | undefined {
    if (this.#back > 0 && current !== this.entries.at(-this.#back)) this.#back = 0;
    const back = this.#back + by;
    if (back < 0 || back > this.entries.length) return undefined;
    if (this.#back === 0) this.#draft = current;
    this.#back = back;
    return back === 0 ? this.#draft : this.entries.at(-back);
  }

  #lines(): string[] {
    try {
      return readFileSync(this.#file, "utf8").split("\n");
    } catch {
      return [];
    }
  }
}
