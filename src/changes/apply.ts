// Writes a set of changes to the disk: for undo, redo and landing alike.
import { chmodSync, mkdirSync, readdirSync, rmdirSync } from "node:fs";
import { unlink } from "node:fs/promises";
import { join } from "node:path";
import { look, nameOf, onDisk } from "../files/disk.js";
import type { VersionStore } from "./version-store.js";
import { type Change, foldersAround, isFolder, isReachable, type Version } from "./versions.js";

/** By absolute path. */
export type Edits = Map<string, Change>;

/** What is at a path now, saved. What lies behind a link is not there. */
export const captureAt = async (store: VersionStore, root: string, path: string): Promise<Version | undefined> =>
  isReachable(root, path) ? store.capture(path) : undefined;

/** Whether `edits` take away all that a folder holds. */
export function isEmptiedBy(edits: Edits, folder: string): boolean {
  try {
    return readdirSync(onDisk(folder), "buffer").every((name) => {
      const edit = edits.get(join(folder, nameOf(name)));
      return edit && !edit.after;
    });
  } catch {
    return false;
  }
}

/** Takes out of `edits` those for which the others leave no room, and returns their paths. */
export function dropBlocked(root: string, edits: Edits): string[] {
  const blocked: string[] = [];
  const dropIf = (paths: string[], isBlocked: (path: string, change: Change) => boolean) => {
    for (const path of paths) {
      const change = edits.get(path);
      if (change && isBlocked(path, change) && edits.delete(path)) blocked.push(path);
    }
  };
  const outerFirst = [...edits.keys()].sort();
  dropIf(
    outerFirst.toReversed(),
    (path, { before, after }) => isFolder(before) && !isFolder(after) && !isEmptiedBy(edits, path),
  );
  const isInTheWay = (folder: string) => {
    const edit = edits.get(folder);
    return edit ? !!edit.after && !isFolder(edit.after) : look(folder)?.isDirectory() === false;
  };
  dropIf(outerFirst, (path, { after }) => !!after && foldersAround(root, path).some(isInTheWay));
  return blocked;
}

const OWNER_RIGHTS = 0o700;

const unlock = (folder: string, mode: number): void => chmodSync(onDisk(folder), (mode & 0o7777) | OWNER_RIGHTS);

/** Freeing a file's blocks can wait on the disk for milliseconds, and such waits overlap. */
const FILES_AT_ONCE = 64;

/** Throws the first failure, once nothing is at work any more. */
async function inParallel<Item>(items: Item[], work: (item: Item) => Promise<void>): Promise<void> {
  for (let at = 0; at < items.length; at += FILES_AT_ONCE) {
    for (const result of await Promise.allSettled(items.slice(at, at + FILES_AT_ONCE).map(work))) {
      if (result.status === "rejected") throw result.reason;
    }
  }
}

/** Each path must be as its `before` says. `onDone` hears each one that has been changed. */
async function write(
  store: VersionStore,
  edits: Edits,
  onDone: (path: string, now: Version | undefined) => void,
): Promise<void> {
  const outerFirst = [...edits].sort(([a], [b]) => (a < b ? -1 : 1));
  const innerFirst = outerFirst.toReversed();
  for (const [path, { before }] of outerFirst) if (before && isFolder(before)) unlock(path, before.mode);
  // Removals go first, since a file may take the place of a folder, or the other way round.
  const removed = innerFirst.filter(
    ([, { before, after }]) => before && (!after || isFolder(before) !== isFolder(after)),
  );
  await inParallel(removed, async ([path, { before }]) => {
    if (isFolder(before)) return;
    await unlink(onDisk(path));
    onDone(path, undefined);
  });
  for (const [path, { before }] of removed) {
    if (!isFolder(before)) continue;
    rmdirSync(onDisk(path));
    onDone(path, undefined);
  }
  const folders: [path: string, mode: number][] = [];
  await inParallel(outerFirst, async ([path, { after }]) => {
    if (!after) return;
    if (isFolder(after)) {
      // At once, since the files that come next may go in it, and take its default ACL.
      mkdirSync(onDisk(path), { recursive: true, mode: OWNER_RIGHTS });
      // Its parent's default ACL may withhold the right to write, which setting an attribute needs.
      unlock(path, look(path)?.mode ?? 0);
      const mode = store.restoreFolder(path, after);
      unlock(path, mode);
      folders.push([path, mode]);
    } else await store.restore(path, after);
    onDone(path, after);
  });
  for (const [path, mode] of folders.reverse()) chmodSync(onDisk(path), mode & 0o7777);
}

/** Makes all of the edits or, if one fails, none. */
export async function applyEdits(store: VersionStore, edits: Edits): Promise<void> {
  const back: Edits = new Map();
  try {
    await write(store, edits, (path, now) => back.set(path, { before: now, after: edits.get(path)?.before }));
  } catch (error) {
    await write(store, back, () => {});
    throw error;
  }
}
