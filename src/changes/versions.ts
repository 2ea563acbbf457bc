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
import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { isInside } from "../base/paths.js";
import { look, SLICE_BYTES, TimeSlice } from "../files/disk.js";

/** One state of a file or a symbolic link. */
export interface Version {
  /** Git's name for the content. A file that was not read has one that no content has. */
  id: string;
  mode: number;
}

/** Before and after; a side is absent where there was no file. */
export interface Change {
  before: Version | undefined;
  after: Version | undefined;
  /** For a new file: the innermost folder around it that was there before. */
  within?: string;
}

export interface Content {
  bytes: Buffer;
  mode: number;
}

/** Larger files are told apart by their size and time, and are not saved for undo. */
export const MOST_FILE_BYTES = 64 * 2 ** 20;

export const isLink = (mode: number): boolean => (mode & 0o170000) === 0o120000;

export const sameVersion = (a: Version | undefined, b: Version | undefined): boolean =>
  a?.id === b?.id && a?.mode === b?.mode;

export const isFileOrLink = (stats: Stats | undefined): stats is Stats =>
  stats !== undefined && (stats.isFile() || stats.isSymbolicLink());

/** A file's bytes, or a link's target. */
export const bytesAt = (path: string, mode: number): Buffer =>
  isLink(mode) ? readlinkSync(path, "buffer") : readFileSync(path);

export function contentAt(path: string): Content | undefined {
  const stats = look(path);
  return isFileOrLink(stats) ? { bytes: bytesAt(path, stats.mode), mode: stats.mode } : undefined;
}

/** The version of a file that is not read: it stays the same while size and time do. */
export const unreadVersion = ({ mode, size, mtimeMs }: Stats): Version => ({ id: `${size}@${mtimeMs}`, mode });

interface VersionRead {
  version: Version;
  bytes?: Buffer;
}

const blobHash = ({ length }: Buffer) => createHash("sha1").update(`blob ${length}\0`);

function readVersion(path: string, stats: Stats): VersionRead {
  const { mode, size } = stats;
  try {
    if (size <= MOST_FILE_BYTES) {
      const bytes = bytesAt(path, mode);
      const id = blobHash(bytes).update(bytes).digest("hex");
      return { version: { id, mode }, bytes };
    }
  } catch {
    // It is closed to this user, or has just gone.
  }
  return { version: unreadVersion(stats) };
}

/** The same, without holding the event loop for a large file. */
export async function readVersionInSlices(path: string, stats: Stats): Promise<VersionRead> {
  if (stats.size <= SLICE_BYTES || stats.size > MOST_FILE_BYTES) return readVersion(path, stats);
  const bytes = await readFile(path).catch(() => undefined);
  if (!bytes) return { version: unreadVersion(stats) };
  const [hash, slice] = [blobHash(bytes), new TimeSlice()];
  for (let at = 0; at < bytes.length; at += SLICE_BYTES) {
    if (slice.isDue) await slice.pause();
    hash.update(bytes.subarray(at, at + SLICE_BYTES));
  }
  return { version: { id: hash.digest("hex"), mode: stats.mode }, bytes };
}

export function versionAt(path: string): Version | undefined {
  const stats = look(path);
  return isFileOrLink(stats) ? readVersion(path, stats).version : undefined;
}

/** Whether every folder on the way from `root` to `path` is a real one or is missing, so a write stays in `root`. */
export function isPlainWay(root: string, path: string): boolean {
  for (let folder = dirname(path); folder !== root; folder = dirname(folder)) {
    if (!isInside(root, folder) || look(folder)?.isDirectory() === false) return false;
  }
  return true;
}

/** Puts content at a path in one step, in place of a file, a link or an empty folder. */
export function put(path: string, { bytes, mode }: Content): void {
  mkdirSync(dirname(path), { recursive: true });
  if (look(path)?.isDirectory()) rmdirSync(path);
  const draft = join(dirname(path), `.retinue-${randomUUID()}`);
  try {
    if (isLink(mode)) symlinkSync(bytes, draft);
    else {
      writeFileSync(draft, bytes, { mode: 0o600 });
      chmodSync(draft, mode & 0o7777);
    }
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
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
