// pnpm, uv and others install by hard links, so a command that edits an installed file would change the person's store,
// and with it their other projects. No mount can tell the two names apart, so the workspace gets copies, once.
import { hash, randomUUID } from "node:crypto";
import {
  closeSync,
  constants,
  copyFileSync,
  fstatSync,
  lchownSync,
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
import { messageOf } from "../base/errors.js";
import { plural } from "../base/text.js";
import { look, onDisk, SLICE_BYTES, smallFile, TimeSlice } from "../files/disk.js";
import type { Folder } from "../files/folder.js";

interface LinkedFiles {
  folder: string;
  files: [name: string, stats: Stats][];
}

export interface Unsharing {
  /** Where to remember, from one run to the next, what has been done. */
  notes?: string;
  signal?: AbortSignal;
  onCopy(what: string): void;
}

/** pnpm links a `file:` folder to its source, so that edits there show. */
const OF_LOCAL_FOLDER = /\/\.pnpm\/([^/]+@)?file\+(?![^/]*\.(tgz|tar))[^/]*$/;

async function linkedFilesIn(top: Folder, slice: TimeSlice): Promise<LinkedFiles[]> {
  const found: LinkedFiles[] = [];
  const queue = [top];
  for (const folder of queue) {
    if (slice.isDue) await slice.pause();
    const { files: names, folders } = folder.list();
    const files: LinkedFiles["files"] = [];
    for (const name of names) {
      const stats = look(folder.prefix + name);
      if (stats?.isFile() && stats.nlink > 1) files.push([name, stats]);
    }
    if (files.length > 0) found.push({ folder: folder.path, files });
    for (const child of folders) if (!OF_LOCAL_FOLDER.test(child.path)) queue.push(child);
  }
  return found;
}

/** A job may put a link in a name's place at any moment, so the work is done through what was opened. */
async function opened(path: string | Buffer, work: (held: string, fd: number) => Promise<void>): Promise<void> {
  const fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    await work(`/proc/self/fd/${fd}`, fd);
  } finally {
    closeSync(fd);
  }
}

/** Shares the file's blocks where the file system can. */
const NEW_CLONE = constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE;

function replaceByCopy(path: string | Buffer, stats: Stats, draft: string): Promise<void> {
  return opened(path, async (held, fd) => {
    if (fstatSync(fd).ino !== stats.ino) return;
    try {
      if (stats.size > SLICE_BYTES) await copyFile(held, draft, NEW_CLONE);
      else copyFileSync(held, draft, NEW_CLONE);
      if (process.getuid?.() === 0) lchownSync(draft, stats.uid, stats.gid);
      // Python's compiled files and build tools go by the time.
      lutimesSync(draft, stats.atimeMs / 1000, stats.mtimeMs / 1000);
      renameSync(draft, path);
    } catch (error) {
      rmSync(draft, { force: true });
      throw error;
    }
  });
}

async function copyLinked(top: Folder, { signal, onCopy }: Unsharing): Promise<void> {
  const slice = new TimeSlice(10);
  const linked = await linkedFilesIn(top, slice);
  const sizes = linked.flatMap(({ files }) => files.map(([, { size }]) => size));
  if (sizes.length === 0) return;
  const bytes = sizes.reduce((sum, size) => sum + size);
  const what = `${plural(sizes.length, "file")} (${Math.ceil(bytes / 1e6)} MB)`;
  const { bavail, bsize } = statfsSync(top.path);
  if (bytes > (bavail * bsize) / 2) throw new Error(`${what} would take over half of the free space`);
  onCopy(what);
  const draft = `.retinue-${randomUUID()}`;
  for (const { folder, files } of linked) {
    await opened(onDisk(folder), async (held) => {
      if (!readlinkSync(held, "buffer").equals(Buffer.from(onDisk(folder)))) throw new Error(`${folder} has moved`);
      for (const [name, stats] of files) {
        if (slice.isDue) await slice.pause();
        signal?.throwIfAborted();
        await replaceByCopy(onDisk(`${held}/${name}`), stats, `${held}/${draft}`);
      }
    });
  }
}

/** Replaces the hard links in a package folder by copies, unless that was done at this `stamp`. Returns why it could not. */
export async function unshare(folder: Folder, stamp: string, how: Unsharing): Promise<string | undefined> {
  const note = how.notes && join(how.notes, hash("sha1", folder.path));
  if (note && smallFile(note, 2 ** 12)?.toString() === stamp) return undefined;
  try {
    await copyLinked(folder, how);
  } catch (error) {
    return messageOf(error).replaceAll(/, \w+ '\/proc\/self\/.*/g, "");
  }
  if (how.notes && note) {
    mkdirSync(how.notes, { recursive: true });
    writeFileSync(note, stamp);
  }
  return undefined;
}
