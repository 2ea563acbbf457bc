import { accessSync, constants, type Dirent, readdirSync } from "node:fs";
import { isUnchanged, look, type Stamp, stampOf } from "./disk.js";

/** A folder's entries. The same object stands until one comes or goes, so what is derived from it can be kept. */
export interface Listing {
  readonly files: readonly string[];
  readonly links: readonly string[];
  readonly folders: readonly Folder[];
}

const EMPTY: Listing = { files: [], links: [], folders: [] };

/** The listing of a folder that is closed to this user. Its owner can open it again, and it may hold anything. */
export const LOCKED: Listing = { ...EMPTY };

/** Names of folders that hold installed packages. */
export const DEPENDENCY_FOLDERS: ReadonlySet<string> = new Set([
  "node_modules",
  "bower_components",
  ".venv",
  "venv",
  ".bundle",
  ".yarn",
  "Pods",
]);

const same = <Item>(a: readonly Item[], b: readonly Item[]): boolean =>
  a.length === b.length && a.every((item, index) => item === b[index]);

function entriesOf(path: string): Dirent[] | undefined {
  try {
    accessSync(path, constants.R_OK | constants.X_OK);
    return readdirSync(path, { withFileTypes: true });
  } catch {
    return undefined;
  }
}

/** A folder whose listing is always current, at the cost of one `lstat` while it stays the same. */
export class Folder {
  /** The path with a slash at its end, to which a name can be added. */
  readonly prefix: string;
  #stamp: Stamp | undefined;
  #listing = EMPTY;

  constructor(
    readonly path: string,
    readonly name = "",
  ) {
    this.prefix = path.endsWith("/") ? path : `${path}/`;
  }

  list(): Listing {
    const stats = look(this.path);
    if (!stats?.isDirectory()) return EMPTY;
    if (isUnchanged(this.#stamp, stats)) return this.#listing;
    this.#stamp = stampOf(stats);

    const entries = entriesOf(this.path);
    if (!entries) {
      this.#stamp = undefined;
      return look(this.path) ? LOCKED : EMPTY;
    }
    const old = this.#listing;
    const known = new Map(old.folders.map((folder) => [folder.name, folder]));
    const files: string[] = [];
    const links: string[] = [];
    const folders: Folder[] = [];
    for (const entry of entries) {
      const { name } = entry;
      if (entry.isFile()) files.push(name);
      else if (entry.isDirectory()) folders.push(known.get(name) ?? new Folder(this.prefix + name, name));
      else if (entry.isSymbolicLink()) links.push(name);
    }
    if (!same(old.files, files) || !same(old.links, links) || !same(old.folders, folders)) {
      this.#listing = { files, links, folders };
    }
    return this.#listing;
  }
}

/** The folders of a checkout and of its worktrees, shared by all that walk them. */
export class Trees {
  readonly #roots = new Map<string, Folder>();

  of(root: string): Folder {
    const folder = this.#roots.get(root) ?? new Folder(root);
    this.#roots.set(root, folder);
    return folder;
  }

  /** What is cached about a tree is keyed weakly on its folders, and goes with them. */
  forget(root: string): void {
    this.#roots.delete(root);
  }

  clear(): void {
    this.#roots.clear();
  }
}
