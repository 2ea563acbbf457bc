// A batch's results: an append-only file, of which memory holds only an index.
import { appendFileSync, closeSync, existsSync, ftruncateSync, openSync, readSync } from "node:fs";
import { RetinueError } from "../base/errors.js";
import { linesOf } from "./lines.js";
import { PARTIAL, type RowResult } from "./row.js";

const [DONE, FAILED, REFUSED, UNSUPPORTED] = [1, 2, 4, 8];

export const damaged = (path: string): RetinueError =>
  new RetinueError("journal_damaged", `The record of this batch is damaged: ${path}. Use --restart to begin again.`);

/** Rows are counted from 0 here. A later result for a row replaces the earlier. */
export class Results {
  readonly counts = { succeeded: 0, failed: 0, refused: 0, unsupported: 0 };
  hasPatches = false;
  hasFindings = false;
  readonly #offsets: Float64Array;
  readonly #lengths: Uint32Array;
  readonly #flags: Uint8Array;
  #size = 0;
  #fd: number | undefined;

  constructor(
    private readonly path: string,
    readonly rows: number,
  ) {
    this.#offsets = new Float64Array(rows);
    this.#lengths = new Uint32Array(rows);
    this.#flags = new Uint8Array(rows);
  }

  /** A last line without its line end was torn by a crash, and is left out. */
  async load(): Promise<this> {
    if (!existsSync(this.path)) return this;
    let whole: Buffer | undefined;
    for await (const line of linesOf(this.path)) {
      if (whole) this.#index(this.#parse(whole), whole.length + 1);
      whole = line;
    }
    return this;
  }

  has(row: number): boolean {
    return this.#flags[row] !== 0;
  }

  hasFailed(row: number): boolean {
    return ((this.#flags[row] ?? 0) & FAILED) !== 0;
  }

  /** Differs after each result for the row. */
  versionOf(row: number): number {
    return (this.#offsets[row] ?? 0) + (this.#lengths[row] ?? 0);
  }

  add(row: number, result: RowResult): void {
    const record = { row, ...result };
    const line = Buffer.from(`${JSON.stringify(record)}\n`);
    const fd = this.#open();
    try {
      appendFileSync(fd, line);
    } catch (error) {
      // A disk that fills up takes a part, which the next line must not be joined to.
      ftruncateSync(fd, this.#size);
      throw error;
    }
    this.#index(record, line.length);
  }

  get(row: number): RowResult | undefined {
    if (!this.has(row)) return;
    const line = Buffer.allocUnsafe(this.#lengths[row] ?? 0);
    readSync(this.#open(), line, 0, line.length, this.#offsets[row] ?? 0);
    return this.#parse(line);
  }

  close(): void {
    if (this.#fd !== undefined) closeSync(this.#fd);
  }

  #open(): number {
    if (this.#fd === undefined) {
      this.#fd = openSync(this.path, "a+", 0o600);
      ftruncateSync(this.#fd, this.#size);
    }
    return this.#fd;
  }

  #parse(line: Buffer): RowResult & { row: number } {
    try {
      const record = JSON.parse(line.toString());
      // Release 0.1.0 stored these as successes.
      if (record.outcome === "partial") record.error ??= PARTIAL;
      if (this.#flags[record.row] !== undefined && record.outcome) return record;
    } catch {}
    throw damaged(this.path);
  }

  #index({ row, outcome, error, refused, unsupported, patch }: RowResult & { row: number }, length: number): void {
    this.#count(row, -1);
    this.#flags[row] =
      (error === undefined ? DONE : FAILED) | (refused ? REFUSED : 0) | (outcome === "unsupported" ? UNSUPPORTED : 0);
    this.#count(row, 1);
    this.#offsets[row] = this.#size;
    this.#lengths[row] = length;
    this.#size += length;
    this.hasPatches ||= Boolean(patch);
    this.hasFindings ||= Boolean(unsupported);
  }

  #count(row: number, change: number): void {
    const flags = this.#flags[row] ?? 0;
    if (flags & DONE) this.counts.succeeded += change;
    if (flags & FAILED) this.counts.failed += change;
    if (flags & REFUSED) this.counts.refused += change;
    if (flags & UNSUPPORTED) this.counts.unsupported += change;
  }
}
