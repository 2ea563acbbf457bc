// Where a git checkout stands, read from git's own files: starting git would take longer than the rest of a start.
import { hash } from "node:crypto";
import { join } from "node:path";
import { look, smallFile } from "./disk.js";
import { gitDirsOf } from "./git.js";

/** About 500 files, which take a few milliseconds to look at. */
const MOST_INDEX_BYTES = 50_000;
const MOST_HASHED_BYTES = 1_000_000;

const OPERATIONS = Object.entries({
  "rebase-merge": "rebase",
  "rebase-apply": "rebase",
  MERGE_HEAD: "merge",
  CHERRY_PICK_HEAD: "cherry-pick",
  REVERT_HEAD: "revert",
  BISECT_LOG: "bisect",
});

/** Offsets in an entry of the index, and its flags, as gitformat-index(5) gives them. */
const ENTRY = { mtime: 8, mode: 24, size: 36, id: 40, flags: 60, name: 62 };
const FLAGS = { assumeValid: 0x8000, extended: 0x4000, stage: 0x3000, nameLength: 0xfff };
const REGULAR_FILE = 0b1000;

export interface Head {
  branch?: string;
  /** Set when no branch is checked out. */
  commit?: string;
  /** One that has been begun and not finished. */
  operation?: string;
}

/** Each actor's start asks, and a checkout's git folder does not move. */
const gitFolders = new Map<string, string>();

function gitFolderOf(root: string): string | undefined {
  const folder = gitFolders.get(root) ?? gitDirsOf(root)?.own;
  if (folder) gitFolders.set(root, folder);
  return folder;
}

/** Nothing, if the folder is no checkout. */
export function headOf(root: string): Head | undefined {
  const folder = gitFolderOf(root);
  if (!folder) return undefined;
  const head = smallFile(join(folder, "HEAD"), 1000)?.toString() ?? "";
  return {
    // A repository that keeps its references in a table has `.invalid` here.
    branch: /^ref: refs\/heads\/(?!\.invalid)(.+)/.exec(head)?.[1],
    commit: /^[\da-f]{12}/.exec(head)?.[0],
    operation: OPERATIONS.find(([name]) => look(join(folder, name)))?.[1],
  };
}

/** The tracked files that differ from the index. Nothing, if the checkout is large or its index has another format. */
export function unstagedIn(root: string): string[] | undefined {
  const folder = gitFolderOf(root);
  const index = folder && smallFile(join(folder, "index"), MOST_INDEX_BYTES);
  if (!index || index.length < 32 || ![2, 3].includes(index.readUInt32BE(4))) return undefined;
  const changed = new Set<string>();
  let [at, toHash] = [12, MOST_HASHED_BYTES];
  for (let left = index.readUInt32BE(8); left > 0; left--) {
    if (at + ENTRY.name > index.length) return undefined;
    const entry = index.subarray(at);
    const flags = entry.readUInt16BE(ENTRY.flags);
    const nameAt = ENTRY.name + (flags & FLAGS.extended ? 2 : 0);
    const nameEnd = entry.indexOf(0, nameAt);
    // So it is with longer object names, and in a split index.
    if (nameEnd <= nameAt || nameEnd - nameAt !== (flags & FLAGS.nameLength)) return undefined;
    at += (nameEnd + 8) & ~7;
    if (flags & (FLAGS.assumeValid | FLAGS.extended) || entry.readUInt32BE(ENTRY.mode) >>> 12 !== REGULAR_FILE)
      continue;
    const name = entry.toString("utf8", nameAt, nameEnd);
    const stats = look(join(root, name));
    const [size, seconds, nanoseconds] = [ENTRY.size, ENTRY.mtime, ENTRY.mtime + 4].map((n) => entry.readUInt32BE(n));
    // git puts a size of 0 where it is not sure itself.
    if (!stats?.isFile() || flags & FLAGS.stage || (size && stats.size !== size)) changed.add(name);
    else if (
      stats.size !== size ||
      Math.abs(stats.mtimeMs - Number(seconds) * 1e3 - Number(nanoseconds) / 1e6) > 0.01
    ) {
      const bytes = smallFile(join(root, name), toHash);
      if (!bytes) return undefined;
      toHash -= bytes.length + 1000;
      const id = hash("sha1", Buffer.concat([Buffer.from(`blob ${bytes.length}\0`), bytes]));
      if (id !== entry.toString("hex", ENTRY.id, ENTRY.flags)) changed.add(name);
    }
  }
  return [...changed];
}
