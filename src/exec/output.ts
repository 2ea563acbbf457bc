import { inert } from "../base/text.js";
import { characterAt, OutputDecoder, type ProjectEncoding, wholeCharacters } from "./decode.js";

/** Keeps the start and the end of a stream of any length. */
export class Output {
  readonly #headRoom: number;
  readonly #tailRoom: number;
  #head: Buffer = Buffer.alloc(0);
  #tail: Buffer = Buffer.alloc(0);
  #total = 0;

  constructor(
    bytes: number,
    private readonly encoding?: ProjectEncoding,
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
    const decoder = new OutputDecoder(this.encoding);
    const [head, tail] = [this.#head, this.#tail];
    if (head.length + tail.length === this.#total) return readable(decoder.decode(Buffer.concat([head, tail])));
    // Cutting at a line's end leaves no half of a secret, which redaction would not know.
    const start = head.subarray(0, head.lastIndexOf("\n") + 1 || wholeCharacters(head));
    const end = tail.subarray(tail.subarray(0, -1).indexOf("\n") + 1 || characterAt(tail, 0, 1));
    const leftOut = this.#total - start.length - end.length;
    const note = `[… ${leftOut} bytes left out. To see them, send the output to a file and search that.]`;
    return `${readable(decoder.decode(start)).trimEnd()}\n${note}\n${readable(decoder.decode(end))}`;
  }
}

/** A progress bar's carriage returns become line ends, and colours and control characters go. */
export const readable = (output: Buffer | string): string => inert(output.toString().replace(/\r+\n?/g, "\n"));
