export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export const isJsonObject = (text: string): boolean => text.trimEnd().endsWith("}") && parseJson(text) !== undefined;

/** Servers send objects and numbers where text belongs, a call's arguments above all. */
export const asText = (value: unknown): string =>
  typeof value === "string" ? value : value == null ? "" : JSON.stringify(value);

/** Each piece costs a write in every request, and joining them costs a copy. */
const MAX_PIECES = 16;

/** A text that only grows, as bytes. A piece never changes and has no spare room. */
export class EncodedText {
  pieces: Buffer[] = [];
  byteLength = 0;

  add(text: string): void {
    if (text === "") return;
    const piece = Buffer.from(text);
    this.pieces.push(piece);
    this.byteLength += piece.length;
    if (this.pieces.length > MAX_PIECES) this.pieces = [Buffer.concat(this.pieces, this.byteLength)];
  }

  /** The bytes from `start` up to `end`, with no copy. */
  slice(start: number, end = this.byteLength): Buffer[] {
    let at = 0;
    return this.pieces.flatMap((piece) => {
      const part = piece.subarray(Math.max(0, start - at), Math.max(0, end - at));
      at += piece.length;
      return part.length > 0 ? [part] : [];
    });
  }
}
