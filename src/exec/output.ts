import { isUtf8 } from "node:buffer";
import { decodeText, EncodingError, formatOf } from "../base/encoding.js";
import { inert } from "../base/text.js";

/** Keeps the start and the end of a stream of any length. */
export class Output {
  readonly #headRoom: number;
  readonly #tailRoom: number;
  #head: Buffer = Buffer.alloc(0);
  #tail: Buffer = Buffer.alloc(0);
  #total = 0;

  /** `encoding` gives the project's, which is asked for only if some output is not UTF-8. */
  constructor(
    bytes: number,
    private readonly encoding?: () => string | undefined,
  ) {
    this.#headRoom = Math.floor(bytes / 2);
    this.#tailRoom = bytes - this.#headRoom;
  }

  /** Copies what it keeps, so the caller may reuse `chunk`. */
  add(chunk: Buffer): void {
    this.#total += chunk.length;
    const room = this.#headRoom - this.#head.length;
    if (room > 0) this.#head = Buffer.concat([this.#head, chunk.subarray(0, room)]);
    if (chunk.length <= room) return;
    const rest = chunk.subarray(room).subarray(-this.#tailRoom);
    this.#tail = Buffer.concat([this.#tail, rest]).subarray(-this.#tailRoom);
  }

  text(): string {
    const [head, tail] = [this.#head, this.#tail];
    if (head.length + tail.length === this.#total) return this.#decoded(Buffer.concat([head, tail]));
    // Cutting at a line's end leaves no half of a secret, which redaction would not know.
    const start = head.subarray(0, head.lastIndexOf("\n") + 1 || wholeCharacters(head));
    const end = tail.subarray(tail.subarray(0, -1).indexOf("\n") + 1 || characterAt(tail, 0, 1));
    const leftOut = this.#total - start.length - end.length;
    const note = `[… ${leftOut} bytes left out. To see them, send the output to a file and search that.]`;
    return `${this.#decoded(start).trimEnd()}\n${note}\n${this.#decoded(end)}`;
  }

  #decoded(bytes: Buffer): string {
    if (isUtf8(bytes)) return readable(bytes);
    const encoding = this.encoding?.();
    const decoded = (part: Buffer): string | undefined => {
      try {
        return isUtf8(part) ? part.toString() : decodeText(part, encoding);
      } catch (error) {
        if (!(error instanceof EncodingError)) throw error;
      }
    };
    // The system's programs print UTF-8 whatever a project's files are in, and one command may run both kinds.
    const pieces = formatOf(bytes).bom ? [bytes] : linesOf(bytes);
    const texts = pieces.map(decoded);
    const text = readable(texts.map((each, index) => each ?? pieces[index]).join(""));
    return texts.includes(undefined) ? `${text.trimEnd()}\n${NOT_UTF8}\n` : text;
  }
}

const NOT_UTF8 = `[Some output is not UTF-8: \ufffd stands for its bytes. Pipe it through iconv -f with its encoding, or use read_file's encoding. The person can set encoding in Retinue's config.]`;

const linesOf = (bytes: Buffer): Buffer[] =>
  bytes
    .toString("latin1")
    .split(/(?<=\n)/)
    .map((line) => Buffer.from(line, "latin1"));

function wholeCharacters(bytes: Buffer): number {
  const last = characterAt(bytes, bytes.length - 1);
  return isUtf8(bytes.subarray(last)) ? bytes.length : last;
}

/** The nearest place where a UTF-8 character starts, backwards unless `step` is 1. */
function characterAt(bytes: Buffer, from: number, step = -1): number {
  let at = from;
  while (Math.abs(at - from) < 3 && ((bytes[at] ?? 0) & 0xc0) === 0x80) at += step;
  return at;
}

/** A progress bar's carriage returns become line ends, and colours and control characters go. */
export const readable = (output: Buffer | string): string => inert(output.toString().replace(/\r+\n?/g, "\n"));
