import { plural } from "../../base/text.js";

/** One page of results, a line or two each. */
export class ResultPage {
  private readonly rows: string[] = [];
  private seen = 0;
  private full = false;

  constructor(
    /** How many results to pass over. */
    private readonly offset: number,
    private readonly limit: number,
    private room: number,
  ) {}

  add(row: string): "skipped" | "shown" | "full" {
    if (this.seen++ < this.offset) return "skipped";
    this.room -= Buffer.byteLength(row) + 1;
    this.full = this.rows.length === this.limit || (this.room < 0 && this.rows.length > 0);
    if (this.full) return "full";
    this.rows.push(row);
    return "shown";
  }

  text(whenNone: string): string {
    if (this.seen === 0) return whenNone;
    if (this.rows.length === 0) return `offset ${this.offset} is past the end, after ${plural(this.seen, "result")}.`;
    const note = this.full ? `\n[There is more. Repeat the call with offset=${this.offset + this.rows.length}.]` : "";
    return this.rows.join("\n") + note;
  }
}
