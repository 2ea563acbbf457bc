import { stripVTControlCharacters } from "node:util";
import { distance } from "fastest-levenshtein";

const CONTROLS = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;

/** Text that cannot move a terminal's cursor, restyle it or reorder what it shows. */
export const inert = (text: string): string => stripVTControlCharacters(text).replace(CONTROLS, "");

/** As safe as `inert`, but with nothing left out: for what a person is asked to approve. */
export const visible = (text: string): string =>
  text.replace(CONTROLS, (control) => `\\u{${control.charCodeAt(0).toString(16)}}`);

/** At most `length` code units from the start, without half of a character. */
export const startOfText = (text: string, length: number): string =>
  text.slice(0, (text.codePointAt(length - 1) ?? 0) > 0xffff ? length - 1 : length);

/** One inert line of at most `length` characters. */
export function oneLine(text: string, length = 100): string {
  const line = inert(startOfText(text, length * 4 + 200))
    .replace(/\s+/g, " ")
    .trim();
  return line.length > length ? `${startOfText(line, length - 1)}…` : line;
}

export const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** The known name that `name` is probably a misspelling of. */
export function closest(name: string, known: Iterable<string>): string | undefined {
  let best: string | undefined;
  let least = Math.min(4, Math.ceil(name.length / 3) + 1);
  for (const candidate of known) {
    const edits = distance(name.toLowerCase(), candidate.toLowerCase());
    if (edits < least) [best, least] = [candidate, edits];
  }
  return best;
}

/** Keeps the start and the end of a text within about `bytes`, and says how to get the rest. */
export function clip(text: string, bytes: number, remedy: string): string {
  if (text.length * 3 <= bytes || Buffer.byteLength(text) <= bytes) return text;
  const room = Math.max(0, bytes - Buffer.byteLength(remedy) - 50);
  const tailBytes = Math.floor(room / 3);
  // Bytes that are only a part of a character are decoded as U+FFFD.
  const start = Buffer.from(text.slice(0, room))
    .toString("utf8", 0, room - tailBytes)
    .replace(/\ufffd$/, "");
  const tail = Buffer.from(text.slice(text.length - tailBytes));
  const end = tail.toString("utf8", tail.length - tailBytes).replace(/^\ufffd{1,3}/, "");
  return `${start}\n[… ${Buffer.byteLength(text) - room} bytes cut. ${remedy}]\n${end}`;
}

const letters = (word: string): string => [...word].sort().join("");

/** The word that `written` is a slip of the finger for. Stricter than a suggestion, because it is acted on. */
export function meantWord(written: string, words: Iterable<string>): string | undefined {
  if (written.length < 3) return undefined;
  let twoEditsAway: string | undefined;
  for (const word of words) {
    if (Math.abs(word.length - written.length) > 2) continue;
    const edits = distance(written, word);
    if (edits <= 1) return word;
    if (edits > 2) continue;
    // With another start it may be the opposite, as `unallowed` is.
    if (letters(word) === letters(written) || (word.length >= 8 && word[0] === written[0])) twoEditsAway ??= word;
  }
  return twoEditsAway;
}
