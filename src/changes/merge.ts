// The one three-way merge: for landing, undo, redo and collisions.
import { diffArrays } from "diff";
import { type Content, isLink } from "./versions.js";

/** Absent where there is no file. */
type Side = Content | undefined;

/** Lines `start` up to `end` of the base become `lines`. */
interface Hunk {
  start: number;
  end: number;
  lines: string[];
}

const DIFF_TIMEOUT_MS = 5000;

const alike = (a: Side, b: Side): boolean =>
  a && b ? a.bytes.equals(b.bytes) && isLink(a.mode) === isLink(b.mode) : a === b;

export const isText = (side: Side): side is Content =>
  side !== undefined && !isLink(side.mode) && !side.bytes.includes(0);

/** Latin-1 gives every byte back, whatever the file's encoding. */
const linesOf = ({ bytes }: Content): string[] => bytes.toString("latin1").match(/[^\n]*\n|[^\n]+/g) ?? [];

const withCrlf = ({ bytes, mode }: Content): Content => ({
  bytes: Buffer.from(bytes.toString("latin1").replace(/\r?\n/g, "\r\n"), "latin1"),
  mode,
});

function hunksOf(base: string[], side: string[]): Hunk[] | undefined {
  const parts = diffArrays(base, side, { timeout: DIFF_TIMEOUT_MS });
  if (!parts) return undefined;
  const hunks: Hunk[] = [];
  let at = 0;
  for (const { added, removed, value } of parts) {
    const start = at;
    if (!added) at += value.length;
    if (!added && !removed) continue;
    if (hunks.at(-1)?.end !== start) hunks.push({ start, end: start, lines: [] });
    const hunk = hunks.at(-1) as Hunk;
    hunk.end = at;
    if (added) hunk.lines = hunk.lines.concat(value);
  }
  return hunks;
}

/** As in git, hunks that overlap or touch conflict, unless they are the same. */
function mergeLines(base: string[], ours: string[], theirs: string[]): Buffer | undefined {
  const [mine, others] = [hunksOf(base, ours), hunksOf(base, theirs)];
  if (!mine || !others) return undefined;
  let text = "";
  let last: Hunk | undefined;
  for (const hunk of [...mine, ...others].sort((a, b) => a.start - b.start)) {
    if (last && hunk.start <= last.end) {
      if (hunk.start === last.start && hunk.end === last.end && hunk.lines.join("") === last.lines.join("")) continue;
      return undefined;
    }
    text += base.slice(last?.end ?? 0, hunk.start).join("") + hunk.lines.join("");
    last = hunk;
  }
  return Buffer.from(text + base.slice(last?.end ?? 0).join(""), "latin1");
}

/** Our mode, with the bits that they changed. Git knows only whether a file is executable, so that follows who may read. */
function mergeModes(base: Side, ours: Content, theirs: Content): number {
  if (base?.mode === ours.mode) return theirs.mode;
  const isExecutable = (side: Side) => ((side?.mode ?? 0) & 0o100) !== 0;
  if (isExecutable(theirs) === isExecutable(base) || isExecutable(theirs) === isExecutable(ours)) return ours.mode;
  return isExecutable(theirs) ? ours.mode | ((ours.mode & 0o444) >> 2) : ours.mode & ~0o111;
}

/** One file with both sides' changes since `base`. `ours` is the file as it is in the checkout. */
export function mergeContent(base: Side, ours: Side, theirs: Side): Side | "conflict" {
  // Git keeps LF for a file that has CRLF in the checkout.
  if (isText(base) && isText(ours) && !base.bytes.includes("\r\n") && ours.bytes.includes("\r\n")) {
    if (withCrlf(ours).bytes.equals(ours.bytes))
      [base, theirs] = [withCrlf(base), isText(theirs) ? withCrlf(theirs) : theirs];
  }
  if (!ours || !theirs || isLink(ours.mode) || isLink(theirs.mode)) {
    if (alike(ours, base) || alike(ours, theirs)) return theirs;
    return alike(theirs, base) && theirs?.mode === base?.mode ? ours : "conflict";
  }
  const mode = mergeModes(base, ours, theirs);
  if (alike(ours, base) || alike(ours, theirs)) return { bytes: theirs.bytes, mode };
  if (alike(theirs, base)) return { bytes: ours.bytes, mode };
  const bytes =
    isText(base) && isText(ours) && isText(theirs) && mergeLines(linesOf(base), linesOf(ours), linesOf(theirs));
  return bytes ? { bytes, mode } : "conflict";
}
