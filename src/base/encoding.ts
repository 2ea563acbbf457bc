// Bytes to text and back. Nothing is guessed: a byte order mark decides, else the name that is given, else UTF-8.
import { createRequire } from "node:module";
import type { Iconv } from "iconv-lite";

export const UTF8 = "utf-8";

/** Where the person can name an encoding, for the end of a message. */
export const NAME_THE_ENCODING =
  'Name its encoding in .editorconfig (charset = gbk) or in Retinue\'s config (encoding = "gbk"), or save it as UTF-8.';

const MARKS = Object.entries({
  "utf-32le": [0xff, 0xfe, 0, 0],
  [UTF8]: [0xef, 0xbb, 0xbf],
  "utf-16le": [0xff, 0xfe],
  "utf-16be": [0xfe, 0xff],
});

export interface TextFormat {
  encoding: string;
  /** Whether the text starts with a byte order mark. */
  bom: boolean;
}

/** Its message continues a sentence that starts with the name of the file. */
export class EncodingError extends Error {}

// Its tables are large, so it stays out of the bundles, and loads only for text that is not UTF-8.
const iconv = (): Iconv => createRequire(import.meta.url)("iconv-lite").default;

export const isEncoding = (name: string): boolean => {
  const { encoding } = formatOf(Buffer.alloc(0), name);
  // The library also knows these as ways to print bytes.
  return encoding === UTF8 || (!/^(hex|base64|binary)$/.test(encoding) && iconv().encodingExists(encoding));
};

/** The format of bytes that start with `head`. With no bytes, that of a new file, where `-bom` in the name asks for a mark. */
export function formatOf(head: Buffer, name = UTF8): TextFormat {
  const marked = MARKS.find(([, mark]) => mark.every((byte, at) => head[at] === byte));
  if (marked) return { encoding: marked[0], bom: true };
  if (name === UTF8) return { encoding: UTF8, bom: false };
  const spelt = name
    .trim()
    .toLowerCase()
    .replace(/^utf[-_]?(8|16|32)[-_]?(?=[lb]e|$)/, "utf-$1")
    .replace(/^utf-(16|32)$/, "utf-$1le-bom");
  const encoding = spelt.replace(/-(bom|sig)$/, "").replace(/^utf8$/, UTF8);
  return { encoding, bom: head.length === 0 && /-(bom|sig)$/.test(spelt) };
}

function known(encoding: string): string {
  if (encoding === UTF8 || isEncoding(encoding)) return encoding;
  throw new EncodingError(`is said to be in "${encoding}", which is no known encoding`);
}

/** The text, without its byte order mark. Bytes that do not fit throw an `EncodingError`, or without `fatal` become U+FFFD. */
export function decodeText(bytes: Buffer, name?: string, { fatal = true } = {}): string {
  const encoding = known(formatOf(bytes, name).encoding);
  try {
    return encoding === UTF8
      ? new TextDecoder(UTF8, { fatal }).decode(bytes)
      : iconv().decode(bytes, encoding, { fatal });
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    throw new EncodingError(`is not ${encoding.toUpperCase()} text`);
  }
}

/** Throws an `EncodingError` for a character that the encoding lacks. */
export function encodeText(text: string, { encoding, bom }: TextFormat): Buffer {
  if (encoding === UTF8) return Buffer.from(bom ? `\ufeff${text}` : text);
  const invalidCharHandler = (character: string) => {
    throw new EncodingError(`is in ${encoding.toUpperCase()}, which has no "${character}"`);
  };
  return iconv().encode(text, known(encoding), { addBOM: bom, invalidCharHandler }) as Buffer;
}
