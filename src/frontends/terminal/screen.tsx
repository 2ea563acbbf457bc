import { type Instance, render, Transform, useCursor, useStdout } from "ink";
import { clipped, type Frame, type Size, widthOf } from "./lines.js";

/** Events are drawn at this pace; keys at once. */
const FRAME_MS = 80;

type Print = (text: string) => void;

function LiveArea({ frame, printer }: { frame: Frame; printer: { print?: Print } }) {
  printer.print = useStdout().write;
  useCursor().setCursorPosition(frame.cursor);
  // The rows fit already. As children, ink would measure each new one, and keep it in a cache for ever.
  const placeholders = frame.lines.map(() => "-").join("\n");
  return <Transform transform={(_, row) => frame.lines[row] ?? ""}>{placeholders}</Transform>;
}

/** The terminal: a scrollback that only grows, and below it a live area that is always shorter than the screen. */
export class Screen {
  readonly #printer: { print?: Print } = {};
  #ink: { instance: Instance; mute(): void } | undefined;
  #frame: Frame = { lines: [] };
  #unprinted: string[] = [];
  #timer: NodeJS.Timeout | undefined;
  #isUrgent = false;

  constructor(private readonly draw: (size: Size) => Frame) {}

  get size(): Size {
    const { columns, rows } = process.stdout;
    // Terminals differ in what they do at the last column, and ink keeps a row for itself.
    return { columns: (columns || 80) - 1, rows: Math.max(1, (rows || 24) - 1) };
  }

  open(): void {
    let isMuted = false;
    // With no height, ink never clears the scrollback; with no events, resizing is left to this class.
    const stdout = {
      isTTY: true,
      columns: this.size.columns + 1,
      write: (text: string) => isMuted || process.stdout.write(text),
      on() {},
      off() {},
    } as unknown as NodeJS.WriteStream;
    const options = { stdout, stderr: stdout, maxFps: 1000, exitOnCtrlC: false, isScreenReaderEnabled: false };
    const view = this.#view();
    process.stdout.write(this.#takeUnprinted());
    const mute = (): void => {
      isMuted = true;
    };
    this.#ink = { instance: render(view, options), mute };
    process.stdout.on("resize", this.redraw);
    if (this.#frame.isMoving) this.refresh();
  }

  /** Takes the live area away, and leaves the cursor where it began. */
  close(): void {
    if (!this.#ink) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#isUrgent = false;
    process.stdout.off("resize", this.redraw);
    this.#ink.mute();
    this.#ink.instance.unmount();
    this.#ink = undefined;
    process.stdout.write(`\r${this.#upToTop()}\x1b[J\x1b[?25h${this.#takeUnprinted()}`);
  }

  print(lines: string[]): void {
    for (const line of lines) this.#unprinted.push(line);
    this.refresh();
  }

  refresh(isUrgent = false): void {
    if (!this.#ink || this.#isUrgent || (this.#timer && !isUrgent)) return;
    clearTimeout(this.#timer);
    this.#isUrgent = isUrgent;
    this.#timer = setTimeout(() => this.#paint(), isUrgent ? 0 : FRAME_MS);
  }

  #paint(): void {
    // What is printed while drawing goes out with this frame.
    this.#isUrgent = true;
    const view = this.#view();
    this.#timer = undefined;
    this.#isUrgent = false;
    process.stdout.cork();
    if (this.#unprinted.length > 0) this.#printer.print?.(this.#takeUnprinted());
    this.#ink?.instance.rerender(view);
    process.stdout.uncork();
    if (this.#frame.isMoving) this.refresh();
  }

  #view() {
    const { size } = this;
    const frame = this.draw(size);
    const excess = Math.max(0, frame.lines.length - size.rows);
    const cursor = frame.cursor && { x: frame.cursor.x, y: Math.max(0, frame.cursor.y - excess) };
    const lines = frame.lines.slice(excess).map((line) => clipped(line, size.columns));
    this.#frame = { ...frame, lines, cursor };
    return <LiveArea frame={this.#frame} printer={this.#printer} />;
  }

  #takeUnprinted(): string {
    return this.#unprinted
      .splice(0)
      .map((line) => `${line}\n`)
      .join("");
  }

  /** Counts rows at today's width, since a terminal that is narrowed wraps what it shows. */
  #upToTop(): string {
    const { lines, cursor = { x: 0, y: lines.length } } = this.#frame;
    const columns = this.size.columns + 1;
    const heightOf = (line: string): number => Math.ceil(widthOf(line.trimEnd()) / columns) || 1;
    const rows = lines.slice(0, cursor.y).reduce((sum, line) => sum + heightOf(line), Math.floor(cursor.x / columns));
    return rows > 0 ? `\x1b[${rows}A` : "";
  }

  readonly redraw = (): void => {
    this.close();
    this.open();
  };
}
