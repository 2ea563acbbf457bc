// One page of a text file, in memory that does not grow with the file.
import { isAscii, isUtf8 } from "node:buffer";
import { setImmediate } from "node:timers/promises";
import { formatOf, UTF8 } from "../../base/encoding.js";
import { shownPath } from "../../base/paths.js";
import { plural } from "../../base/text.js";
import { type ToolContext, ToolError } from "../tool.js";
import { MAX_EDITED_MB, openFile, refuseBinary } from "./open.js";
import type { Pinned } from "./pinned.js";
import { encodingFor, NAME_IT, TextFile } from "./text.js";
import { markSeen, SMALL_FILE_BYTES, versionOf } from "./versions.js";

const NEWLINE = 0x0a;
const SCAN_BYTES = 256 * 1024;

export interface PageRequest {
  /** The first line, counted from 1. */
  offset?: number;
  limit?: number;
  /** Bytes of the first line to pass over. */
  column?: number;
  encoding?: string;
}

type Read = (position: number, length: number) => Buffer;

interface Page {
  text: string;
  lines: number;
  /** How much of the file it stands for. */
  bytes: number;
  /** The arguments that get what follows. */
  next?: string;
}

/** Passes over `count` lines, or as many as there are. */
async function skipLines(read: Read, from: number, count: number, signal: AbortSignal) {
  let [position, lines, unended] = [from, 0, false];
  for (let chunk = read(position, SCAN_BYTES); chunk.length > 0; chunk = read(position, SCAN_BYTES)) {
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, end + 1)) {
      if (++lines === count) return { position: position + end + 1, lines };
    }
    position += chunk.length;
    unended = chunk.at(-1) !== NEWLINE;
    await setImmediate(undefined, { signal });
  }
  return { position, lines: lines + Number(unended) };
}

async function seek(read: Read, from: number, line: number, column: number, signal: AbortSignal): Promise<number> {
  const { position, lines } = line > 1 ? await skipLines(read, from, line - 1, signal) : { position: from, lines: 0 };
  if (read(position, 1).length === 0) {
    throw new ToolError("out_of_range", `offset ${line} is past the end: the file has ${plural(lines, "line")}.`);
  }
  if (column > 0 && position + column >= (await skipLines(read, position, 1, signal)).position) {
    throw new ToolError("out_of_range", `column ${column} is past the end of line ${line}.`);
  }
  return position + column;
}

/** The start of a line that is longer than a page, ending between two characters. */
function partOfLine(window: Buffer, line: number, column: number, room: number): Page {
  const cutAt = (most: number) => {
    let end = most;
    while (end > most - 3 && ((window[end] ?? 0) & 0xc0) === 0x80) end--;
    return window.subarray(0, end);
  };
  const most = room - 20;
  // A byte that is not UTF-8 is shown as a character of three.
  const part = isUtf8(cutAt(most)) ? cutAt(most) : cutAt(Math.floor(most / 3));
  return {
    text: `${line}\t${part}`,
    lines: 1,
    bytes: part.length,
    next: `offset=${line}, column=${column + part.length}`,
  };
}

/** `window` is longer than `room` unless the file ends in it, so a line that it cuts short never fits. */
function wholeLines(window: Buffer, first: number, limit: number, room: number): Page {
  const lines = window.toString().split("\n");
  if (lines.at(-1) === "") lines.pop();
  const shown: string[] = [];
  let left = room;
  for (const line of lines) {
    const label = `${first + shown.length}\t`;
    left -= label.length + Buffer.byteLength(line) + 1;
    if (left < 0 || shown.length === limit) break;
    shown.push(label + (line.endsWith("\r") ? line.slice(0, -1) : line));
  }
  const page = { text: shown.join("\n"), lines: shown.length, bytes: window.length };
  if (shown.length === lines.length) return page;
  const bytes = shown.reduce((position) => window.indexOf(NEWLINE, position) + 1, 0);
  return { ...page, bytes, next: `offset=${first + shown.length}` };
}

/** Lines cannot be found in every encoding's bytes, so all of the file is converted. */
function converted(file: Pinned, whole: Buffer | undefined, encoding: string | undefined, shown: string): TextFile {
  if (file.stats.size <= MAX_EDITED_MB * 2 ** 20)
    return new TextFile(whole ?? file.read(0, file.stats.size), encoding, shown);
  const problem = `${shown} is not UTF-8, and such files are read up to ${MAX_EDITED_MB} MB`;
  throw new ToolError("too_large", `${problem}. Search it, or convert it with iconv.`);
}

/** Numbered lines within `room` bytes, then a note on how to get the rest. Records what was shown. */
export async function readPage(path: string, request: PageRequest, room: number, context: ToolContext) {
  const { caller, signal } = context;
  const [first, column] = [request.offset || 1, request.column ?? 0];
  const file = openFile(caller.scope, path);
  try {
    const { size } = file.stats;
    // Files that the system makes up as they are read claim to be empty.
    const whole = size <= SMALL_FILE_BYTES ? file.read(0, size || SMALL_FILE_BYTES) : undefined;
    const shown = shownPath(caller.scope.cwd, path);
    // Plain ASCII reads the same whatever the project names, and looking that up costs more than the read.
    const isPlain = !request.encoding && whole !== undefined && isAscii(whole) && !whole.includes(0);
    const named = isPlain ? undefined : encodingFor(caller, path, request.encoding);
    const encoding = isPlain ? UTF8 : formatOf(whole ?? file.read(0, 4), named).encoding;
    const utf8 = encoding === UTF8 ? whole : converted(file, whole, named, shown).utf8;
    const read: Read = (position, length) => utf8?.subarray(position, position + length) ?? file.read(position, length);
    const head = read(0, 8192);
    refuseBinary(head, shown);
    const textStart = head[0] === 0xef && head[1] === 0xbb && head[2] === 0xbf ? 3 : 0;
    const start = first > 1 || column > 0 ? await seek(read, textStart, first, column, signal) : textStart;
    const window = read(start, room + 1);
    let page = wholeLines(window, first, request.limit || Number.POSITIVE_INFINITY, room);
    if (page.lines === 0 && page.next) page = partOfLine(window, first, column, room);

    const version = versionOf(caller, file.stats, whole);
    const isMisread = encoding === UTF8 && page.text.includes("\ufffd") && !isUtf8(window.subarray(0, page.bytes));
    const inFile = (position: number) =>
      encoding === UTF8 ? position : Math.floor(size * (position / (utf8?.length || 1)));
    const end = utf8?.length === 0 ? size : inFile(start + page.bytes);
    markSeen(context, path, { version, start: start === textStart ? 0 : inFile(start), end });
    const lines: [number, number][] = page.lines > 0 ? [[first, first + page.lines - 1]] : [];
    context.observe({ read: [{ path: shownPath(caller.scope.root, path), lines }] });
    if (page.lines === 0) return "[The file is empty.]";
    const again = request.encoding ? `, encoding="${request.encoding}"` : "";
    return [
      isMisread && `[This file is not UTF-8: \ufffd stands for bytes that do not fit. ${NAME_IT}]`,
      !isPlain &&
        encoding !== formatOf(Buffer.alloc(0), request.encoding || undefined).encoding &&
        `[Read as ${encoding}.]`,
      page.text,
      page.next && `[The file has ${size} bytes. For more, call read_file with ${page.next}${again}.]`,
    ]
      .filter(Boolean)
      .join("\n");
  } finally {
    file.close();
  }
}
