import { Writable } from "node:stream";
import { createLogUpdate } from "log-update";
import { clipped, type Frame, type Size, widthOf } from "./lines.js";

/** Events are drawn at this pace; keys at once. */
const FRAME_MS = 80;

const HIDE_CURSOR = "\x1b[?25l";
const SHOW_CURSOR = "\x1b[?25h";
const ERASE_BELOW = "\x1b[J";
/** A terminal that knows these shows all that comes between them at once. */
const BEGIN_UPDATE = "\x1b[?2026h";
const END_UPDATE = "\x1b[?2026l";

const move = (count: number, direction: "up" | "down" | "right"): string =>
  count > 0 ? `\x1b[${count}${{ up: "A", down: "B", right: "C" }[direction]}` : "";

/** The terminal: a scrollback that only grows, and below it a live area that is always shorter than the screen. */
export class Screen {
  /** Set while the live area is shown. */
  #repaint: ReturnType<typeof createLogUpdate> | undefined;
  /** The new scrollback, the live area and the cursor's moves go out in one write, so that nothing flickers. */
  #output = "";
  #frame: Frame = { lines: [] };
  #unprinted: string[] = [];
  #timer: NodeJS.Timeout | undefined;
  #isUrgent = false;

  constructor(private readonly draw: (size: Size) => Frame) {}

  get size(): Size {
    const { columns, rows } = process.stdout;
    // Terminals differ in what they do at the last column, and log-update ends on an empty row.
    return { columns: (columns || 80) - 1, rows: Math.max(1, (rows || 24) - 1) };
  }

  open(): void {
    const { columns, rows } = this.size;
    const collector = new Writable({
      decodeStrings: false,
      write: (text, _, done) => {
        this.#output += text;
        done();
      },
    });
    const options = { showCursor: true, defaultWidth: columns + 1, defaultHeight: rows + 1 };
    this.#repaint = createLogUpdate(collector, options);
    this.#frame = { lines: [] };
    process.stdout.on("resize", this.redraw);
    this.#paint();
  }

  /** Takes the live area away, and leaves the cursor where it began. */
  close(): void {
    if (!this.#repaint) return;
    this.#repaint = undefined;
    clearTimeout(this.#timer);
    process.stdout.off("resize", this.redraw);
    process.stdout.write(
      `\r${move(this.#rowsAboveCursor(), "up")}${ERASE_BELOW}${SHOW_CURSOR}${this.#takeUnprinted()}`,
    );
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
    if (!this.#repaint || this.#isUrgent || (this.#timer && !isUrgent)) return;
    clearTimeout(this.#timer);
    this.#isUrgent = isUrgent;
    this.#timer = setTimeout(() => this.#paint(), isUrgent ? 0 : FRAME_MS);
  }

  #paint(): void {
    // What is printed while drawing goes out with this frame.
    this.#isUrgent = true;
    const [before, frame] = [this.#frame, this.#nextFrame()];
    this.#frame = frame;
    this.#timer = undefined;
    this.#isUrgent = false;
    // log-update starts and ends below its text.
    this.#output = before.cursor ? `\r${move(before.lines.length - before.cursor.y, "down")}` : "";
    // It rewrites only the rows that changed, and loses its place if their number changes or the last of them is empty.
    if (this.#unprinted.length > 0 || frame.lines.length !== before.lines.length) this.#repaint?.clear();
    // Its `persist` would cut these to the screen's height.
    this.#output += this.#takeUnprinted();
    this.#repaint?.(frame.lines.map((line) => line || " ").join("\n"));
    const { lines, cursor } = frame;
    if (cursor) this.#output += move(lines.length - cursor.y, "up") + move(cursor.x, "right") + SHOW_CURSOR;
    process.stdout.write(BEGIN_UPDATE + HIDE_CURSOR + this.#output + END_UPDATE);
    if (frame.isMoving) this.refresh();
  }

  #nextFrame(): Frame {
    const { size } = this;
    const frame = this.draw(size);
    const excess = Math.max(0, frame.lines.length - size.rows);
    const cursor = frame.cursor && { x: frame.cursor.x, y: Math.max(0, frame.cursor.y - excess) };
    return { ...frame, lines: frame.lines.slice(excess).map((line) => clipped(line, size.columns)), cursor };
  }

  #takeUnprinted(): string {
    return this.#unprinted
      .splice(0)
      .map((line) => `${line}\n`)
      .join("");
  }

  /** Counts at today's width, since a terminal that is narrowed wraps what it shows. */
  #rowsAboveCursor(): number {
    const { lines, cursor = { x: 0, y: lines.length } } = this.#frame;
    const columns = this.size.columns + 1;
    const heightOf = (line: string): number => Math.ceil(widthOf(line.trimEnd()) / columns) || 1;
    return lines.slice(0, cursor.y).reduce((sum, line) => sum + heightOf(line), Math.floor(cursor.x / columns));
  }
}
