// File tools work on UTF-8. A file in another encoding is converted on the way in, and back on the way out.
import * as z from "zod/mini";
import {
  decodeText,
  EncodingError,
  encodeText,
  formatOf,
  isEncoding,
  type TextFormat,
  UTF8,
} from "../../base/encoding.js";
import { Encodings } from "../../files/encodings.js";
import { type Caller, ToolError } from "../tool.js";
import { refuseBinary } from "./open.js";

export const NAME_IT = 'Repeat the call with its encoding, such as encoding="gbk" or "windows-1252".';

export const encodingName = z.optional(
  z.string().check(z.refine((name) => name === "" || isEncoding(name), "is no known encoding; try gbk or utf-16le")),
);

/** The call's own word, else the project's. */
export const encodingFor = ({ scope, config }: Caller, path: string, given?: string): string | undefined =>
  given || new Encodings(scope.root, config).of(path);

function converting<T>(shown: string, remedy: string, convert: () => T): T {
  try {
    return convert();
  } catch (error) {
    throw error instanceof EncodingError
      ? new ToolError("wrong_encoding", `${shown} ${error.message}. ${remedy}`)
      : error;
  }
}

/** A file's content, seen as UTF-8. */
export class TextFile {
  readonly format: TextFormat;
  /** The very bytes of a file that is taken for UTF-8, even if some are not. */
  readonly utf8: Buffer;

  /** A new file has no bytes. */
  constructor(
    private readonly bytes: Buffer,
    private readonly encoding: string | undefined,
    private readonly shown: string,
  ) {
    this.format = formatOf(bytes, encoding);
    if (!/^(utf-(16|32)|ucs)/.test(this.format.encoding)) refuseBinary(bytes, shown);
    this.utf8 = this.isConverted ? Buffer.from(converting(shown, NAME_IT, () => decodeText(bytes, encoding))) : bytes;
    if (this.isConverted) refuseBinary(this.utf8, shown);
  }

  get isConverted(): boolean {
    return this.format.encoding !== UTF8;
  }

  /** For the end of a result: the encoding, unless it is UTF-8 and no other was named. */
  get remark(): string {
    const isPlain = !this.isConverted && formatOf(Buffer.alloc(0), this.encoding).encoding === UTF8;
    return isPlain ? "" : ` It is in ${this.format.encoding}${this.format.bom ? ", with a byte order mark" : ""}.`;
  }

  /** What an `EditPlan` gives for a file that is to hold `utf8`. */
  changedTo(utf8: Buffer): { bytes: Buffer; asUtf8: [before: Buffer, after: Buffer] } {
    const encode = (text: Buffer) =>
      converting(this.shown, "Write it as an escape, or leave it out.", () => encodeText(text.toString(), this.format));
    const isNew = this.bytes.length === 0;
    // Some encodings have two codes for one character, and only one of them would come back.
    if (this.isConverted && !isNew && !encode(this.utf8).equals(this.bytes)) {
      const problem = `${this.shown} has bytes that would change if it were saved as ${this.format.encoding}`;
      throw new ToolError("wrong_encoding", `${problem}. Check the encoding, or use a command.`);
    }
    const needsMark = isNew && this.format.bom && !formatOf(utf8).bom;
    return { bytes: this.isConverted || needsMark ? encode(utf8) : utf8, asUtf8: [this.utf8, utf8] };
  }
}
