// The patch format of Codex's `apply_patch`: sections for files, and hunks that are found by their text alone.
import { oneLine } from "../../base/text.js";
import { ToolError } from "../tool.js";

export interface Hunk {
  /** Lines, such as those that open a class and a method, after which to look. */
  anchors: string[];
  lines: { mark: " " | "-" | "+"; text: string }[];
  atEnd?: boolean;
}

export type Section =
  | { kind: "add"; path: string; content: string }
  | { kind: "delete"; path: string }
  | { kind: "update"; path: string; moveTo?: string; hunks: Hunk[] };

const malformed = (problem: string): ToolError =>
  new ToolError("invalid_arguments", `The patch is not valid, so nothing was changed: ${problem}.`);

function sectionOf(verb: string, path: string): Section {
  if (verb === "Add") return { kind: "add", path, content: "" };
  return verb === "Delete" ? { kind: "delete", path } : { kind: "update", path, hunks: [] };
}

/** Whether the line belongs in the section. */
function extend(section: Section | undefined, line: string): boolean {
  if (section?.kind === "add" && /^(\+|$)/.test(line)) section.content += `${line.slice(1)}\n`;
  else if (section?.kind !== "update") return line.trim() === "";
  else if (line.startsWith("*** Move to:")) section.moveTo = line.slice("*** Move to:".length).trim();
  else {
    const { hunks } = section;
    const isAnchor = line.startsWith("@@");
    if (hunks.length === 0 || (isAnchor && hunks.at(-1)?.lines.length)) hunks.push({ anchors: [], lines: [] });
    const hunk = hunks.at(-1) as Hunk;
    // Models also write a unified diff's line numbers there.
    const anchor = isAnchor && line.replace(/^@@( -[\d,]+ \+[\d,]+ @@.*)?/, "").trim();
    const mark = line[0] ?? " ";
    if (anchor) hunk.anchors.push(anchor);
    else if (line.trim() === "*** End of File") hunk.atEnd = true;
    else if (mark === " " || mark === "-" || mark === "+") hunk.lines.push({ mark, text: line.slice(1) });
    else return isAnchor;
  }
  return true;
}

export function parsePatch(patch: string): Section[] {
  const lines = patch.trim().split(/\r?\n/);
  if (lines[0]?.trim() !== "*** Begin Patch") throw malformed('it must start with "*** Begin Patch"');
  if (lines.at(-1)?.trim() !== "*** End Patch") throw malformed('it must end with "*** End Patch"');
  const sections: Section[] = [];
  const body = lines.slice(1, -1);
  let blanks = 0;
  for (const [index, line] of body.entries()) {
    const [, verb, path] = /^\*\*\* (Add|Delete|Update) File:\s*(\S.*)$/.exec(line) ?? [];
    // Empty lines count only between lines of one file or hunk.
    if (line === "") {
      blanks++;
      continue;
    }
    for (; blanks > 0; blanks--) if (!/^(\*\*\* |@@)/.test(line)) extend(sections.at(-1), "");
    if (verb && path) sections.push(sectionOf(verb, path.trim()));
    else if (!extend(sections.at(-1), line))
      throw malformed(
        `line ${index + 2}, "${oneLine(line, 60)}", is no header, and lacks the right mark: +, - or a space`,
      );
  }
  if (sections.length === 0) throw malformed("it names no file");
  const empty = sections.find((each) => each.kind === "update" && !each.moveTo && each.hunks.length === 0);
  if (empty) throw malformed(`it has no change for ${oneLine(empty.path)}`);
  return sections;
}

const plain = (line: string): string =>
  line
    .trim()
    .replace(/[\u2010-\u2015\u2212]/g, "-")
    .replace(/[\u2018-\u201b]/g, "'")
    .replace(/[\u201c-\u201f]/g, '"')
    .replace(/\s/g, " ");

/** Ways to compare lines, the strictest first. */
const FORMS = [(line: string) => line, (line: string) => line.trimEnd(), (line: string) => line.trim(), plain];

/** Where `wanted` first stands in `lines`, from `from` on, or -1. */
function find(lines: string[], wanted: string[], from: number): number {
  for (const form of FORMS) {
    const formed = wanted.map(form);
    for (let at = from; at + formed.length <= lines.length; at++) {
      if (formed.every((line, index) => form(lines[at + index] as string) === line)) return at;
    }
  }
  return -1;
}

/** The text after each hunk. It has LF line ends. Lines of context stay as the file has them, however loosely they matched. */
export function* patched(text: string, hunks: Hunk[], shown: string): Generator<string> {
  const lines = text.split("\n");
  const isEnded = lines.at(-1) === "";
  if (isEnded) lines.pop();
  const pieces: string[][] = [];
  let copied = 0;
  for (const [index, { anchors, lines: changes, atEnd }] of hunks.entries()) {
    const missing = (wanted: string[]) =>
      new ToolError(
        "no_match",
        `Nothing was changed: hunk ${index + 1} does not fit ${shown}. Read the file again. These lines are not in it${copied > 0 ? ` after line ${copied}` : ""}:\n${wanted.slice(0, 8).join("\n")}`,
      );
    let [from, anchorAt] = [copied, copied];
    for (const anchor of anchors) {
      anchorAt = find(lines, [anchor], from);
      // Two hunks in one function may both name it.
      if (anchorAt < 0 && find(lines, [anchor], 0) < 0) throw missing([anchor]);
      from = Math.max(from, anchorAt + 1);
    }
    const old = changes.filter(({ mark }) => mark !== "+").map(({ text }) => text);
    const start = atEnd ? Math.max(from, lines.length - old.length) : from;
    let at = old.length === 0 && anchors.length === 0 ? lines.length : find(lines, old, start);
    // The anchor may be the first line of context too.
    if (at < 0 && !atEnd) at = find(lines, old, Math.max(copied, anchorAt));
    if (at < 0) throw missing(old);
    const piece = lines.slice(copied, at);
    pieces.push(piece);
    copied = at;
    for (const { mark, text } of changes) {
      if (mark !== "-") piece.push(mark === "+" ? text : (lines[copied] as string));
      if (mark !== "+") copied++;
    }
    const result = ([] as string[]).concat(...pieces, lines.slice(copied));
    yield result.join("\n") + (isEnded && result.length > 0 ? "\n" : "");
  }
}
