// The files of a checkout or a worktree that git's own listing leaves out.

import { createHash } from "node:crypto";
import { readdirSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { look, stampOf, TimeSlice } from "../files/disk.js";
import type { Git } from "../files/git.js";
import { generatedTest, isGeneratedIfIgnored, OUTPUT_NAMES } from "./generated.js";
import { foldersAround, isFileOrLink } from "./versions.js";

/** What `ignoredIn` gave, without what a tool can make again. */
export function withoutGenerated(root: string, ignored: string[], isLeftOut = generatedTest()): string[] {
  const isInGenerated = (folder: string): boolean =>
    folder !== "." && (isLeftOut(join(root, folder)) || isInGenerated(dirname(folder)));
  return ignored.filter((name) => !isInGenerated(name.endsWith("/") ? name.slice(0, -1) : dirname(name)));
}

/** The files and links at or below `entry`, outside package and build folders. */
export function* filesBelow(
  root: string,
  entry: string,
  onRepository?: (name: string) => void,
  isLeftOut = isGeneratedIfIgnored,
): Generator<string> {
  const name = entry.replace(/\/$/, "");
  const stats = look(join(root, name));
  // A name that is not UTF-8 cannot be looked up again.
  if (isFileOrLink(stats) || (!stats && name.includes("\ufffd"))) yield name;
  if (!stats?.isDirectory() || (name !== "" && isLeftOut(join(root, name)))) return;
  for (const child of readdirSync(join(root, name))) {
    if (child === ".git") onRepository?.(join(name, child));
    else yield* filesBelow(root, join(name, child), onRepository, isLeftOut);
  }
}

/** How much git-ignored data Retinue copies into a worktree, or out of its build folders. */
export const MOST_IGNORED = { bytes: 64 * 2 ** 20, files: 5000 };

/** An ignored output folder beside a build tool's file, with the files that have been written in it. */
export interface Output {
  folder: string;
  /** Empty if they are too many or too large to copy. */
  files: string[];
}

/** Among what `ignoredIn` gave. */
export function outputsSince(root: string, ignored: string[], sinceMs: number): Output[] {
  const isGenerated = generatedTest();
  const isLeftOut = (folder: string) => !OUTPUT_NAMES.includes(basename(folder)) && isGenerated(folder);
  const found = new Map<string, { files: string[]; bytes: number }>();
  for (const entry of withoutGenerated(root, ignored, isLeftOut)) {
    for (const name of filesBelow(root, entry, undefined, isLeftOut)) {
      const folder = foldersAround(root, join(root, name)).findLast(isGenerated);
      const stats = folder ? look(join(root, name)) : undefined;
      if (!folder || !stats || stats.ctimeMs <= sinceMs) continue;
      const output = found.get(folder) ?? { files: [], bytes: 0 };
      output.files.push(name);
      output.bytes += stats.size;
      found.set(folder, output);
    }
  }
  return [...found].map(([folder, { files, bytes }]) => ({
    folder: `${relative(root, folder)}/`,
    files: files.length > MOST_IGNORED.files || bytes > MOST_IGNORED.bytes ? [] : files,
  }));
}

export interface Listed {
  tracked: string[];
  /** Those of `tracked` that are submodules, and those that git has been told not to look at. */
  submodules: string[];
  unwatched: string[];
  /** Only if asked for. A nested repository is listed as a folder. */
  untracked: string[];
}

export async function listFiles(
  git: Git,
  root: string,
  { env, others }: { env?: Record<string, string>; others?: boolean } = {},
): Promise<Listed> {
  const query = ["ls-files", "-z", "-v", "--stage", ...(others ? ["--others", "--exclude-standard"] : [])];
  const listed: Listed = { tracked: [], submodules: [], unwatched: [], untracked: [] };
  for (const line of await git.fields(root, query, { env })) {
    if (line[0] === "?") {
      listed.untracked.push(line.slice(2));
      continue;
    }
    const name = line.slice(line.indexOf("\t") + 1);
    listed.tracked.push(name);
    if (line.startsWith("160000", 2)) listed.submodules.push(name);
    else if (line[0] !== "H") listed.unwatched.push(name);
  }
  return listed;
}

/**
 * Stays the same while nothing at or below `paths` changes. There is none after a change too recent to be told from
 * the next, or where package and build folders hold so much that asking git is quicker.
 */
export async function fingerprintOf(paths: string[]): Promise<string | undefined> {
  const hash = createHash("sha1");
  const slice = new TimeSlice();
  const folders = [{ prefix: "", names: paths.filter(look), isGenerated: false }];
  let generated = 0;
  for (const { prefix, names, isGenerated } of folders) {
    if (isGenerated) generated += names.length;
    if (generated > MOST_IGNORED.files) return undefined;
    const stamps: number[] = [];
    for (const name of names) {
      if (slice.isDue) await slice.pause();
      const path = prefix + name;
      const stats = look(path);
      if (!stats || !stampOf(stats)) return undefined;
      stamps.push(stats.ino, stats.size, stats.ctimeMs, stats.mtimeMs);
      if (!stats.isDirectory()) continue;
      folders.push({
        prefix: `${path}/`,
        names: readdirSync(path),
        isGenerated: isGenerated || isGeneratedIfIgnored(path),
      });
    }
    hash.update(new Float64Array(stamps));
  }
  return hash.digest("hex");
}
