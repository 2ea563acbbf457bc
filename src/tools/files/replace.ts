// An edit, worked out on bytes (as Latin-1 strings), so that all that it does not touch stays as it is.
import { isUtf8 } from "node:buffer";
import { oneLine } from "../../base/text.js";
import { ToolError } from "../tool.js";
import { lineEndAt, toLf, withLineEnds } from "./line-ends.js";
import { refuseTooLarge } from "./open.js";
import { NAME_IT } from "./text.js";

const MAX_LINES_NAMED = 10;

export interface Edit {
  old_string: string;
  new_string: string;
  replace_all?: boolean;
  /** Replaces all, if there are just so many. */
  expected_replacements?: number;
}

const asBytes = (text: string): string => Buffer.from(text).toString("latin1");

/**
 * Counts the places of `mark` before each position given, in one pass. Positions must not go down. They are those of a
 * text in which each mark is `lostEach` characters shorter.
 */
function counter(text: string, mark: string, lostEach: number): (position: number) => number {
  let [count, next] = [0, text.indexOf(mark)];
  return (position) => {
    for (; next >= 0 && next - count * lostEach < position; count++) next = text.indexOf(mark, next + 1);
    return count;
  };
}

function lineNumbers(text: string, positions: number[]): number[] {
  const breaksBefore = counter(text, "\n", 0);
  return positions.slice(0, MAX_LINES_NAMED + 1).map((position) => breaksBefore(position) + 1);
}

const listed = (lines: number[]): string =>
  [...new Set(lines.slice(0, MAX_LINES_NAMED))].join(", ") + (lines.length > MAX_LINES_NAMED ? " and more" : "");

function positionsOf(text: string, part: string, all: boolean): number[] {
  const positions: number[] = [];
  // Overlapping matches make a single edit ambiguous too.
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + (all ? part.length : 1))) {
    positions.push(at);
    if (positions.length > MAX_LINES_NAMED && !all) break;
  }
  return positions;
}

/** The likeliest reason why `wanted` is not in `text`. */
function hintFor(text: string, wanted: string): string {
  if (wanted.includes("\ufffd"))
    return `The file has bytes that are not UTF-8, shown as \ufffd. Read it with its encoding first.`;
  if (text.includes("\r") && !text.includes("\n")) return "The file's lines end in a bare CR: write that as \\r.";
  if (/^\d+\t/.test(wanted)) return "Leave out the line numbers that read_file adds.";
  const squeezed = (part: string) => part.replace(/[^\S\n]+/g, "");
  const [loose, looseWanted] = [squeezed(text), squeezed(wanted.trim())];
  const firstLine = looseWanted.split("\n")[0] as string;
  const lineOf = (part: string) => (part ? lineNumbers(loose, positionsOf(loose, part, false)) : []);
  const [spaced] = lineOf(looseWanted);
  if (spaced) return `The text at line ${spaced} differs only in white space. Copy it exactly.`;
  const starts = lineOf(firstLine);
  if (starts.length === 0) return "Read the file again and copy the text exactly.";
  return `"${oneLine(wanted.trim().split("\n")[0] as string, 60)}" is at line ${listed(starts)}. Read from there and copy the text exactly.`;
}

/** The new bytes, and a phrase that says where they changed. Line ends match whatever their kind. */
export function replaceIn(before: Buffer, edit: Edit, shown: string): { bytes: Buffer; where: string } {
  const text = before.toString("latin1");
  const plain = toLf(text);
  const [old, replacement] = [toLf(asBytes(edit.old_string)), asBytes(edit.new_string)];
  if (old === toLf(replacement))
    throw new ToolError("no_change", "old_string and new_string are the same. Line ends are kept as they are.");
  const { expected_replacements: expected, replace_all: all = false } = edit;
  const positions = positionsOf(plain, old, all || Boolean(expected));
  const isAscii = /^[\0-\x7f]*$/.test(old + replacement);
  // In GBK and its like, the byte after a high one may look like ASCII and be half of a character.
  const mayBeHalf = /^[0-9@-~]/.test(old) && positions.some((position) => plain.charCodeAt(position - 1) > 0x7f);
  const isUnsure = !isAscii || mayBeHalf;
  if (isUnsure && (positions.length > 0 || !edit.old_string.includes("\ufffd")) && !isUtf8(before))
    throw new ToolError("not_utf8", `${shown} is not UTF-8, so this edit could damage it. ${NAME_IT}`);
  if (positions.length === 0) {
    throw new ToolError(
      "no_match",
      `old_string is not in ${shown}. ${hintFor(toLf(before.toString()), toLf(edit.old_string))}`,
    );
  }
  const lines = listed(lineNumbers(plain, positions));
  if (expected && positions.length !== expected)
    throw new ToolError(
      "many_matches",
      `old_string is in ${shown} ${positions.length} times, not ${expected}: at line ${lines}.`,
    );
  if (positions.length > 1 && !all && !expected) {
    const remedy = "Add nearby text to single one out, or set replace_all.";
    throw new ToolError("many_matches", `old_string is in ${shown} more than once, at line ${lines}. ${remedy}`);
  }
  refuseTooLarge(before.length + positions.length * (replacement.length - old.length), shown);

  const returnsBefore = counter(text, "\r\n", 1);
  const pieces: string[] = [];
  let [copied, lineEnd, lineEndsAt] = [0, "\n", -1];
  for (const position of positions) {
    const start = position + returnsBefore(position);
    const end = position + old.length + returnsBefore(position + old.length);
    // Once a line, or many matches on one long line would each scan the rest of it.
    if (start > lineEndsAt) {
      const next = text.indexOf("\n", start);
      [lineEnd, lineEndsAt] = [lineEndAt(text, start), next < 0 ? text.length : next];
    }
    pieces.push(text.slice(copied, start), withLineEnds(replacement, text.slice(start, end), lineEnd));
    copied = end;
  }
  const bytes = Buffer.from(pieces.join("") + text.slice(copied), "latin1");
  return {
    bytes,
    where: positions.length > 1 ? `in ${positions.length} places, at line ${lines}` : `at line ${lines}`,
  };
}
