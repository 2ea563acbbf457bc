// Merging one author's changes into a folder: the checkout, a copy of it, or a worktree.
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, isAbsolute, join } from "node:path";
import { look } from "../files/disk.js";
import type { Git } from "../files/git.js";
import { isText, mergeContent } from "./merge.js";
import { type Content, contentAt, isFileOrLink, isPlainWay, prune, put } from "./versions.js";
import type { FileChange } from "./worktree-state.js";

export interface Edit {
  name: string;
  from: Content | undefined;
  to: Content | undefined;
}

/** A file as it was, as it is in the checkout, and as its author left it. */
export interface Conflict {
  name: string;
  base: Content | undefined;
  checkout: Content | undefined;
  author: Content | undefined;
}

export interface MergePlan {
  edits: Edit[];
  conflicts: Conflict[];
  /** Byproducts that would replace the folder's own data. */
  leftOut: string[];
}

const CONTEXT_LINES = 2;
const MARKER = /^(?:<{7} checkout|>{7} yours)\r?$/m;

/** Whether a file can be put at `path` once the files in `leaving` are gone, and without passing through a link. */
function hasRoom(root: string, path: string, leaving: ReadonlySet<string>): boolean {
  for (let folder = dirname(path); folder !== root; folder = dirname(folder)) {
    if (look(folder)?.isDirectory() === false && !leaving.has(folder)) return false;
  }
  const empties = (at: string): boolean =>
    look(at)?.isDirectory() ? readdirSync(at).every((name) => empties(join(at, name))) : leaving.has(at);
  const stats = isPlainWay(root, path) ? look(path) : undefined;
  return !stats || isFileOrLink(stats) || empties(path);
}

const isSame = (a: Content | undefined, b: Content | undefined): boolean =>
  a && b ? a.mode === b.mode && a.bytes.equals(b.bytes) : a === b;

export const contentIn = (folder: string, name: string): Content | undefined =>
  isPlainWay(folder, join(folder, name)) ? contentAt(join(folder, name)) : undefined;

/** What merging `changes` into the files of `folder` would do. It writes nothing. */
export function planMerge(folder: string, changes: FileChange[]): MergePlan {
  const plan: MergePlan = { edits: [], conflicts: [], leftOut: [] };
  const leaving = new Set(changes.flatMap(({ name, result }) => (result ? [] : join(folder, name))));
  for (const { name, base, result, isByproduct } of changes) {
    const from = contentIn(folder, name);
    const fits = !result || hasRoom(folder, join(folder, name), leaving);
    const to = fits ? mergeContent(base, from, result) : "conflict";
    if (to !== "conflict" && isSame(from, to)) continue;
    // A test run in a worktree must not replace the person's own database, say.
    if (isByproduct && (to === "conflict" || (from && !(isText(from) && isText(to))))) plan.leftOut.push(name);
    else if (to === "conflict") plan.conflicts.push({ name, base, checkout: from, author: result });
    else plan.edits.push({ name, from, to });
  }
  return plan;
}

/** For a folder of Retinue's own. The checkout is written through the record of changes. */
export function writeEdits(folder: string, edits: Pick<Edit, "name" | "to">[]): void {
  // Deletions go first, since a new file may take the place of a folder, or the other way round.
  for (const { name, to } of edits.toSorted((a, b) => Number(!!a.to) - Number(!!b.to))) {
    const path = join(folder, name);
    // The record also names files in folders that were added to the workspace.
    if (isAbsolute(name) || !isPlainWay(folder, path)) continue;
    if (to) put(path, to);
    else if (isFileOrLink(look(path))) {
      rmSync(path);
      prune(folder, path);
    }
  }
}

/** The file with git's conflict markers, if both sides are text. */
export async function withMarkers(git: Git, { base, checkout, author }: Conflict): Promise<Content | undefined> {
  if (!isText(checkout) || !isText(author) || (base && !isText(base))) return undefined;
  const folder = mkdtempSync(join(tmpdir(), "retinue-merge-"));
  try {
    const sides = { checkout, base, yours: author };
    for (const [name, side] of Object.entries(sides)) writeFileSync(join(folder, name), side?.bytes ?? "");
    // The exit code is the number of conflicts.
    const args = ["merge-file", "--stdout", ...Object.keys(sides)];
    return { bytes: (await git.run(folder, args, { accepts: (code) => code < 128 })).stdout, mode: author.mode };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

export const hasMarkers = (content: Content | undefined): boolean => MARKER.test(content?.bytes.toString() ?? "");

/** The marked parts of a file, each after its line number. */
export function hunksIn({ bytes }: Content): string {
  const lines = bytes.toString().split(/\r?\n/);
  const hunks: string[] = [];
  let first = 0;
  for (const [index, line] of lines.entries()) {
    if (line === "<<<<<<< checkout") first = Math.max(0, index - CONTEXT_LINES);
    if (line !== ">>>>>>> yours") continue;
    hunks.push(
      `@@ line ${first + 1}`,
      lines
        .slice(first, index + 1 + CONTEXT_LINES)
        .join("\n")
        .trimEnd(),
    );
  }
  return hunks.join("\n");
}

/** The hunks of a conflict or, where there can be none, what each side did. */
export async function describeConflict(git: Git, conflict: Conflict): Promise<string> {
  const marked = await withMarkers(git, conflict);
  const hunks = marked && hunksIn(marked);
  if (hunks) return hunks;
  if (!conflict.author) return "The author deleted it, and the checkout has changed it.";
  if (conflict.checkout) return "Both sides changed it, and it cannot be merged by lines.";
  return conflict.base
    ? "The author changed it, and the checkout has deleted it."
    : "The checkout has a folder or a link in its way.";
}
