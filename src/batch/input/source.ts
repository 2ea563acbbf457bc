// What the readers of every input format share.

import { isUtf8 } from "node:buffer";
import { closeSync, openSync, readFileSync, readSync, statSync } from "node:fs";
import { decodeText, EncodingError, formatOf, UTF8 } from "../../base/encoding.js";
import { messageOf, RetinueError, systemCodeOf } from "../../base/errors.js";
import { Pinned } from "../../tools/files/pinned.js";
import { linesOf } from "../lines.js";

export const MOST_ROW_BYTES = 1_000_000;
export const MOST_COLUMNS = 1000;
/** For a file that cannot be streamed. */
const MOST_WHOLE_BYTES = 100_000_000;
const NAME_IT =
  'Name its encoding, as in --encoding gbk or --encoding windows-1252, or save it as UTF-8; spreadsheets call it "CSV UTF-8".';
export const TOO_LARGE = "This row is larger than 1 MB. Put long text in a file, and name the file in the row.";

/** `json` is the value as it was written, where that is not a string. */
export type Cell = [column: string, text: string, json?: string];

export interface Row {
  /** Where it starts in the file. */
  line: number;
  cells: Cell[];
}

export interface InputFile {
  /** Stays the same file, whatever happens at `real`. */
  path: string;
  real: string;
  /** The path in messages. */
  shown: string;
  /** All of it, where it is not read as a stream of UTF-8. */
  text?: string;
  /** Whether it was anything but UTF-8 without a byte order mark. */
  isMarked?: boolean;
}

export const badInput = (
  { shown }: Pick<InputFile, "shown">,
  line: number | undefined,
  problem: string,
): RetinueError => new RetinueError("invalid_input", `${shown}${line ? `, line ${line}` : ""}: ${problem}`);

export function headOf(source: InputFile): Buffer {
  const head = Buffer.alloc(1024);
  const fd = openSync(source.path, "r");
  try {
    return head.subarray(0, readSync(fd, head));
  } finally {
    closeSync(fd);
  }
}

export function wholeFile(source: InputFile): Buffer {
  if (statSync(source.path).size <= MOST_WHOLE_BYTES) return readFileSync(source.path);
  throw badInput(source, undefined, "Above 100 MB, a file must be CSV, TSV or JSON Lines in UTF-8. Save it so.");
}

export function wholeText(source: InputFile, encoding?: string, remedy = NAME_IT): string {
  try {
    return source.text ?? decodeText(wholeFile(source), encoding);
  } catch (error) {
    throw error instanceof EncodingError ? badInput(source, undefined, `This ${error.message}. ${remedy}`) : error;
  }
}

/** A byte order mark decides, else `name`, else UTF-8. */
export function decoded(source: InputFile, name?: string): InputFile {
  const { encoding, bom } = formatOf(headOf(source), name);
  return encoding === UTF8
    ? { ...source, isMarked: bom }
    : { ...source, isMarked: true, text: wholeText(source, name) };
}

function* linesIn(text: string): Generator<Buffer> {
  for (const line of text.split(/\r\n?|\n/)) yield Buffer.from(line);
}

/** Each line as text, without its line end or a byte order mark. */
export async function* textLines(source: InputFile): AsyncGenerator<string> {
  let line = 0;
  for await (const bytes of source.text === undefined ? linesOf(source.path, MOST_ROW_BYTES) : linesIn(source.text)) {
    line++;
    if (bytes.length > MOST_ROW_BYTES) throw badInput(source, line, TOO_LARGE);
    const fault = !isUtf8(bytes) ? "is not UTF-8 text" : bytes.includes(0) && "has a NUL byte, as UTF-16 does";
    if (fault) throw badInput(source, line, `This ${fault}. ${NAME_IT}`);
    yield bytes.toString().replace(/^\ufeff+/, "");
  }
}

export async function withFile<T>(path: string, shown: string, use: (source: InputFile) => Promise<T>): Promise<T> {
  let file: Pinned;
  try {
    if (!statSync(path).isFile()) throw new Error("it is a folder, a pipe or a device. Name a regular file");
    file = new Pinned(path);
  } catch (error) {
    const cause = systemCodeOf(error) === "ENOENT" ? "it does not exist. Check the path" : messageOf(error);
    throw badInput({ shown }, undefined, `This cannot be read: ${cause}.`);
  }
  return use({ path: file.handle, real: path, shown }).finally(() => file.close());
}
