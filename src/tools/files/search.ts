// One page of a search: its hits with their context, or the files that have any.
import { dirname } from "node:path";
import { formatOf, UTF8 } from "../../base/encoding.js";
import { shownPath } from "../../base/paths.js";
import { look } from "../../files/disk.js";
import { Encodings } from "../../files/encodings.js";
import type { FileRead } from "../../protocol/calls.js";
import { pageBytes } from "../arguments.js";
import type { ToolContext } from "../tool.js";
import { ResultPage } from "./result-page.js";
import { type Found, type Selection, walk } from "./selection.js";
import { NAME_IT } from "./text.js";

const MAX_HITS = 200;
const LINE_BYTES = 400;
const BYTES_BEFORE_HIT = 120;

/** Of a longer line, ripgrep prints only this much. */
const MOST_LINE_BYTES = 8_000_000;

/** Windows' names for what ripgrep knows by others. */
const LABELS: Record<string, string> = { cp932: "shift_jis", cp936: "gbk", cp949: "euc-kr", cp950: "big5" };

export interface Search {
  pattern: string;
  context?: number;
  before?: number;
  after?: number;
  files_only?: boolean;
  count?: boolean;
  ignore_case?: boolean;
  literal?: boolean;
  multiline?: boolean;
  type?: string;
  offset?: number;
  limit?: number;
  encoding?: string;
}

function flagsOf(search: Search): string[] {
  const { context = 0, before = context, after = context } = search;
  const lines = [`-B${before}`, `-A${after}`, "--no-context-separator", "--line-number", "--column"];
  const counts = search.files_only && !search.count ? ["--count", "--max-count=1"] : ["--count"];
  return [
    ...["--crlf", "--engine=auto", `--max-columns=${MOST_LINE_BYTES}`, "--max-columns-preview"],
    ...(search.files_only || search.count ? counts : lines),
    search.ignore_case && "--ignore-case",
    search.literal && "--fixed-strings",
    ...(search.multiline ? ["--multiline", "--multiline-dotall"] : []),
    search.type && `--type=${search.type}`,
    `--regexp=${search.pattern}`,
  ].filter((flag) => typeof flag === "string" && flag !== "") as string[];
}

const mayMatchPastAscii = (pattern: string): boolean => /[^\0-\x7f]|\\[puUx]/.test(pattern);

/** ripgrep takes one encoding, so it goes over the files once for each that the project names. */
async function* hitsIn(selection: Selection, search: Search, context: ToolContext): AsyncGenerator<Found> {
  const { scope, config } = context.caller;
  const project = new Encodings(scope.root, config);
  const plainName = (name?: string) => formatOf(Buffer.alloc(0), name).encoding;
  const encodingOf = (path: string) => plainName(search.encoding || project.of(path));
  const { base } = selection;
  const named = search.encoding
    ? [search.encoding]
    : [UTF8, ...project.namedAt(look(base)?.isFile() ? dirname(base) : base)];
  const encodings = new Set(named.map(plainName));
  const flags = flagsOf(search);
  for (const encoding of encodings) {
    const told = encoding === UTF8 ? [] : [`--encoding=${LABELS[encoding] ?? encoding}`];
    let [lastPath, own] = ["", encoding];
    for await (const found of walk(selection, context, [...told, ...flags])) {
      if (found.path !== lastPath) [lastPath, own] = [found.path, encodingOf(found.path)];
      if (own === encoding) yield found;
      else encodings.add(own);
    }
    // A folder further down may name one, and then no hit has led there.
    if (encoding === UTF8 && !search.encoding && mayMatchPastAscii(search.pattern))
      for await (const { path } of walk(selection, context)) encodings.add(encodingOf(path));
  }
}

/** Of a long line, the part around byte `column`. */
function excerpt(text: string, column: number): string {
  if (text.length * 3 <= LINE_BYTES || Buffer.byteLength(text) <= LINE_BYTES) return text;
  const bytes = Buffer.from(text);
  if (column >= bytes.length) return `[The match is at column ${column} of a very long line.]`;
  const whole = (at: number): number => (((bytes[at] ?? 0) & 0xc0) === 0x80 ? whole(at - 1) : at);
  const start = whole(Math.max(0, Math.min(column - BYTES_BEFORE_HIT, bytes.length - LINE_BYTES)));
  const end = whole(Math.min(bytes.length, start + LINE_BYTES));
  return `${start > 0 ? `[from column ${start}] …` : ""}${bytes.toString("utf8", start, end)}${end < bytes.length ? "…" : ""}`;
}

/** As grep prints it: `:` around the number of a hit, and `-` around that of a line of context. */
function rowOf(shown: string, hit: string): string {
  const [head = "", line, column] = /^(\d+)(?::(\d+):|-)/.exec(hit) ?? [];
  const mark = column ? ":" : "-";
  return `${shown}${mark}${line}${mark}${excerpt(hit.slice(head.length).replace(/\r$/, ""), Number(column ?? 1) - 1)}`;
}

function whyNone({ pattern, multiline, encoding }: Search): string {
  if (!multiline && /\n|(?<![\\^])\\n/.test(pattern))
    return "A pattern matches within one line, unless multiline=true.";
  const unnamed = !encoding && mayMatchPastAscii(pattern);
  return `Git-ignored and binary files are skipped.${unnamed ? " A file that is not UTF-8 matches only if its encoding is named." : ""}`;
}

export async function search(selection: Selection, asked: Search, context: ToolContext): Promise<string> {
  const { scope } = context.caller;
  const listing = new ResultPage(asked.offset ?? 0, asked.limit || MAX_HITS, pageBytes(context.caller));
  const read = new Map<string, FileRead>();
  const listsFiles = asked.files_only || asked.count;
  const hasContext = asked.context || asked.before || asked.after;
  let last: { path: string; line: number } | undefined;
  let misread: string | undefined;
  for await (const { path, hit = "" } of hitsIn(selection, asked, context)) {
    const shown = shownPath(scope.cwd, path);
    const row = listsFiles ? shown + (asked.count ? `:${hit.trim()}` : "") : rowOf(shown, hit);
    const line = Number.parseInt(hit, 10);
    const gap = hasContext && last && (last.path !== path || last.line !== line - 1) ? "--\n" : "";
    const outcome = listing.add(gap + row, listsFiles || /^\d+:/.test(hit));
    if (outcome === "full") break;
    if (outcome === "skipped" || listsFiles) continue;
    if (row.includes("\ufffd")) misread ??= shown;
    last = { path, line };
    if (!read.has(path)) read.set(path, { path: shownPath(scope.root, path), lines: [] });
    read.get(path)?.lines.push([line, line]);
  }
  if (read.size > 0) context.observe({ read: [...read.values()] });
  const warning = misread ? `[In ${misread}, \ufffd stands for bytes that do not fit the encoding. ${NAME_IT}]\n` : "";
  return warning + listing.text(`No matches. ${whyNone(asked)}`);
}
