import { accessSync, constants, type Dirent, readdirSync } from "node:fs";
import { basename } from "node:path";
import { systemCodeOf } from "../base/errors.js";
import { isUnchanged, look, nameOf, onDisk, type Stamp, stampOf } from "./disk.js";
import { eventsHeard, overflows, watchFolder } from "./watch.js";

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
    accessSync(onDisk(path), constants.R_OK | constants.X_OK);
    const entries = readdirSync(onDisk(path), { withFileTypes: true });
    if (!entries.some(({ name }) => name.includes("\ufffd"))) return entries;
    const raw = readdirSync(onDisk(path), { withFileTypes: true, encoding: "buffer" });
    return raw.map((entry) => Object.assign(entry, { name: nameOf(Buffer.from(entry.name)) }));
  } catch {
    return undefined;
  }
}

/** A follower that has this many paths waiting will walk the tree instead. */
const MOST_WAITING = 100_000;

/** What the folders of one tree share. */
class Tree {
  isWatched = false;
  /** Why it is not watched, though that was asked for. */
  fault: string | undefined;
  /** For each follower, the paths that it has yet to take. */
  readonly followers = new Set<{ paths: Set<string> | undefined }>();
  #resets = 0;

  /** Changes whenever events may have been lost, so that nothing learned from them holds. */
  get epoch(): number {
    return this.#resets + overflows();
  }

  reset(): void {
    this.#resets++;
  }

  report(path: string): void {
    for (const follower of this.followers) {
      if ((follower.paths?.add(path).size ?? 0) > MOST_WAITING) follower.paths = undefined;
    }
  }
}

let lastRevision = 0;

/** A folder whose listing is always current: through events in a watched tree, else at the cost of one `lstat`. */
export class Folder {
  /** The path with a slash at its end, to which a name can be added. */
  readonly prefix: string;
  #stamp: Stamp | undefined;
  #listing = EMPTY;
  #children: Map<string, Folder> | undefined;
  #unwatch: (() => void) | undefined;
  /** The tree's epoch when the watch began. */
  #epoch = -1;
  #isCurrent = false;
  #revision = ++lastRevision;

  constructor(
    readonly path: string,
    readonly name = "",
    private readonly tree = new Tree(),
    readonly parent?: Folder,
  ) {
    this.prefix = path.endsWith("/") ? path : `${path}/`;
  }

  /** The same number for as long as no entry comes or goes in the listed folders at or below it. None unless watched. */
  get revision(): number | undefined {
    if (!this.tree.isWatched) return undefined;
    if (this.#epoch !== this.tree.epoch) this.list();
    return this.#revision;
  }

  child(name: string): Folder | undefined {
    this.list();
    return this.#children?.get(name);
  }

  list(): Listing {
    const { tree } = this;
    if (tree.isWatched && this.#epoch === tree.epoch && this.#isCurrent) return this.#listing;
    const stats = look(this.path);
    if (!stats?.isDirectory()) return EMPTY;
    // Before reading, so that nothing falls between the two.
    if (tree.isWatched && this.#epoch !== tree.epoch) this.#watch();
    this.#isCurrent = true;
    if (isUnchanged(this.#stamp, stats)) return this.#listing;
    this.#stamp = stampOf(stats);

    const entries = entriesOf(this.path);
    if (!entries) {
      this.#stamp = undefined;
      this.#isCurrent = false;
      return look(this.path) ? LOCKED : EMPTY;
    }
    const files: string[] = [];
    const links: string[] = [];
    const folders: Folder[] = [];
    for (const entry of entries) {
      const { name } = entry;
      if (entry.isFile()) files.push(name);
      else if (entry.isSymbolicLink()) links.push(name);
      else if (entry.isDirectory())
        folders.push(this.#children?.get(name) ?? new Folder(this.prefix + name, name, tree, this));
    }
    const old = this.#listing;
    if (!same(old.files, files) || !same(old.links, links) || !same(old.folders, folders)) {
      this.#listing = { files, links, folders };
      this.#children = new Map(folders.map((folder) => [folder.name, folder]));
      for (const folder of old.folders) if (!this.#children.has(folder.name)) folder.unwatch();
    }
    return this.#listing;
  }

  /** Reads it again. An entry that came or went with no event means that others may have been missed too. */
  verify(): void {
    const old = this.list();
    this.#isCurrent = false;
    if (this.list() !== old) this.tree.reset();
  }

  /** Ends the watches at and below it. Listing a folder of a watched tree begins its watch again. */
  unwatch(): void {
    this.#unwatch?.();
    this.#unwatch = undefined;
    this.#epoch = -1;
    this.#revision = ++lastRevision;
    for (const folder of this.#listing.folders) folder.unwatch();
  }

  #watch(): void {
    const { tree } = this;
    const stopOld = this.#unwatch;
    this.#unwatch = undefined;
    this.#epoch = tree.epoch;
    this.#stamp = undefined;
    this.#revision = ++lastRevision;
    try {
      this.#unwatch = watchFolder(this.path, (name, isRename) => this.#heard(name, isRename));
    } catch (error) {
      const code = systemCodeOf(error);
      // Its parent's watch tells when a folder that is gone or closed comes back.
      if (code !== "ENOENT" && code !== "EACCES" && code !== "ENOTDIR") {
        tree.isWatched = false;
        tree.fault = code === "ENOSPC" ? "fs.inotify.max_user_watches is too low" : `watching failed with ${code}`;
        this.#top.unwatch();
      }
    }
    stopOld?.();
  }

  get #top(): Folder {
    return this.parent ? this.parent.#top : this;
  }

  #heard(name: string | undefined, isRename: boolean): void {
    if (name === undefined) this.tree.reset();
    else this.tree.report(this.prefix + name);
    // Node calls every event about a folder a rename.
    if (name === undefined || !isRename) return;
    this.#isCurrent = false;
    const revision = ++lastRevision;
    for (let folder: Folder | undefined = this; folder; folder = folder.parent) folder.#revision = revision;
    // A watch follows its folder, and another may have taken the name.
    this.#children?.get(name)?.unwatch();
    // An event about a folder itself comes under its own name, and the top has no parent to hear it.
    if (!this.parent && name === basename(this.path) && !look(this.prefix + name)) this.tree.reset();
  }
}

/** The folders of a checkout and of its worktrees, shared by all that walk them. */
export class Trees {
  readonly #roots = new Map<string, { top: Folder; tree: Tree; inode?: number }>();

  of(root: string): Folder {
    return this.#entryOf(root).top;
  }

  /** From now on, each folder of this tree that is listed is watched. Returns why not, if that has failed. */
  watch(root: string): string | undefined {
    const { tree } = this.#entryOf(root);
    if (!tree.isWatched && !tree.fault && process.platform === "linux") {
      tree.isWatched = true;
      tree.reset();
    }
    return tree.fault;
  }

  /** Brings the watched trees up to date with all that has happened so far. */
  async settle(): Promise<void> {
    const watched = [...this.#roots.values()].filter(({ tree }) => tree.isWatched);
    if (watched.length === 0) return;
    await eventsHeard();
    for (const entry of watched) {
      // No event tells that a folder above the top has moved.
      const inode = look(entry.top.path)?.ino;
      if (inode !== (entry.inode ?? inode)) entry.tree.reset();
      entry.inode = inode;
    }
  }

  /**
   * Each call of the result gives the paths that came, changed or went in listed folders since the last. A folder
   * stands for all that it holds. It gives nothing when that is not known, and the tree must be walked.
   */
  follow(root: string): () => string[] | undefined {
    const { tree } = this.#entryOf(root);
    const follower = { paths: undefined as Set<string> | undefined };
    let epoch = tree.epoch;
    tree.followers.add(follower);
    return () => {
      const paths = tree.isWatched && epoch === tree.epoch ? follower.paths : undefined;
      follower.paths = new Set();
      epoch = tree.epoch;
      return paths && [...paths];
    };
  }

  /** What is cached about a tree is keyed weakly on its folders, and goes with them. */
  forget(root: string): void {
    const entry = this.#roots.get(root);
    this.#roots.delete(root);
    if (!entry?.tree.isWatched) return;
    entry.tree.isWatched = false;
    entry.top.unwatch();
  }

  clear(): void {
    for (const root of this.#roots.keys()) this.forget(root);
  }

  #entryOf(root: string) {
    const known = this.#roots.get(root);
    if (known) return known;
    const tree = new Tree();
    const entry = { top: new Folder(root, "", tree), tree, inode: undefined as number | undefined };
    this.#roots.set(root, entry);
    return entry;
  }
}
