import { plural } from "../../base/text.js";

/** One page of results, a line or two each. */
export class ResultPage {
  private readonly rows: string[] = [];
  private seen = 0;
  private shown = 0;
  private full = false;

  constructor(
    /** How many results to pass over. */
    private readonly offset: number,
    private readonly limit: number,
    private room: number,
  ) {}

  /** A row that is no result, such as a line of context, takes room and is not counted. */
  add(row: string, isResult = true): "skipped" | "shown" | "full" {
    const place = isResult ? this.seen++ : this.seen;
    if (place < this.offset) return "skipped";
    const left = this.room - Buffer.byteLength(row) - 1;
    if (!isResult && left < 0) return "skipped";
    this.room = left;
    this.full = isResult && (this.shown === this.limit || (left < 0 && this.shown > 0));
    if (this.full) return "full";
    if (isResult) this.shown++;
    this.rows.push(row);
    return "shown";
  }

  text(whenNone: string): string {
    if (this.seen === 0) return whenNone;
    if (this.shown === 0) return `offset ${this.offset} is past the end, after ${plural(this.seen, "result")}.`;
    const note = this.full ? `\n[There is more. Repeat the call with offset=${this.offset + this.shown}.]` : "";
    return this.rows.join("\n") + note;
  }
}
