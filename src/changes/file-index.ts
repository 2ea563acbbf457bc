import type { Stats } from "node:fs";
import { dirname } from "node:path";
import { systemCodeOf } from "../base/errors.js";
import { isInside } from "../base/paths.js";
import { idsIn } from "../files/blobs.js";
import { isUnchanged, look, type Stamp, stampOf, TimeSlice } from "../files/disk.js";
import { COARSEST_TICK_MS, findChanged } from "../files/find.js";
import { type Folder, LOCKED, type Trees } from "../files/folder.js";
import type { Git } from "../files/git.js";
import { generatedAmong, mayBeGenerated } from "./generated.js";
import type { KnownVersions, PackedFiles } from "./known-versions.js";
import { MOST_FILE_BYTES, readVersion, type VersionStore } from "./version-store.js";
import {
  type Change,
  foldersAround,
  folderVersion,
  isFileOrLink,
  isFolder,
  isUnsaved,
  sameVersion,
  unsavedVersion,
  type Version,
} from "./versions.js";

/** A change, and the time that the file system gives for it. */
export interface SeenChange extends Change {
  at: number;
}

/** By absolute path. */
export type SeenChanges = Map<string, SeenChange>;

export interface KnownFolder {
  /** Its path, with a slash at its end. */
  prefix: string;
  versions: [name: string, id: string, mode: number][];
  packed?: PackedFiles;
}

/** A folder's entries by name. Its files have none for as long as they are `packed`. */
type Entries = Map<string, Entry> & { packed?: PackedFiles };

interface Entry {
  version: Version;
  /** Of a file, unless it changed too lately to be trusted. */
  stamp?: Stamp;
  /** In place of a stamp: the file is unchanged if it is older than this, and its folder is the same one. */
  oldBefore?: number;
  /** Of a folder that is not left out: its inode, and its entries by name. */
  ino?: number;
  children?: Entries;
}

interface IndexedFolder {
  parent: Folder;
  entries: Entries;
}

/** A name in a folder. */
interface Place extends IndexedFolder {
  name: string;
}

interface FoundFolder extends Place {
  stats: Stats;
}

interface FoundFile extends Place {
  path: string;
  mode: number;
  size: number;
  ctimeMs: number;
  mtimeMs: number;
  stamp: Stamp | undefined;
}

/** What one look at the tree has found, and has yet to deal with. */
interface Pass {
  changes: SeenChanges;
  files: FoundFile[];
  folders: FoundFolder[];
  /** In the first pass: the files that have been listed and not looked at. */
  listed?: (IndexedFolder & { names: readonly string[] })[];
  /** It does not go down into the folders that it knows. */
  isShallow?: boolean;
  /** A file that changed has another name, under which no event comes. */
  sawHardLink: boolean;
}

export interface IndexOptions {
  root: string;
  git: Git;
  trees: Trees;
  /** Retinue's own folder, which may lie in the tree. */
  skipped: string;
  /** Without one, files are told apart and not saved. */
  store?: VersionStore;
}

/** The most that one pass saves. The smallest files come first. */
const MOST_SAVED_BYTES = 2 * 2 ** 30;

const FIRST_PASS_SLICE_MS = 10;

/** From this many files on, `find` is worth starting. */
const LARGE_TREE = 500;

/** The last known version of all in one tree but `.git` and the package and build folders. */
export class FileIndex {
  /** The files whose content is not saved, each with the reason. */
  readonly unsaved = new Map<string, string>();
  /** The package and build folders. */
  readonly leftOut = new Set<string>();
  /** The folders below the root that hold a repository of their own. */
  readonly repositories = new Set<string>();
  /** Those that have been found since a reader last emptied this list. */
  readonly newlyLeftOut: string[] = [];
  /** The folders that have come since a reader set this. It is unset when an ignore file or a repository changes. */
  newFolders: string[] | undefined;
  readonly #top: Folder;
  readonly #entries: Entries = new Map();
  readonly #takeEvents: () => string[] | undefined;
  #isLarge = false;
  #sweptAt = Date.now();
  #topInode: number | undefined;
  /** Only for the first pass. */
  #known: KnownVersions | undefined;

  constructor(
    private readonly options: IndexOptions,
    known?: KnownVersions,
  ) {
    this.#top = options.trees.of(options.root);
    this.#takeEvents = options.trees.follow(options.root);
    this.#known = known;
  }

  /** Catches up by events or, if any may have been lost, by a sweep. What the first call finds is in `folders`. */
  async update(): Promise<SeenChanges> {
    await this.options.trees.settle();
    return this.#pass(this.#takeEvents());
  }

  /** All that is known, folder by folder. */
  *folders(): Generator<KnownFolder> {
    for (const { prefix, entries } of this.#walk()) {
      const versions: KnownFolder["versions"] = [];
      entries.forEach(({ version, children }, name) => {
        // A folder without children is left out.
        if (children || !isFolder(version)) versions.push([name, version.id, version.mode]);
      });
      yield { prefix, versions, packed: entries.packed };
    }
  }

  /** Outermost first. */
  #walk(): { prefix: string; entries: Entries }[] {
    const folders = [{ prefix: this.#top.prefix, entries: this.#entries }];
    for (const { prefix, entries } of folders) {
      entries.forEach(({ children }, name) => {
        if (children) folders.push({ prefix: `${prefix}${name}/`, entries: children });
      });
    }
    return folders;
  }

  /** Looks at every file and folder, and so finds what raises no event. */
  async sweep(changes: SeenChanges = new Map()): Promise<SeenChanges> {
    const since = this.#sweptAt - COARSEST_TICK_MS;
    this.#sweptAt = Date.now();
    const prefixes = this.#walk().map(({ prefix }) => prefix);
    const changed = this.#isLarge ? await findChanged(prefixes, since) : new Set(prefixes);
    for (const path of this.unsaved.keys()) changed.add(`${dirname(path)}/`);
    const pass: Pass = { changes, files: [], folders: [], sawHardLink: false, isShallow: true };
    const slice = new TimeSlice();
    for (const prefix of prefixes) {
      const folder = changed.has(prefix) ? this.#placeOf(prefix) : undefined;
      folder?.parent.verify();
      if (folder) await this.#visitFolder(folder.parent, folder.entries, pass, slice);
    }
    await this.#finish(pass, slice);
    return changes;
  }

  /** Looks at these paths alone, and all below them. */
  check(paths: readonly string[]): Promise<SeenChanges> {
    return this.#pass(paths.filter((path) => isInside(this.options.root, path)));
  }

  async #pass(paths: readonly string[] | undefined): Promise<SeenChanges> {
    const changes: SeenChanges = new Map();
    const pass: Pass = { changes, files: [], folders: [], sawHardLink: false, listed: this.#known && [] };
    // The first pass goes ahead of the search for masks, which can then fill its wait for `find`.
    const slice = new TimeSlice(this.#known && FIRST_PASS_SLICE_MS);
    const { root } = this.options;
    if (!paths || paths.includes(root)) {
      const inode = look(root)?.ino;
      if (inode !== this.#topInode) distrust(this.#entries);
      this.#topInode = inode;
      await this.#visitFolder(this.#top, this.#entries, pass, slice);
    } else {
      const named = new Set(paths);
      for (const path of named) {
        if (slice.isDue) await slice.pause();
        const around = foldersAround(root, path);
        const place = around.some((folder) => named.has(folder)) ? undefined : this.#placeOf(path);
        if (!place) continue;
        const known = unpack(place.entries).get(place.name);
        // A file system's clock may lag behind this machine's.
        if (known?.oldBefore) known.oldBefore = undefined;
        this.#visit(place, pass);
      }
    }
    await this.#finish(pass, slice);
    return paths && pass.sawHardLink ? this.sweep(changes) : changes;
  }

  async #finish(pass: Pass, slice: TimeSlice): Promise<void> {
    while (pass.folders.length > 0) await this.#visitFolders(pass, slice);
    await this.#visitListed(pass, slice);
    await this.#readFiles(pass, slice);
  }

  /** Nothing, if the path lies in a folder that is left out or is not known. A new folder has an event of its own. */
  #placeOf(path: string): Place | undefined {
    const names = path.slice(this.#top.prefix.length).split("/");
    const name = names.pop() as string;
    let [parent, entries]: [Folder | undefined, Entry["children"]] = [this.#top, this.#entries];
    for (const step of names) {
      entries = entries?.get(step)?.children;
      parent = entries && parent?.child(step);
    }
    return parent && entries && { parent, entries, name };
  }

  #visit(place: Place, pass: Pass): void {
    const { parent, entries, name } = place;
    const path = parent.prefix + name;
    if ((name === ".git" && parent === this.#top) || path === this.options.skipped) return;
    const stats = look(path);
    const known = entries.get(name);
    if (stats?.isDirectory()) {
      if (!pass.isShallow || known?.ino !== stats.ino || known.version.mode !== stats.mode)
        pass.folders.push({ ...place, stats });
    } else if (!isFileOrLink(stats)) {
      // What lies in a folder that has been locked is out of sight, not gone.
      if (!known || (!stats && parent.list() === LOCKED)) return;
      this.#set(place, undefined, pass, pass.isShallow ? look(parent.path)?.ctimeMs : undefined);
    } else if (!isUnchanged(known?.stamp, stats) && stats.ctimeMs >= (known?.oldBefore ?? 0)) {
      const { mode, size, ctimeMs, mtimeMs } = stats;
      pass.files.push({ parent, entries, name, path, mode, size, ctimeMs, mtimeMs, stamp: stampOf(stats) });
      pass.sawHardLink ||= stats.nlink > 1;
    }
  }

  async #visitFolder(parent: Folder, entries: Entries, pass: Pass, slice: TimeSlice): Promise<void> {
    const listing = parent.list();
    if (listing === LOCKED) return;
    unpack(entries);
    if (listing.files.length > 0) pass.listed?.push({ parent, entries, names: listing.files });
    const names = [...(pass.listed ? [] : listing.files), ...listing.links, ...listing.folders.map(({ name }) => name)];
    const isSame = entries.size === 0 || (entries.size === names.length && names.every((name) => entries.has(name)));
    for (const name of isSame ? names : new Set([...names, ...entries.keys()])) {
      if (slice.isDue) await slice.pause();
      this.#visit({ parent, entries, name }, pass);
    }
  }

  /** All folders are watched by now, so a change that `find` comes too early for raises an event. */
  async #visitListed(pass: Pass, slice: TimeSlice): Promise<void> {
    if (!pass.listed || !this.#known) return;
    this.#isLarge = pass.listed.reduce((sum, { names }) => sum + names.length, 0) >= LARGE_TREE;
    const files = new Map(pass.listed.map(({ parent, names }) => [parent.prefix, names]));
    const packed = this.#isLarge ? await this.#known.pack(files) : undefined;
    for (const { parent, entries, names } of pass.listed) {
      entries.packed = packed?.get(parent.prefix);
      for (const name of entries.packed ? [] : names) {
        if (slice.isDue) await slice.pause();
        this.#visit({ parent, entries, name }, pass);
      }
    }
  }

  /** Goes down as far as it can without git, and then asks about all the new folders that may be generated. */
  async #visitFolders(pass: Pass, slice: TimeSlice): Promise<void> {
    const doubtful: FoundFolder[] = [];
    for (let place = pass.folders.pop(); place; place = pass.folders.pop()) {
      if (this.leftOut.has(pathOf(place))) continue;
      if (!place.entries.get(place.name)?.children && mayBeGenerated(place.name)) doubtful.push(place);
      else await this.#enter(place, pass, slice);
    }
    const generated = await generatedAmong(this.options.git, this.options.root, doubtful.map(pathOf));
    for (const place of doubtful) {
      if (!generated.has(pathOf(place))) await this.#enter(place, pass, slice);
      else {
        this.#set(place, undefined, pass);
        place.entries.set(place.name, { version: folderVersion(0) });
        this.leftOut.add(pathOf(place));
        this.newlyLeftOut.push(pathOf(place));
        this.newFolders?.push(pathOf(place));
      }
    }
  }

  async #enter(place: FoundFolder, pass: Pass, slice: TimeSlice): Promise<void> {
    const { stats } = place;
    const folder = place.parent.child(place.name);
    // It has come or gone this instant, and the next update will hear of that.
    if (!folder) return;
    const { children = new Map(), ino } = place.entries.get(place.name) ?? {};
    if (ino !== stats.ino) distrust(children);
    const version = this.options.store?.saveFolder(folder.path, stats.mode) ?? folderVersion(stats.mode);
    this.#set(place, { version, ino: stats.ino, children }, pass, stats.ctimeMs);
    await this.#visitFolder(folder, children, pass, slice);
  }

  #set(place: Place, entry: Entry | undefined, pass: Pass, at = Date.now()): void {
    const { entries, name } = place;
    const old = entries.get(name);
    if (entry) entries.set(name, entry);
    else entries.delete(name);
    this.#note(pathOf(place), old, entry, pass, at);
  }

  #note(path: string, old: Entry | undefined, entry: Entry | undefined, pass: Pass, at: number): void {
    if (old?.children !== entry?.children) {
      for (const [name, child] of old?.children ? unpack(old.children) : [])
        this.#note(`${path}/${name}`, child, undefined, pass, at);
      if (entry?.children) this.newFolders?.push(path);
    }
    if (old && !isUnsaved(entry?.version)) this.unsaved.delete(path);
    const known = old && this.leftOut.delete(path) ? undefined : old?.version;
    if (sameVersion(known, entry?.version)) return;
    if (path.endsWith("/.gitignore") || path.endsWith("/.git")) this.newFolders = undefined;
    if (path.endsWith("/.git")) this.repositories[entry ? "add" : "delete"](path.slice(0, -"/.git".length));
    const { before } = pass.changes.get(path) ?? { before: known };
    if (sameVersion(before, entry?.version)) pass.changes.delete(path);
    else pass.changes.set(path, { before, after: entry?.version, at });
  }

  async #readFiles(pass: Pass, slice: TimeSlice): Promise<void> {
    const known = this.#known;
    this.#known = undefined;
    await known?.ready;
    const unread: FoundFile[] = [];
    for (const file of pass.files) {
      if (slice.isDue) await slice.pause();
      const { path, mode, stamp } = file;
      const id = stamp && known?.idOf(path, stamp);
      if (id) this.#set(file, { version: { id, mode }, stamp }, pass, file.ctimeMs);
      else unread.push(file);
    }
    let bytesLeft = MOST_SAVED_BYTES;
    for (const file of unread.sort((a, b) => a.size - b.size)) {
      if (slice.isDue) await slice.pause();
      bytesLeft -= file.size;
      const version = await this.#versionOf(file, bytesLeft >= 0);
      if (!version) continue;
      const old = file.entries.get(file.name);
      // Saved at last, it is still the file that it was.
      if (old && sameVersion(old.version, unsavedVersion(file))) old.version = version;
      // A file that could not be saved is tried again at the next sweep.
      const stamp = isUnsaved(version) && file.size <= MOST_FILE_BYTES ? undefined : file.stamp;
      this.#set(file, { version, stamp }, pass, file.ctimeMs);
      if (stamp) known?.learn(file.path, version.id, stamp);
    }
    known?.write();
  }

  /** Nothing, if the file has gone this instant. */
  async #versionOf(file: FoundFile, hasRoom: boolean): Promise<Version | undefined> {
    const { path, size } = file;
    const { store } = this.options;
    let reason = size > MOST_FILE_BYTES ? "it is over 256 MiB" : "there is more data than checkpoints hold";
    try {
      if (hasRoom && size <= MOST_FILE_BYTES) {
        const version = await (store ? store.save(path, file) : readVersion(path, file));
        if (!isUnsaved(version)) return version;
      }
    } catch (error) {
      if (!look(path)) return undefined;
      const code = systemCodeOf(error);
      reason = code === "ENOSPC" || code === "EDQUOT" ? "the disk is full" : `copying it failed with ${code}`;
    }
    if (store) this.unsaved.set(path, reason);
    return unsavedVersion(file);
  }
}

function unpack(entries: Entries): Entries {
  if (!entries.packed) return entries;
  const { lines, mode, oldBefore } = entries.packed;
  entries.packed = undefined;
  for (const [name, id] of idsIn(lines)) entries.set(name, { version: { id, mode }, oldBefore });
  return entries;
}

/** Another folder has taken the name, and its files may be as old. */
function distrust(entries: Entries): void {
  for (const entry of unpack(entries).values()) entry.oldBefore = undefined;
}

const pathOf = ({ parent, name }: Place): string => parent.prefix + name;
