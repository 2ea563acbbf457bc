import { chmodSync, cpSync, mkdirSync, mkdtempSync, readlinkSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { look } from "../files/disk.js";
import { namesIn } from "./mounts.js";

export interface RevertedChange {
  path: string;
  /** Where what was put there is kept, in case the person made it. Absent when a link was only removed. */
  keptAt?: string;
}

const OWNER_RIGHTS = 0o700;

const linkAt = (path: string): string | undefined => (look(path)?.isSymbolicLink() ? readlinkSync(path) : undefined);

/** The other spellings of these paths that exist. Some file systems take `.MCP.json` for `.mcp.json`. */
function otherSpellings(paths: readonly string[]): string[] {
  const byFolder = new Map<string, Map<string, string[]>>();
  /** The entries of a folder, however it is spelt, by their names in lower case. */
  const entriesOf = (folder: string): Map<string, string[]> => {
    const known = byFolder.get(folder);
    if (known) return known;
    const entries = new Map<string, string[]>();
    // Only folders such as `.github` are part of a protected name.
    for (const spelt of /\/\.[^/]+$/.test(folder) ? spellingsOf(folder) : [folder]) {
      for (const name of look(spelt)?.isDirectory() ? namesIn(spelt) : []) {
        entries.set(name.toLowerCase(), [...(entries.get(name.toLowerCase()) ?? []), join(spelt, name)]);
      }
    }
    byFolder.set(folder, entries);
    return entries;
  };
  const spellingsOf = (path: string): string[] => entriesOf(dirname(path)).get(basename(path).toLowerCase()) ?? [];
  return paths.flatMap((path) => spellingsOf(path).filter((each) => each !== path));
}

/**
 * A mount needs something to stand on, and one made for it would litter the workspace. So protected paths that are
 * missing, or are links, are put back as they were once the command is gone. Returns the function that does so.
 * `mayStay` tells what came from the person's own switch of branches.
 */
export function guard(
  paths: readonly string[],
  keepIn: string,
  mayStay: (path: string) => Promise<boolean>,
): () => Promise<RevertedChange[]> {
  const links = new Map(
    paths.flatMap((path) => {
      const stats = look(path);
      return stats?.isSymbolicLink() === false ? [] : [[path, stats && readlinkSync(path)]];
    }),
  );
  const parents = new Map([...new Set([...links.keys()].map(dirname))].sort().map((path) => [path, linkAt(path)]));
  const spelled = otherSpellings(paths);

  return async () => {
    const reverted: RevertedChange[] = [];
    const putBack = (path: string, link: string | undefined) => {
      reverted.push({ path, keptAt: look(path) && setAside(path, keepIn) });
      if (link) symlinkSync(link, path);
    };
    // Parents first: what lies behind a new link may be anywhere, and is not ours to move.
    for (const [parent, link] of parents) {
      const now = linkAt(parent);
      if (now !== undefined && now !== link) putBack(parent, link);
      else reopen(parent);
    }
    for (const path of otherSpellings(paths)) if (!spelled.includes(path)) links.set(path, undefined);
    for (const [path, link] of links) {
      if (link ? linkAt(path) !== link : look(path) && !(await mayStay(path))) putBack(path, link);
    }
    return reverted;
  };
}

/** A command could lock its owner out of a folder, to keep what it put there from being found or moved. */
function reopen(path: string): void {
  const stats = look(path);
  if (stats?.isDirectory() && stats.uid === process.getuid?.() && (stats.mode & OWNER_RIGHTS) !== OWNER_RIGHTS) {
    chmodSync(path, stats.mode | OWNER_RIGHTS);
  }
}

export function setAside(path: string, keepIn: string): string {
  mkdirSync(keepIn, { recursive: true });
  const keptAt = join(mkdtempSync(join(keepIn, "made-")), basename(path));
  reopen(path);
  try {
    renameSync(path, keptAt);
  } catch {
    // It is on another file system.
    cpSync(path, keptAt, { recursive: true, verbatimSymlinks: true });
    rmSync(path, { recursive: true });
  }
  return keptAt;
}
