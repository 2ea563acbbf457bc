// What the readers of every input format share.

import { isUtf8 } from "node:buffer";
import { statSync } from "node:fs";
import { messageOf, RetinueError, systemCodeOf } from "../../base/errors.js";
import { Pinned } from "../../tools/files/pinned.js";
import { linesOf } from "../lines.js";

export const MOST_ROW_BYTES = 1_000_000;
export const MOST_COLUMNS = 1000;
export const TOO_LARGE = "This row is larger than 1 MB. Put long text in a file, and name the file in the row.";

/** `json` is the value as it was written, where that is not a string. */
export type Cell = [column: string, text: string, json?: string];

export interface Row {
  /** Where it starts in the file. */
  line: number;
  cells: Cell[];
}

export interface InputFile {
  path: string;
  /** The path in messages. */
  shown: string;
}

export const badInput = (
  { shown }: Pick<InputFile, "shown">,
  line: number | undefined,
  problem: string,
): RetinueError => new RetinueError("invalid_input", `${shown}${line ? `, line ${line}` : ""}: ${problem}`);

/** Each line as text, without its line end or a byte order mark. */
export async function* textLines(source: InputFile): AsyncGenerator<string> {
  let line = 0;
  for await (const bytes of linesOf(source.path, MOST_ROW_BYTES)) {
    line++;
    if (bytes.length > MOST_ROW_BYTES) throw badInput(source, line, TOO_LARGE);
    const fault = !isUtf8(bytes) ? "is not UTF-8 text" : bytes.includes(0) && "has a NUL byte, as UTF-16 does";
    if (fault) throw badInput(source, line, `This ${fault}. Save the file as UTF-8; spreadsheets call it "CSV UTF-8".`);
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
  return use({ path: file.handle, shown }).finally(() => file.close());
}
