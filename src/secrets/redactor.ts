import { REDACTION, redaction } from "./mark.js";
import { isOrdinary, type Secret } from "./values.js";

const literal = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");

/** Matches a value only where it is given for `name`, or as the password of a URL. */
function asPassword(name: string, value: string): string {
  const quote = `\\\\?["']`;
  const sign = "\\s{0,3}[=:]\\s{0,3}";
  // In source code, `password = secret` assigns a variable.
  const lead = /[a-z]/.test(name) ? `(?:=|${sign}${quote})` : `${sign}(?:${quote})?`;
  const given = `(?<![\\w.])${literal(name)}(?:${quote})?${lead}|://[^\\s:/@]{0,100}:`;
  return `${literal(value)}(?<=(?:${given})${literal(value)})(?![\\w.(-])`;
}

/** Past so many values, it is quicker to look up each piece of the text than to search for each value. */
const FEW = 100;
const PIECE = 4;

/** Hides a set of secrets: each wherever it appears, but an ordinary word only where it is given as the password. */
export class Redactor {
  /** The names of each value. */
  readonly #names = new Map<string, Set<string>>();
  /** The values by their last piece, as tokens share their first. Shorter ones are under the empty string. */
  readonly #byEnd = new Map<string, string[]>();
  readonly #multiline = new Set<string>();

  add(secrets: Iterable<Secret>): void {
    for (const { name, value } of secrets) {
      if (this.#names.get(value)?.add(name)) continue;
      this.#names.set(value, new Set([name]));
      const end = value.length < PIECE ? "" : value.slice(-PIECE);
      if (!this.#byEnd.get(end)?.push(value)) this.#byEnd.set(end, [value]);
      if (value.trim().includes("\n")) this.#multiline.add(value.trim());
    }
  }

  /** How much of `lines` is clear of any secret of several lines that may go on after them. It ends with a line. */
  settledLength(lines: string): number {
    for (const value of this.#multiline) {
      for (let end = value.indexOf("\n") + 1; end > 0 && end < value.length; end = value.indexOf("\n", end) + 1) {
        if (!lines.endsWith(value.slice(0, end))) continue;
        const earlier = lines.slice(0, -end);
        return this.settledLength(earlier.slice(0, earlier.lastIndexOf("\n") + 1));
      }
    }
    return lines.length;
  }

  redact(text: string): string {
    // One pattern for thousands of values would take seconds, so it has only those that are there.
    const present = this.#candidatesIn(text).filter((value) => text.includes(value));
    if (present.length === 0) return text;
    const namesOf = (value: string) => [...(this.#names.get(value) ?? [])];
    const patterns = present
      .sort((a, b) => b.length - a.length)
      .flatMap((value) => {
        if (!isOrdinary(value)) return literal(value);
        // Without its name, it can only be the password of a URL, which any of its patterns finds.
        const names = namesOf(value).filter((name, at) => at === 0 || text.includes(name));
        return names.map((name) => asPassword(name, value));
      });
    return text.replace(new RegExp([REDACTION.source, ...patterns].join("|"), "g"), (found) => {
      const [name] = namesOf(found);
      return name === undefined ? found : redaction(name);
    });
  }

  #candidatesIn(text: string): string[] {
    if (this.#names.size <= FEW) return [...this.#names.keys()];
    const lists = new Set([this.#byEnd.get("")]);
    for (let at = 0; at + PIECE <= text.length; at++) lists.add(this.#byEnd.get(text.slice(at, at + PIECE)));
    return [...lists].flatMap((values) => values ?? []);
  }
}
