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

/** The items of a JSON list as bytes, each after a comma. A piece never changes and has no spare room. */
export class EncodedList {
  pieces: Buffer[] = [];
  byteLength = 0;

  add(items: readonly object[]): void {
    if (items.length === 0) return;
    const piece = Buffer.from(items.map((item) => `,${JSON.stringify(item)}`).join(""));
    this.pieces.push(piece);
    this.byteLength += piece.length;
    if (this.pieces.length > MAX_PIECES) this.pieces = [Buffer.concat(this.pieces, this.byteLength)];
  }
}
