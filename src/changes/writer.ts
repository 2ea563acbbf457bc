// Retinue's own writes: a file tool's, and sets of edits that must be made whole.
import { resolve } from "node:path";
import { messageOf, Refused } from "../base/errors.js";
import { isInside, shownPath } from "../base/paths.js";
import { look } from "../files/disk.js";
import type { Owner, ScopedAgent } from "../policy/scope.js";
import { applyEdits, captureAt, dropBlocked, type Edits, isEmptiedBy } from "./apply.js";
import type { NamedChanges, Redo, Step, Undo } from "./change-log.js";
import { orRefuse } from "./checkpoints.js";
import { withWriteLock } from "./process-lock.js";
import type { Tracker } from "./tracker.js";
import {
  type Content,
  foldersAround,
  folderVersion,
  isFolder,
  isReachable,
  isUnsaved,
  sameVersion,
  type Version,
} from "./versions.js";
import { noteWritten } from "./worktree-state.js";

/** A side is absent where there is no file. */
export interface FileEdit {
  path: string;
  from: Content | undefined;
  to: Content | undefined;
}

const NEW_FOLDER: Version = { ...folderVersion(0o040755), keepsAttributes: true };

/** With the folders that would have to be made for them. */
const withNewFolders = (root: string, paths: readonly string[]): string[] => [
  ...new Set([...paths.flatMap((path) => foldersAround(root, path).filter((folder) => !look(folder))), ...paths]),
];

const stepOf = (tracker: Tracker, { run, agent }: Owner, files: NamedChanges): Step => ({
  type: "step",
  at: Date.now(),
  turn: tracker.runs.get(run)?.turn() ?? 0,
  agent,
  by: "tool",
  files,
});

/** Runs a file tool's write to `paths`, with a checkpoint before it. */
export async function recordWrite<T>(
  tracker: Tracker,
  { owner, scope }: ScopedAgent,
  paths: readonly string[],
  write: () => T | Promise<T>,
): Promise<T> {
  const { checkpoints } = tracker;
  const { root, store, storage } = checkpoints;
  const all = withNewFolders(scope.root, paths);
  if (scope.checkout) noteWritten(scope.root, paths);
  // A worktree's files and an agent's temporary ones are not the person's.
  const own = scope.checkout ? [scope.retinueHome, scope.root] : [scope.retinueHome];
  const recorded = all.filter((path) => !own.some((folder) => isInside(folder, path)));
  if (recorded.length === 0) return tracker.exclusively(scope.root, all, owner, async () => write());

  const recordEnd = async (starts: NamedChanges) => {
    const files: NamedChanges = [];
    for (const [name, { before }] of starts) {
      const path = resolve(root, name);
      const after = await captureAt(store, root, path);
      if (sameVersion(before, after)) continue;
      files.push([name, { before, after }]);
      tracker.remember(path, { before, after, at: Date.now(), by: owner });
    }
    if (files.length > 0) {
      checkpoints.log(owner.run, stepOf(tracker, owner, files));
      checkpoints.announce(files);
    }
    checkpoints.ahead.write(null);
  };
  const saveAndWrite = async () => {
    const starts: NamedChanges = [];
    await orRefuse(async () => {
      for (const path of recorded) starts.push([shownPath(root, path), { before: await captureAt(store, root, path) }]);
      checkpoints.ahead.write({ run: owner.run, entry: stepOf(tracker, owner, starts), isPlanned: false });
    });
    try {
      const [large] = starts.find(([, { before }]) => isUnsaved(before)) ?? [];
      if (large)
        throw new Refused(`${large} is too large to save for undo. Change it with a command, which asks first.`);
      return await write();
    } finally {
      await recordEnd(starts).catch((error) =>
        tracker.runs
          .get(owner.run)
          ?.notice(`A write could not be put on record, and cannot be undone: ${messageOf(error)}`),
      );
    }
  };
  return tracker.exclusively(scope.root, all, owner, () => withWriteLock(storage.locks, saveAndWrite));
}

/**
 * Has `plan` say what to write, while no other write of Retinue's can come between, and makes all of it. If this
 * process is killed halfway, the next makes the rest.
 */
export function commit<Plan extends { entry?: Step | Undo | Redo }>(
  tracker: Tracker,
  by: { run: string; owner?: Owner },
  paths: readonly string[],
  plan: () => Promise<Plan>,
): Promise<Plan> {
  const { checkpoints } = tracker;
  const { root, store, storage } = checkpoints;
  const planAndWrite = async () => {
    const planned = await plan();
    const { entry } = planned;
    if (!entry) return planned;
    const { ahead } = checkpoints;
    ahead.write({ run: by.run, entry, isPlanned: true });
    try {
      checkpoints.announce(entry.files);
      await applyEdits(store, new Map(entry.files.map(([name, change]) => [resolve(root, name), change])));
      checkpoints.log(by.run, entry);
    } finally {
      ahead.write(null);
    }
    return planned;
  };
  return tracker.exclusively(root, withNewFolders(root, paths), by.owner, () =>
    withWriteLock(storage.locks, planAndWrite),
  );
}

export const namedChanges = (root: string, edits: Edits): NamedChanges =>
  [...edits].map(([path, change]) => [shownPath(root, path), change]);

/** Makes all of an agent's edits to the checkout or, if a file is not its `from` or has no room, none. */
export async function applyAll(tracker: Tracker, { owner, scope }: ScopedAgent, files: readonly FileEdit[]) {
  const { root, store } = tracker.checkpoints;
  const paths = files.map(({ path }) => path);
  const emptied = [...new Set(files.flatMap(({ path, to }) => (to ? [] : foldersAround(root, path))))];
  const { conflicts } = await commit(tracker, { run: owner.run, owner }, [...paths, ...emptied], async () => {
    const edits: Edits = new Map();
    const conflicts: string[] = [];
    for (const { path, from, to } of files) {
      const [before, after] = [await captureAt(store, root, path), store.keepContent(to)];
      if ((isFolder(before) ? undefined : before?.id) !== store.keepContent(from)?.id) conflicts.push(path);
      else if (!sameVersion(before, after) && (after || !isFolder(before))) edits.set(path, { before, after });
    }
    const needed = new Set(files.flatMap(({ path, to }) => (to ? foldersAround(root, path) : [])));
    for (const folder of emptied.sort().reverse()) {
      const stats = isReachable(root, folder) ? look(folder) : undefined;
      const stays = needed.has(folder) || edits.has(folder) || isInside(folder, scope.cwd);
      if (stats?.isDirectory() && !stays && isEmptiedBy(edits, folder)) {
        edits.set(folder, { before: store.saveFolder(folder, stats.mode) });
      }
    }
    for (const folder of needed) {
      const edit = edits.get(folder);
      const isFree = edit ? !edit.after : !isReachable(root, folder) || !look(folder);
      if (isFree) edits.set(folder, { before: edit?.before, after: NEW_FOLDER });
    }
    const named = new Set(paths);
    conflicts.push(...dropBlocked(root, edits).filter((path) => named.has(path)));
    const isDue = conflicts.length === 0 && edits.size > 0;
    return { conflicts, entry: isDue ? stepOf(tracker, owner, namedChanges(root, edits)) : undefined };
  });
  return { conflicts };
}
