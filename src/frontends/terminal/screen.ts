import { clipped, type Frame, type Size, widthOf } from "./lines.js";

/** Events are drawn at this pace; keys at once. */
const FRAME_MS = 80;

const HIDE_CURSOR = "\x1b[?25l";
const SHOW_CURSOR = "\x1b[?25h";
const ERASE_ROW = "\x1b[K";
/** A terminal that knows these shows all that comes between them at once. */
const BEGIN_UPDATE = "\x1b[?2026h";
const END_UPDATE = "\x1b[?2026l";

const move = (count: number, direction: "up" | "right"): string =>
  count > 0 ? `\x1b[${count}${{ up: "A", right: "C" }[direction]}` : "";

/**
 * Erases the screen from this many rows above the cursor, and leaves the cursor there. It does so from the second column,
 * since tmux moves a screen that is erased from its top left corner into the scrollback.
 */
const eraseFrom = (rowsAbove: number): string => `\r${move(rowsAbove, "up")}${ERASE_ROW}${move(1, "right")}\x1b[J\r`;

const textOf = (lines: string[]): string => lines.map((line) => `${line}\n`).join("");

/** The terminal: a scrollback that only grows, and below it a live area that is always shorter than the screen. */
export class Screen {
  #isOpen = false;
  #frame: Frame = { lines: [] };
  #unprinted: string[] = [];
  #timer: NodeJS.Timeout | undefined;
  #isUrgent = false;

  constructor(private readonly draw: (size: Size) => Frame) {}

  get size(): Size {
    const { columns, rows } = process.stdout;
    // Terminals differ in what they do at the last column, and the live area ends on an empty row.
    return { columns: (columns || 80) - 1, rows: Math.max(1, (rows || 24) - 1) };
  }

  open(): void {
    this.#isOpen = true;
    process.stdout.on("resize", this.redraw);
    const { lines } = this.#nextFrame();
    this.#write(textOf([...this.#unprinted.splice(0), ...lines]));
  }

  /** Takes the live area away, and leaves the cursor where it began. */
  close(): void {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    clearTimeout(this.#timer);
    process.stdout.off("resize", this.redraw);
    process.stdout.write(eraseFrom(this.#rowsAboveCursor()) + SHOW_CURSOR + textOf(this.#unprinted.splice(0)));
  }

  readonly redraw = (): void => {
    this.close();
    this.open();
  };

  print(lines: string[]): void {
    for (const line of lines) this.#unprinted.push(line);
    this.refresh();
  }

  refresh(isUrgent = false): void {
    if (!this.#isOpen || this.#isUrgent || (this.#timer && !isUrgent)) return;
    clearTimeout(this.#timer);
    this.#isUrgent = isUrgent;
    this.#timer = setTimeout(() => this.#paint(), isUrgent ? 0 : FRAME_MS);
  }

  #paint(): void {
    const before = this.#frame;
    const { lines } = this.#nextFrame();
    const cursorRow = before.cursor?.y ?? before.lines.length;
    if (this.#unprinted.length === 0 && lines.length === before.lines.length) {
      const rows = lines.map((line, at) => (line === before.lines[at] ? "" : ERASE_ROW + line));
      this.#write(`\r${move(cursorRow, "up")}${textOf(rows)}`);
    } else this.#write(eraseFrom(cursorRow) + textOf([...this.#unprinted.splice(0), ...lines]));
  }

  /** `text` ends below the frame. It goes out with the cursor's moves in one write, so that nothing flickers. */
  #write(text: string): void {
    const { lines, cursor, isMoving } = this.#frame;
    const toCursor = cursor ? move(lines.length - cursor.y, "up") + move(cursor.x, "right") + SHOW_CURSOR : "";
    process.stdout.write(BEGIN_UPDATE + HIDE_CURSOR + text + toCursor + END_UPDATE);
    if (isMoving) this.refresh();
  }

  #nextFrame(): Frame {
    const { size } = this;
    // What is printed while drawing goes out with this frame.
    this.#isUrgent = true;
    const frame = this.draw(size);
    this.#isUrgent = false;
    this.#timer = undefined;
    const excess = Math.max(0, frame.lines.length - size.rows);
    const cursor = frame.cursor && { x: frame.cursor.x, y: Math.max(0, frame.cursor.y - excess) };
    this.#frame = { ...frame, lines: frame.lines.slice(excess).map((line) => clipped(line, size.columns)), cursor };
    return this.#frame;
  }

  /** Counts at today's width, since a terminal that is narrowed wraps what it shows. */
  #rowsAboveCursor(): number {
    const { lines, cursor = { x: 0, y: lines.length } } = this.#frame;
    const columns = this.size.columns + 1;
    const heightOf = (line: string): number => Math.ceil(widthOf(line.trimEnd()) / columns) || 1;
    return lines.slice(0, cursor.y).reduce((sum, line) => sum + heightOf(line), Math.floor(cursor.x / columns));
  }
}
