import { createHash, randomUUID } from "node:crypto";
import {
  chmodSync,
  constants,
  copyFileSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmdirSync,
  rmSync,
  type Stats,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { isInside } from "../base/paths.js";
import { type Attributes, attributesOf, restoreAttributes } from "../files/attributes.js";
import { look, onDisk } from "../files/disk.js";

/** One state of a file, a symbolic link or a folder. */
export interface Version {
  /**
   * Git's name for the content, which for a folder is its extended attributes. A folder without any, or a file that
   * was not saved, has one that no content has.
   */
  id: string;
  mode: number;
  /** A folder whose attributes are not known. It keeps those that it has, or that its parent hands down. */
  keepsAttributes?: true;
}

/** Before and after; a side is absent where there was nothing. */
export interface Change {
  before?: Version;
  after?: Version;
}

export interface Content {
  bytes: Buffer;
  mode: number;
}

export const isLink = (mode: number): boolean => (mode & 0o170000) === 0o120000;

export const isFolder = (version: Pick<Version, "mode"> | undefined): boolean =>
  ((version?.mode ?? 0) & 0o170000) === 0o040000;

export const PLAIN_FOLDER = "folder";

export const folderVersion = (mode: number): Version => ({ id: PLAIN_FOLDER, mode });

/** The version of a file that is not saved: it stays the same while size and time do. */
export const unsavedVersion = ({ mode, size, mtimeMs }: Pick<Stats, "mode" | "size" | "mtimeMs">): Version => ({
  id: `${size}@${mtimeMs}`,
  mode,
});

export const isUnsaved = (version: Version | undefined): boolean => version?.id.includes("@") === true;

export const sameVersion = (a: Version | undefined, b: Version | undefined): boolean =>
  a?.id === b?.id && a?.mode === b?.mode;

/** Whether a change is one of a file or a link, and not just of a folder. */
export const isFileChange = ({ before, after }: Change): boolean =>
  [before, after].some((side) => side && !isFolder(side));

export const isFileOrLink = (stats: Stats | undefined): stats is Stats =>
  stats !== undefined && (stats.isFile() || stats.isSymbolicLink());

export const blobHash = (size: number) => createHash("sha1").update(`blob ${size}\0`);

export const idOf = (bytes: Buffer): string => blobHash(bytes.length).update(bytes).digest("hex");

/** A file's bytes, or a link's target. */
export const bytesAt = (path: string, mode: number): Buffer =>
  isLink(mode) ? readlinkSync(onDisk(path), "buffer") : readFileSync(onDisk(path));

export function contentAt(path: string): Content | undefined {
  const stats = look(path);
  return isFileOrLink(stats) ? { bytes: bytesAt(path, stats.mode), mode: stats.mode } : undefined;
}

/** The folders around a path, innermost first, without `root` or, for a path outside it, the file system's. */
export function foldersAround(root: string, path: string): string[] {
  const top = isInside(root, path) ? root : "/";
  const folders: string[] = [];
  for (let folder = dirname(path); folder.length > top.length; folder = dirname(folder)) folders.push(folder);
  return folders;
}

/** Whether a path is reached without passing through a link or a file. Folders on the way may be missing. */
export const isReachable = (root: string, path: string): boolean =>
  foldersAround(root, path).every((folder) => look(folder)?.isDirectory() !== false);

/** Whether a write to `path` stays in `root`. */
export const isPlainWay = (root: string, path: string): boolean => isInside(root, path) && isReachable(root, path);

/** Clears the way to a path, and returns a name beside it under which to write what is to go there. */
export function draftFor(path: string): string | Buffer {
  mkdirSync(onDisk(dirname(path)), { recursive: true });
  if (look(path)?.isDirectory()) rmdirSync(onDisk(path));
  return onDisk(join(dirname(path), `.retinue-${randomUUID()}`));
}

/** Puts what `make` writes at a path in one step, in place of a file, a link or an empty folder. */
export function replace(path: string, make: (draft: string | Buffer) => void): void {
  const draft = draftFor(path);
  try {
    make(draft);
    renameSync(draft, onDisk(path));
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
}

/** Gives a draft its mode, and the attributes that the file at `path` has or once had. */
export function finishDraft(path: string, draft: string | Buffer, mode: number, earlier?: Attributes): void {
  const mayHaveAny = typeof draft === "string" && (earlier || look(path)?.isFile());
  const allowed = mayHaveAny ? restoreAttributes(draft, { ...earlier, ...attributesOf(path) }, mode) : mode;
  chmodSync(draft, allowed & 0o7777);
}

export function put(path: string, { bytes, mode }: Content): void {
  replace(path, (draft) => {
    if (isLink(mode)) return symlinkSync(bytes, draft);
    writeFileSync(draft, bytes, { mode: 0o600 });
    finishDraft(path, draft, mode);
  });
}

/** Copies a file, or a link as it is written. `cpSync` fails on a broken link from Node 22 on. */
export function copy(from: string, to: string): void {
  mkdirSync(dirname(to), { recursive: true });
  if (look(from)?.isSymbolicLink()) symlinkSync(readlinkSync(from, "buffer"), to);
  else copyFileSync(from, to, constants.COPYFILE_FICLONE);
}

/** Removes the empty folders between a file that is gone and `within`, which stays. */
export function prune(within: string, path: string): void {
  try {
    for (let folder = dirname(path); folder.length > within.length; folder = dirname(folder)) {
      if (look(folder)) rmdirSync(folder);
    }
  } catch {
    // The first folder that holds something ends it.
  }
}

/** Whether a file has the name that `replace` or a file tool writes under, which a kill can leave behind. */
export const isDraft = (name: string): boolean => /^\.retinue-[\da-f-]{36}(\.tmp)?$/.test(name);
