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

/** Hides a set of secrets: each wherever it appears, but an ordinary word only where it is given as the password. */
export class Redactor {
  readonly #names = new Map<string, string>();
  readonly #patterns = new Map<string, string>();
  readonly #multiline = new Set<string>();
  #pattern: RegExp | undefined;

  add(secrets: Iterable<Secret>): void {
    for (const { name, value } of secrets) {
      const pattern = isOrdinary(value) ? asPassword(name, value) : literal(value);
      if (this.#patterns.has(pattern)) continue;
      this.#patterns.set(pattern, value);
      if (!this.#names.has(value)) this.#names.set(value, name);
      if (value.trim().includes("\n")) this.#multiline.add(value.trim());
      this.#pattern = undefined;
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
    if (this.#patterns.size === 0) return text;
    if (!this.#pattern) {
      const longestFirst = [...this.#patterns].sort(([, a], [, b]) => b.length - a.length);
      this.#pattern = new RegExp([REDACTION.source, ...longestFirst.map(([pattern]) => pattern)].join("|"), "g");
    }
    return text.replace(this.#pattern, (found) => {
      const name = this.#names.get(found);
      return name === undefined ? found : redaction(name);
    });
  }
}
