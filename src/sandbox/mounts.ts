import { accessSync, readdirSync, realpathSync, type Stats, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { isInside } from "../base/paths.js";
import type { Mount } from "./backend.js";

/** A path after symlinks, and what is there. Nothing if it is missing or out of the user's own reach. */
export function existing(path: string): { path: string; stats: Stats } | undefined {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats && { path: realpathSync.native(path), stats };
  } catch {
    return undefined;
  }
}

/** For one stretch of work, in which the same paths come up again and again. */
export function existingOnce(): typeof existing {
  const known = new Map<string, ReturnType<typeof existing>>();
  return (path) => (known.has(path) ? known : known.set(path, existing(path))).get(path);
}

/** None, if the folder is gone or closed to this user. */
export function namesIn(folder: string, recursive = false): string[] {
  try {
    return readdirSync(folder, { recursive, encoding: "utf8" });
  } catch {
    return [];
  }
}

/** Those of these relative paths that may exist in `folder`, in full. One listing spares a look at each. */
export function likelyIn(folder: string, paths: readonly string[]): string[] {
  const names = new Set(namesIn(folder).map((name) => name.toLowerCase()));
  // A folder that cannot be listed may still be entered.
  const mayExist = (path: string) => names.size === 0 || names.has(path.split("/", 1)[0]?.toLowerCase() ?? "");
  return paths.filter(mayExist).map((path) => join(folder, path));
}

/** The folders above a path, nearest first, without the file system's root. */
export function* parentsOf(path: string): Generator<string> {
  for (let parent = dirname(path); parent.length > 1; parent = dirname(parent)) yield parent;
}

/** Mounts by path. A later one replaces an earlier one at the same path. */
export class MountTable {
  readonly #byPath = new Map<string, Mount>();

  constructor(mounts: Iterable<Mount> = []) {
    for (const mount of mounts) this.set(mount);
  }

  set(mount: Mount): void {
    this.#byPath.set(mount.path, mount);
  }

  delete(mount: Mount): void {
    this.#byPath.delete(mount.path);
  }

  /** The mounts at and below a path. */
  within(path: string): Mount[] {
    return [...this.#byPath.values()].filter((mount) => isInside(path, mount.path));
  }

  /** The nearest mount above a path. */
  above(path: string): Mount | undefined {
    for (let end = path.lastIndexOf("/"); end > 0; end = path.lastIndexOf("/", end - 1)) {
      const mount = this.#byPath.get(path.slice(0, end));
      if (mount) return mount;
    }
    return undefined;
  }

  /** The mount that decides for a path. */
  at(path: string): Mount | undefined {
    return this.#byPath.get(path) ?? this.above(path);
  }

  accessTo(path: string): Mount["access"] {
    return this.at(path)?.access ?? "read";
  }

  /** A mount point cannot be removed, even if it can be written. */
  mayReplace(path: string): boolean {
    return this.accessTo(path) === "write" && this.at(path)?.path !== path;
  }

  /** Parents first. */
  list(): Mount[] {
    return [...this.#byPath.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
  }
}

export function canAccess(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}
