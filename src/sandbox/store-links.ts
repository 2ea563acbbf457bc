// pnpm, uv and others install by hard links, so a command that edits an installed file would change the person's store,
// and with it their other projects. No mount can tell the two names apart, so the workspace gets copies, once.
import { hash, randomUUID } from "node:crypto";
import {
  closeSync,
  constants,
  copyFileSync,
  fchmodSync,
  fstatSync,
  lchownSync,
  lstatSync,
  lutimesSync,
  mkdirSync,
  openSync,
  readlinkSync,
  renameSync,
  rmSync,
  type Stats,
  statfsSync,
  writeFileSync,
} from "node:fs";
import { copyFile } from "node:fs/promises";
import { join } from "node:path";
import { messageOf, systemCodeOf } from "../base/errors.js";
import { isLocked, lockNew } from "../base/lock.js";
import { plural } from "../base/text.js";
import { copyAttributes, ownAttributesOf } from "../files/attributes.js";
import { look, onDisk, SLICE_BYTES, smallFile, TimeSlice } from "../files/disk.js";
import type { Folder } from "../files/folder.js";

interface LinkedFiles {
  folder: string;
  files: [name: string, stats: Pick<Stats, "ino" | "nlink" | "size">][];
  /** Half-made copies, unless a live process holds their names. */
  drafts: string[];
}

export interface Unsharing {
  /** A folder for locks and, if `isLasting`, for what has been done, so that the next run need not look. */
  notes: string;
  isLasting: boolean;
  signal?: AbortSignal;
  onCopy(what: string): void;
}

/** pnpm links a `file:` folder to its source, so that edits there show. */
const OF_LOCAL_FOLDER = /\/\.pnpm\/([^/]+@)?file\+(?![^/]*\.(tgz|tar))[^/]*$/;

const DRAFT = ".retinue-copy-";

async function linkedFilesIn(top: Folder, slice: TimeSlice): Promise<LinkedFiles[]> {
  const found: LinkedFiles[] = [];
  const namesOf = new Map<number, number>();
  const queue = [top];
  for (const folder of queue) {
    if (slice.isDue) await slice.pause();
    const { files: names, folders } = folder.list();
    const files: LinkedFiles["files"] = [];
    for (const name of names) {
      const stats = look(folder.prefix + name);
      if (!stats?.isFile() || stats.nlink === 1) continue;
      const { ino, nlink, size } = stats;
      files.push([name, { ino, nlink, size }]);
      namesOf.set(ino, (namesOf.get(ino) ?? 0) + 1);
    }
    found.push({ folder: folder.path, files, drafts: names.filter((name) => name.startsWith(DRAFT)) });
    for (const child of folders) if (!OF_LOCAL_FOLDER.test(child.path)) queue.push(child);
  }
  // A file with all its names in here, such as esbuild's program, is in no store.
  for (const each of found) each.files = each.files.filter(([, { ino, nlink }]) => namesOf.get(ino) !== nlink);
  return found.filter(({ files, drafts }) => files.length + drafts.length > 0);
}

/** A job may put a link in a name's place at any moment, so the work is done through what was opened. */
async function opened(path: string | Buffer, work: (held: string, fd: number) => Promise<void>): Promise<void> {
  let fd: number;
  try {
    fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  } catch (error) {
    // The person may be installing just now.
    if (systemCodeOf(error) === "ENOENT") return;
    throw error;
  }
  try {
    await work(`/proc/self/fd/${fd}`, fd);
  } finally {
    closeSync(fd);
  }
}

/** Shares the file's blocks where the file system can. */
const NEW_CLONE = constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE;

const SET_ID = 0o6000;

/** Writing a file, or setting its owner, takes the setuid and setgid bits off. They are not given to another owner. */
const restoreMode = (draft: string, { mode, uid, gid }: Stats): Promise<void> =>
  opened(draft, async (_, fd) => {
    const copy = fstatSync(fd);
    if (copy.uid === uid && copy.gid === gid && copy.nlink === 1) fchmodSync(fd, mode);
  });

function replaceByCopy(path: string | Buffer, ino: number, draft: string): Promise<void> {
  return opened(path, async (held, fd) => {
    const stats = fstatSync(fd);
    if (stats.ino !== ino) return;
    try {
      if (stats.size > SLICE_BYTES) await copyFile(held, draft, NEW_CLONE);
      else copyFileSync(held, draft, NEW_CLONE);
      if (process.getuid?.() === 0) lchownSync(draft, stats.uid, stats.gid);
      if (stats.mode & SET_ID) await restoreMode(draft, stats);
      if (typeof path === "string" && Object.keys(ownAttributesOf(path)).length > 0) copyAttributes(path, draft);
      // Python's compiled files and build tools go by the time.
      lutimesSync(draft, stats.atimeMs / 1000, stats.mtimeMs / 1000);
      const now = lstatSync(path);
      if (now.ino !== ino || now.mtimeMs !== stats.mtimeMs) throw new Error("a file changed while it was being copied");
      renameSync(draft, path);
    } catch (error) {
      rmSync(draft, { force: true });
      // What has taken its place is the person's, or another Retinue's copy.
      if (lstatSync(path, { throwIfNoEntry: false })?.ino === ino) throw error;
    }
  });
}

async function copyLinked(top: Folder, { notes, signal, onCopy }: Unsharing): Promise<void> {
  const slice = new TimeSlice(10);
  const linked = await linkedFilesIn(top, slice);
  if (linked.length === 0) return;
  const sizes = linked.flatMap(({ files }) => files.map(([, { size }]) => size));
  const bytes = sizes.reduce((sum, size) => sum + size, 0);
  const what = `${plural(sizes.length, "file")} (${Math.ceil(bytes / 1e6)} MB)`;
  const { bavail, bsize } = statfsSync(top.path);
  if (bytes > (bavail * bsize) / 2) throw new Error(`${what} would take over half of the free space`);
  if (sizes.length > 0) onCopy(what);
  const draft = DRAFT + randomUUID();
  const unlock = lockNew(notes, draft);
  try {
    for (const { folder, files, drafts } of linked) {
      await opened(onDisk(folder), async (held) => {
        if (!readlinkSync(held, "buffer").equals(Buffer.from(onDisk(folder)))) throw new Error(`${folder} has moved`);
        for (const name of drafts) if (!isLocked(notes, name)) rmSync(`${held}/${name}`, { force: true });
        for (const [name, { ino }] of files) {
          if (slice.isDue) await slice.pause();
          signal?.throwIfAborted();
          await replaceByCopy(onDisk(`${held}/${name}`), ino, `${held}/${draft}`);
        }
      });
    }
  } finally {
    unlock();
  }
}

/** Replaces the hard links in a package folder by copies, unless that was done at this `stamp`. Returns why it could not. */
export async function unshare(folder: Folder, stamp: string, how: Unsharing): Promise<string | undefined> {
  const note = join(how.notes, hash("sha1", folder.path));
  if (smallFile(note, 2 ** 12)?.toString() === stamp) return undefined;
  try {
    await copyLinked(folder, how);
  } catch (error) {
    return messageOf(error).replaceAll(/, \w+ '\/proc\/self\/.*/g, "");
  }
  try {
    if (!how.isLasting) return undefined;
    mkdirSync(how.notes, { recursive: true });
    writeFileSync(note, stamp);
  } catch {
    // The next run looks again.
  }
  return undefined;
}
