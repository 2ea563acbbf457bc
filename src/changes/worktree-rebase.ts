// Putting an author's work on the checkout as it is now, with its conflicts marked.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { look } from "../files/disk.js";
import type { Git } from "../files/git.js";
import { isSecretFile } from "../secrets/names.js";
import type { FreshCopy } from "./checkout-copy.js";
import { type Conflict, contentIn, hasMarkers, hunksIn, planMerge, withMarkers, writeEdits } from "./landing.js";
import {
  type Checkout,
  changesOf,
  type FileChange,
  noteWritten,
  recordOf,
  type Start,
  setStart,
  snapshotEnv,
  startOf,
  type TreeChange,
  treeChanges,
  treeWith,
  type Work,
  type Worktree,
  withContents,
  workOf,
} from "./worktree-state.js";

type OpenConflicts = Pick<Start, "marked" | "undecided">;

/** Where markers cannot go, the author's version stands. */
async function writeConflicts(git: Git, { path }: Worktree, conflicts: Conflict[]): Promise<OpenConflicts> {
  const open = { marked: [] as string[], undecided: [] as string[] };
  for (const conflict of conflicts) {
    const { name, author } = conflict;
    const marked = await withMarkers(git, conflict);
    if (!look(join(path, name))?.isDirectory()) writeEdits(path, [{ name, to: marked ?? author }]);
    (marked ? open.marked : open.undecided).push(name);
  }
  return open;
}

/** Deletions come first. */
const indexInfoOf = (changes: TreeChange[]): string =>
  changes
    .toSorted((a, b) => a.after.mode - b.after.mode)
    .map(({ name, after }) => `${after.mode.toString(8)} ${after.id}\t${name}\0`)
    .join("");

/** Merges all that the checkout has gained into a worktree, which then counts as having begun there. */
export async function rebaseWorktree(workspace: Checkout, worktree: Worktree, copy: FreshCopy): Promise<void> {
  const { git } = workspace;
  const current = await copy.snapshot();
  if (!current) return;
  cpSync(recordOf(copy.path, "objects"), recordOf(worktree.path, "objects"), { recursive: true, force: false });
  const start = startOf(worktree);
  const work = await workOf(git, worktree);
  const byproducts = new Set(work.byproducts);
  const gained = await treeChanges(git, { ...work, from: start.beforeSetup ?? start.tree, to: current });
  const taken = gained.filter(({ name }) => !byproducts.has(name) && !isSecretFile(name));
  const moved = { ...work, to: await treeWith(git, worktree, start.tree, indexInfoOf(taken)) };
  const changes = await changesOf(git, { ...moved, files: await treeChanges(git, moved) }, copy.path);
  const { edits, conflicts } = planMerge(worktree.path, changes);
  writeEdits(worktree.path, edits);
  // Here it is the folder that holds the author's side.
  const turned = conflicts.map(({ checkout, author, ...rest }) => ({ ...rest, checkout: author, author: checkout }));
  const open = await writeConflicts(git, worktree, turned);
  setStart(worktree, { head: start.head, tree: moved.to, beforeSetup: current, ...open });
  workspace.trees.forget(worktree.path);
}

/** Merges stored work into a new worktree. */
export async function restoreWork(git: Git, work: Work, worktree: Worktree): Promise<void> {
  const { path } = worktree;
  const changes = await changesOf(git, work);
  const { edits, conflicts } = planMerge(
    path,
    changes.map((change) => ({ ...change, isByproduct: false })),
  );
  writeEdits(path, edits);
  noteWritten(
    path,
    changes.flatMap(({ name, isByproduct }) => (isByproduct ? [] : join(path, name))),
  );
  const { marked = [], undecided } = await writeConflicts(git, worktree, conflicts);
  const stillMarked = changes.flatMap(({ name, result }) => (hasMarkers(result) ? name : []));
  setStart(worktree, { ...startOf(worktree), marked: [...new Set([...marked, ...stillMarked])], undecided });
}

/** The conflicts that were handed to the author, and that it has not resolved. */
export function openConflicts(worktree: Worktree): { name: string; text: string }[] {
  const { marked = [], undecided = [] } = startOf(worktree);
  return [
    ...marked.flatMap((name) => {
      const content = contentIn(worktree.path, name);
      return content && hasMarkers(content) ? { name, text: hunksIn(content) || "It still has a marker." } : [];
    }),
    ...undecided.map((name) => ({ name, text: "Both sides changed it, and its author has not chosen." })),
  ];
}

/** What makes a copy of the checkout, whose tree is `current`, into the tree in which a worktree began. */
export async function backToStart(
  git: Git,
  worktree: Worktree,
  copy: FreshCopy,
  current: string,
): Promise<FileChange[]> {
  const env = { ...snapshotEnv(worktree), GIT_ALTERNATE_OBJECT_DIRECTORIES: `"${recordOf(copy.path, "objects")}"` };
  const { tree, beforeSetup = tree } = startOf(worktree);
  const pair = { cwd: worktree.path, env, from: current, to: beforeSetup };
  const changes = await treeChanges(git, pair);
  return withContents(
    git,
    pair,
    changes.filter(({ name }) => !isSecretFile(name)),
  );
}
