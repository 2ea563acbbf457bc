// A command's output as text.
import { isUtf8 } from "node:buffer";
import { decodeText, EncodingError, formatOf } from "../base/encoding.js";

const NEWLINE = 0x0a;

/** A line that is not UTF-8 waits for its end, up to this length. */
const MOST_HELD_BYTES = 4096;

const NOT_UTF8 = `[Some output is not UTF-8: \ufffd stands for its bytes. Pipe it through iconv -f with its encoding, or use read_file's encoding. The person can set encoding in Retinue's config.]`;

/** Gives the project's encoding. It is called only if some output is not UTF-8. */
export type ProjectEncoding = () => string | undefined;

const linesOf = (bytes: Buffer): Buffer[] =>
  bytes
    .toString("latin1")
    .split(/(?<=\n)/)
    .map((line) => Buffer.from(line, "latin1"));

/** The nearest place where a UTF-8 character starts, backwards unless `step` is 1. */
export function characterAt(bytes: Buffer, from: number, step = -1): number {
  let at = from;
  while (at + step >= 0 && Math.abs(at - from) < 3 && ((bytes[at] ?? 0) & 0xc0) === 0x80) at += step;
  return at;
}

/** The length of `bytes` without a last character that is cut short. */
export function wholeCharacters(bytes: Buffer): number {
  const last = characterAt(bytes, bytes.length - 1);
  return isUtf8(bytes.subarray(last)) ? bytes.length : last;
}

/** Says once, after the text, if some bytes fit no encoding that it knows. */
export class OutputDecoder {
  #held: Buffer = Buffer.alloc(0);
  #encoding: { name: string | undefined } | undefined;
  #hasWarned = false;

  constructor(private readonly projectEncoding?: ProjectEncoding) {}

  /** For a piece that may end anywhere. What cannot be decoded yet comes with the next, or with `end`. */
  write(chunk: Buffer): string {
    const bytes = this.#held.length > 0 ? Buffer.concat([this.#held, chunk]) : chunk;
    const [lastLine, whole] = [bytes.lastIndexOf(NEWLINE) + 1, wholeCharacters(bytes)];
    const mayWait = bytes.length - lastLine < MOST_HELD_BYTES && !isUtf8(bytes.subarray(lastLine, whole));
    const ready = mayWait ? lastLine : whole;
    // A copy, since the caller may reuse the chunk.
    this.#held = Buffer.from(bytes.subarray(ready));
    return this.decode(bytes.subarray(0, ready));
  }

  end(): string {
    return this.decode(this.#held);
  }

  decode(bytes: Buffer): string {
    if (isUtf8(bytes)) return bytes.toString();
    this.#encoding ??= { name: this.projectEncoding?.() };
    const { name } = this.#encoding;
    // The system's programs print UTF-8 whatever a project's files are in, and one command may run both kinds.
    const pieces = name === undefined || formatOf(bytes).bom ? [bytes] : linesOf(bytes);
    let isMisread = false;
    const texts = pieces.map((piece) => {
      try {
        return isUtf8(piece) ? piece.toString() : decodeText(piece, name);
      } catch (error) {
        if (!(error instanceof EncodingError)) throw error;
        isMisread = true;
        return piece.toString();
      }
    });
    if (!isMisread || this.#hasWarned) return texts.join("");
    this.#hasWarned = true;
    return `${texts.join("").trimEnd()}\n${NOT_UTF8}\n`;
  }
}
