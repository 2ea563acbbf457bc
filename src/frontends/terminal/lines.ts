// Text as rows of a given width. `chop` and `fit` take only text that is not styled yet.
import { inert, oneLine } from "../../base/text.js";
import { plain, type Style } from "./style.js";

export interface Size {
  columns: number;
  rows: number;
}

export interface Frame {
  lines: string[];
  cursor?: { x: number; y: number };
  /** It changes with time alone, so it is to be drawn again soon. */
  isMoving?: boolean;
}

// Loaded on first use: their pattern of every emoji takes longer to compile than the rest of Retinue takes to load.
const stringWidth = (text: string): number => (require("string-width") as typeof import("string-width")).default(text);
const wrapAnsi: typeof import("wrap-ansi").default = (...args) => require("wrap-ansi").default(...args);

/** Latin text, punctuation, arrows and box drawing: a column for each character. */
const NARROW = /^[ -~\xa1-\xac\xae-\u024f\u2010-\u2027\u2030-\u205e\u2190-\u21ff\u2500-\u25fc✓✗☐]*$/;
/** The usual characters of Chinese, Japanese and Korean: two columns each. */
const WIDE = /[\u3000-\u3029\u3041-\u3096\u30a1-\u30fc\u4e00-\u9fff\uac00-\ud7a3\uff01-\uff60]/g;
/** A longer line is data rather than prose, and too slow to break between words. */
const LONG_LINE = 5000;

let segmenter: Intl.Segmenter | undefined;

/** What a person takes for single characters. */
export function* graphemes(text: string): Generator<string> {
  if (NARROW.test(text.replace(WIDE, ""))) return yield* text;
  segmenter ??= new Intl.Segmenter();
  for (let start = 0; start < text.length; ) {
    const parts = Array.from(segmenter.segment(text.slice(start, start + 256)), ({ segment }) => segment);
    // The last may go on in the next piece.
    if (start + 256 < text.length && parts.length > 1) parts.pop();
    for (const part of parts) start += part.length;
    yield* parts;
  }
}

export function widthOf(text: string): number {
  const bare = text.includes("\x1b") ? inert(text) : text;
  const narrowed = bare.replace(WIDE, "  ");
  return NARROW.test(narrowed) ? narrowed.length : stringWidth(bare);
}

export const untabbed = (text: string): string => text.replaceAll("\t", "    ");

/** Breaks one line wherever the row is full, so that every space stays where it is. */
export function chop(line: string, columns: number): string[] {
  const step = Math.max(1, columns);
  if (NARROW.test(line)) {
    return Array.from({ length: Math.ceil(line.length / step) || 1 }, (_, row) =>
      line.slice(row * step, (row + 1) * step),
    );
  }
  const rows = [""];
  let used = 0;
  for (const character of graphemes(line)) {
    const width = widthOf(character);
    if (used > 0 && used + width > step) {
      rows.push("");
      used = 0;
    }
    rows[rows.length - 1] += character;
    used += width;
  }
  return rows;
}

export const chopped = (text: string, columns: number, style: Style = plain): string[] =>
  untabbed(text)
    .split("\n")
    .flatMap((line) => chop(line, columns))
    .map(style);

/** Breaks between words. The rest of an indented line is indented too. */
export function wrap(text: string, columns: number): string[] {
  return untabbed(text)
    .split("\n")
    .flatMap((line) => {
      if (line.length > LONG_LINE) return chop(inert(line), columns);
      if (widthOf(line) <= columns) return line;
      const margin = " ".repeat(Math.min(line.search(/[^ ]|$/), columns >> 1));
      const rows = wrapAnsi(line, Math.max(2, columns - margin.length), { hard: true }).split("\n");
      return rows.map((row) => margin + row);
    });
}

/** Cuts one inert line out of any text. */
export function fit(text: string, columns: number): string {
  if (columns < 1) return "";
  const line = oneLine(text, columns * 2);
  if (widthOf(line) <= columns) return line;
  const [start = ""] = chop(line, columns - 1);
  return widthOf(start) < columns ? `${start}…` : "…";
}

export const clipped = (line: string, columns: number): string =>
  widthOf(line) <= columns
    ? line
    : (wrapAnsi(line, columns, { hard: true, wordWrap: false, trim: false }).split("\n")[0] as string);

export const pad = (text: string, columns: number): string => text + " ".repeat(Math.max(0, columns - widthOf(text)));

/** Puts `mark` before the first row, and as much space before the others. */
export function hang(mark: string, rows: string[]): string[] {
  const margin = " ".repeat(widthOf(mark));
  return rows.map((row, index) => (index === 0 ? mark + row : row && margin + row));
}

/** The first row of a window of `height` rows that shows row `index` of `count`. */
export const windowStart = (index: number, count: number, height: number): number =>
  Math.max(0, Math.min(index - (height >> 1), count - height));

export function stack(...parts: (Frame | string[])[]): Frame {
  const whole: Frame = { lines: [] };
  for (const part of parts) {
    const { lines, cursor }: Frame = Array.isArray(part) ? { lines: part } : part;
    if (cursor) whole.cursor = { x: cursor.x, y: cursor.y + whole.lines.length };
    whole.lines.push(...lines);
  }
  return whole;
}
