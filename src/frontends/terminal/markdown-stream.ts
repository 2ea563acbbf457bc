import type { MarkedToken } from "marked";
import { inert } from "../../base/text.js";
import { blockRows, blocksOf } from "./markdown.js";

/** A paragraph with more lines than this is let go of line by line. */
const LONG_PARAGRAPH = 8;
/** Of a block that is still open, no more than this is drawn. */
const MOST_DRAWN = 4000;

/** The source of a block's rows that can no longer change, and the source that the block goes on from. */
function splitOpen(block: MarkedToken, source: string): [settled: string, open: string] | undefined {
  const lines = source.split("\n");
  if (block.type === "list" && block.items.length > 1) {
    const at = source.lastIndexOf((block.items.at(-1)?.raw ?? "").trimEnd());
    const number = String(Number(block.start) + block.items.length - 1);
    if (at > 0) return [source.slice(0, at), source.slice(at).replace(/^( *)\d+/, (_, margin) => margin + number)];
  }
  const last = lines.findLastIndex((line) => line.trim() !== "");
  const [fence = ""] = lines;
  const isFenced = block.type === "code" && !block.codeBlockStyle;
  // The last line may be the closing fence, and blank lines count only if code follows them.
  const cut = lines.findLastIndex((line, index) => index < last - 1 && line.trim() !== "") + 1;
  if (isFenced && cut > 1) {
    const closing = /[`~]+/.exec(fence)?.[0];
    return [[...lines.slice(0, cut), closing].join("\n"), [fence, ...lines.slice(cut)].join("\n")];
  }
  if (block.type === "paragraph" && last > LONG_PARAGRAPH)
    return [lines.slice(0, last).join("\n"), lines.slice(last).join("\n")];
}

/** Markdown that arrives in pieces. What is settled is handed over once, so the work for a piece stays small. */
export class MarkdownStream {
  #open = "";
  /** Whether a blank row goes before the open block. */
  #needsGap = false;

  add(text: string): void {
    this.#open += text;
  }

  /** The rows that later text cannot change; with `isOver`, all that are left. */
  take(columns: number, isOver = false): string[] {
    const end = isOver ? this.#open.length : this.#open.lastIndexOf("\n") + 1;
    const source = inert(this.#open.slice(0, end));
    const blocks = blocksOf(source);
    const last = isOver ? undefined : (blocks.pop() as MarkedToken | undefined);
    const start = last ? source.lastIndexOf(last.raw.trimEnd()) : source.length;
    if (start < 0) return [];
    let open = source.slice(start);
    const rows = blocks.flatMap((block) => this.#spaced(blockRows(block, columns)));
    const split = last && splitOpen(last, open);
    if (split) {
      open = split[1];
      const settled = this.#spaced(blocksOf(split[0]).flatMap((block) => blockRows(block, columns)));
      for (const row of settled) rows.push(row);
      this.#needsGap = false;
    }
    this.#open = open + this.#open.slice(end);
    return rows;
  }

  /** The rest, as it would look if the text ended here. */
  peek(columns: number): string[] {
    return blocksOf(inert(this.#open.slice(-MOST_DRAWN))).flatMap((block, index) => [
      ...(index > 0 || this.#needsGap ? [""] : []),
      ...blockRows(block, columns),
    ]);
  }

  #spaced(rows: string[]): string[] {
    const gap = this.#needsGap ? [""] : [];
    this.#needsGap = true;
    return [...gap, ...rows];
  }
}
