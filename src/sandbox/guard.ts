import { chmodSync, cpSync, mkdirSync, mkdtempSync, readlinkSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { look } from "../files/disk.js";
import { startKeeper } from "./keeper.js";
import { namesIn } from "./mounts.js";
import { repeat } from "./repeat.js";

export interface RevertedChange {
  path: string;
  /** Where what was put there is kept, in case the person made it. Absent when a link was only removed. */
  keptAt?: string;
}

const OWNER_RIGHTS = 0o700;

const linkAt = (path: string): string | undefined => (look(path)?.isSymbolicLink() ? readlinkSync(path) : undefined);

/** A file system may take such a name for one that does not look like it. */
const NOT_ASCII = /[^ -~]/;

/**
 * Returns the function that gives the spellings of a path that exist, as some file systems take `.MCP.json` for
 * `.mcp.json`. It lists each folder once, which spares a look at all that is missing.
 */
function spellingFinder(): (path: string) => string[] {
  const byFolder = new Map<string, { entries: Map<string, string[]>; isSure: boolean }>();
  /** The entries of a folder, however it is spelt, by their names in lower case. */
  const list = (folder: string) => {
    const listing = { entries: new Map<string, string[]>(), isSure: true };
    // Only folders such as `.github` are part of a protected name.
    for (const spelt of /\/\.[^/]+$/.test(folder) ? spellingsOf(folder) : [folder]) {
      const stats = look(spelt);
      const names = stats?.isDirectory() ? namesIn(spelt) : [];
      // A link, or a folder that cannot be listed, may still be entered.
      if (stats && names.length === 0) listing.isSure = false;
      for (const name of names) {
        if (NOT_ASCII.test(name)) listing.isSure = false;
        const key = name.toLowerCase();
        listing.entries.set(key, [...(listing.entries.get(key) ?? []), `${spelt}/${name}`]);
      }
    }
    byFolder.set(folder, listing);
    return listing;
  };
  const spellingsOf = (path: string): string[] => {
    const slash = path.lastIndexOf("/");
    const folder = path.slice(0, slash);
    const { entries, isSure } = byFolder.get(folder) ?? list(folder);
    const found = entries.get(path.slice(slash + 1).toLowerCase()) ?? [];
    return (isSure && folder) || found.includes(path) || !look(path) ? found : [...found, path];
  };
  return spellingsOf;
}

/** To judge a path runs git, so one that is known is judged again only at every so many looks. */
const LOOKS_APART = 20;

// The command dies a moment after Retinue. What lies behind a new link is not ours to move.
const KEEPER = `
  sleep 1; cd -P "\${2%/*}" && [ "$PWD" = "\${2%/*}" ] && [ -e "$2" -o -L "$2" ] || exit
  mkdir -p "$1" && mv "./\${2##*/}" "$(mktemp -d "$1/made-XXXXXX")"`;

interface Guarding {
  keepIn: string;
  /** Tells what Retinue wrote, and what came from the person's own switch of branches. */
  mayStay(path: string): Promise<boolean>;
  /** Hears of a path that will be set aside, while the command still runs. */
  onNew(path: string): void;
}

/**
 * A mount needs something to stand on, and one made for it would litter the workspace. So protected paths that are
 * missing, or are links, are put back as they were once the command is gone. Returns the function that does so.
 */
export function guard(paths: readonly string[], { keepIn, mayStay, onNew }: Guarding): () => Promise<RevertedChange[]> {
  const spellingsBefore = spellingFinder();
  const links = new Map<string, string | undefined>();
  const parents = new Set<string>();
  for (const path of paths) {
    const stats = spellingsBefore(path).length > 0 ? look(path) : undefined;
    if (stats?.isSymbolicLink() === false) continue;
    links.set(path, stats && readlinkSync(path));
    parents.add(dirname(path));
  }
  const parentLinks = [...parents].sort().map((path) => [path, linkAt(path)] as const);

  const newPaths = (): string[] => {
    const spellingsOf = spellingFinder();
    return paths.flatMap((path) =>
      spellingsOf(path).filter((spelt) =>
        spelt === path ? links.has(path) && !links.get(path) : !spellingsBefore(path).includes(spelt),
      ),
    );
  };

  // Retinue may be killed before a long command or a job ends, so what has appeared gets a keeper.
  const keepers = new Map<string, (isDone: boolean) => void>();
  const looks = new Map<string, number>();
  const stopLooking = repeat(async (isOver) => {
    for (const path of newPaths()) {
      const count = looks.get(path) ?? 0;
      looks.set(path, count + 1);
      // The second look may find the end of a switch of branches.
      if (count > 1 && count % LOOKS_APART !== 0) continue;
      if (await mayStay(path).catch(() => false)) {
        keepers.get(path)?.(true);
        keepers.delete(path);
      } else if (!isOver() && !keepers.has(path)) {
        keepers.set(path, startKeeper(KEEPER, [keepIn, path]));
        onNew(path);
      }
    }
  });

  return async () => {
    stopLooking();
    const reverted: RevertedChange[] = [];
    const putBack = (path: string, link: string | undefined) => {
      reverted.push({ path, keptAt: look(path) && setAside(path, keepIn) });
      if (link) symlinkSync(link, path);
    };
    try {
      // Parents first: what lies behind a new link may be anywhere, and is not ours to move.
      for (const [parent, link] of parentLinks) {
        const stats = look(parent);
        if (stats?.isSymbolicLink() && readlinkSync(parent) !== link) putBack(parent, link);
        else if (stats) reopen(parent, stats);
      }
      for (const [path, link] of links) if (link && linkAt(path) !== link) putBack(path, link);
      for (const path of newPaths()) if (look(path) && !(await mayStay(path))) putBack(path, undefined);
    } finally {
      for (const dismiss of keepers.values()) dismiss(true);
    }
    return reverted;
  };
}

/** A command could lock its owner out of a folder, to keep what it put there from being found or moved. */
function reopen(path: string, stats = look(path)): void {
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
