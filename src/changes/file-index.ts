import type { Stats } from "node:fs";
import { basename, dirname } from "node:path";
import { isInside } from "../base/paths.js";
import { type Blob, cleanBlobs } from "../files/blobs.js";
import { isUnchanged, look, type Stamp, stampOf, TimeSlice } from "../files/disk.js";
import { type Folder, LOCKED } from "../files/folder.js";
import type { Git } from "../files/git.js";
import { overlap } from "../files/locks.js";
import { type SplitListing, Unignored } from "./unignored.js";
import type { VersionStore } from "./version-store.js";
import {
  type Change,
  isFileOrLink,
  isPlainWay,
  readVersionInSlices,
  sameVersion,
  unreadVersion,
  type Version,
} from "./versions.js";

interface Entry {
  version: Version;
  stamp: Stamp | undefined;
  /** Where its content can be had. */
  savedIn: VersionStore | "git" | undefined;
}

/** The entries of one folder, by path. */
type FolderEntries = Map<string, Entry>;

/** The most that one sweep reads of files that it has not seen change. */
const MOST_SWEPT_BYTES = 2 ** 29;

/** The last known version of each file of one tree that git does not ignore. */
export class FileIndex {
  readonly #top: Folder;
  readonly #unignored: Unignored;
  readonly #pages = new Map<string, FolderEntries>();
  /** How each folder was divided when it was last swept. */
  readonly #swept = new Map<string, SplitListing>();
  readonly #paths = new WeakMap<SplitListing, string[]>();
  #clean: { blobs: Map<string, Blob>; asOf: number } | undefined;
  #bytesLeft = 0;

  constructor(
    private readonly git: Git,
    top: Folder,
    private readonly retinueHome: string,
  ) {
    this.#top = top;
    this.#unignored = new Unignored(git, top, retinueHome);
  }

  /** Brings the record of all that is `within` up to date, and returns what had changed. */
  async sweep(within: readonly string[], store: VersionStore | undefined): Promise<Map<string, Change>> {
    const slice = new TimeSlice();
    const [folders] = await Promise.all([this.#unignored.walk(within, slice), this.#learnClean()]);
    const changes = new Map<string, Change>();
    this.#bytesLeft = MOST_SWEPT_BYTES;
    const isWithin = (path: string) => within.some((part) => isInside(part, path));
    const listed = new Map<FolderEntries, string[]>();
    for (const [folder, sorted] of folders) {
      const page = this.#pageOf(folder.path);
      const all = this.#pathsOf(folder, sorted);
      const found: string[] = [];
      for (const path of isWithin(folder.path) ? all : all.filter(isWithin)) {
        if (slice.isDue) await slice.pause();
        const known = page.get(path);
        const stats = look(path);
        if (isFileOrLink(stats)) found.push(path);
        if (known && stats && isUnchanged(known.stamp, stats) && (!store || isSaved(known, store))) continue;
        const change = await this.#update(page, path, stats, store, false);
        if (change) changes.set(path, change);
      }
      listed.set(page, found);
    }
    for (const path of this.#swept.keys()) if (isWithin(path)) this.#swept.delete(path);
    for (const [folder, sorted] of folders) this.#swept.set(folder.path, sorted);
    for (const [folder, page] of this.#pages) {
      if (slice.isDue) await slice.pause();
      const found = listed.get(page);
      if (found?.length === page.size || !within.some((part) => overlap(part, folder))) continue;
      const seen = new Set(found);
      for (const [path, { version }] of page) {
        if (slice.isDue) await slice.pause();
        if (seen.has(path) || !isWithin(path)) continue;
        page.delete(path);
        const isThere = isFileOrLink(look(path)) && isPlainWay(this.#top.path, path);
        if (!isThere && !this.#isOutOfSight(path)) changes.set(path, { before: version, after: undefined });
      }
      if (page.size === 0) this.#pages.delete(folder);
    }
    return changes;
  }

  /** Brings the record of one file up to date, ignored or not, and returns how it had changed. */
  check(path: string, store: VersionStore | undefined): Promise<Change | undefined> {
    return this.#update(this.#pageOf(dirname(path)), path, look(path), store, true);
  }

  /** The outermost folders that git ignores, those of submodules included. */
  async ignoredFolders(): Promise<string[]> {
    const found: string[] = [];
    for (const { listing, ignored, isGuessed } of (
      await this.#unignored.walk([this.#top.path], new TimeSlice())
    ).values()) {
      if (isGuessed || ignored.size === 0) continue;
      for (const { name, path } of listing.folders) {
        if (ignored.has(name) && name !== ".git" && path !== this.retinueHome) found.push(path);
      }
    }
    return found;
  }

  versionOf(path: string): Version | undefined {
    return this.#pages.get(dirname(path))?.get(path)?.version;
  }

  #pageOf(folder: string): FolderEntries {
    const page = this.#pages.get(folder) ?? new Map();
    this.#pages.set(folder, page);
    return page;
  }

  async #update(
    page: FolderEntries,
    path: string,
    stats: Stats | undefined,
    store: VersionStore | undefined,
    isWanted: boolean,
  ): Promise<Change | undefined> {
    const known = page.get(path);
    const before = known?.version;
    if (!isFileOrLink(stats)) {
      page.delete(path);
      return before && { before, after: undefined };
    }
    const seemsSame = sameVersion(before, unreadVersion(stats));
    const entry = await this.#entryOf(path, stats, known, store, isWanted || (!!known && !seemsSame));
    page.set(path, entry);
    const after = entry.version;
    if (before) return seemsSame || sameVersion(before, after) ? undefined : { before, after };
    // A file that was there but out of sight is not new, and undo must not take it for new.
    return this.#isOutOfSight(path) ? undefined : { before, after, within: this.#knownFolderOf(path) };
  }

  async #entryOf(
    path: string,
    stats: Stats,
    known: Entry | undefined,
    store: VersionStore | undefined,
    isWanted: boolean,
  ): Promise<Entry> {
    const stamp = stampOf(stats);
    const blob = this.#clean?.blobs.get(path);
    this.#clean?.blobs.delete(path);
    if (blob?.size === stats.size && stats.ctimeMs < (this.#clean?.asOf ?? 0)) {
      return { stamp, version: { id: blob.id, mode: stats.mode }, savedIn: "git" };
    }
    if (!isWanted && stats.size > this.#bytesLeft) return { stamp, version: unreadVersion(stats), savedIn: store };
    const { version, bytes } = await readVersionInSlices(path, stats);
    this.#bytesLeft -= bytes?.length ?? 0;
    const isInGit = blob?.id === version.id || (known?.savedIn === "git" && known.version.id === version.id);
    if (bytes && !isInGit) await store?.keep(version.id, bytes);
    return { stamp, version, savedIn: isInGit ? "git" : store };
  }

  async #learnClean(): Promise<void> {
    if (this.#clean) return;
    // Git compares times in whole seconds, and a file may change while it looks.
    const asOf = Date.now() - 2000;
    this.#clean = { asOf, blobs: await cleanBlobs(this.git, this.#top.path).catch(() => new Map()) };
  }

  #pathsOf(folder: Folder, sorted: SplitListing): string[] {
    const { listing, ignored } = sorted;
    const paths =
      this.#paths.get(sorted) ??
      [...listing.files, ...listing.links].filter((name) => !ignored.has(name)).map((name) => folder.prefix + name);
    this.#paths.set(sorted, paths);
    return paths;
  }

  /** Whether the last sweep passed a path by, as ignored or in a locked folder. */
  #isOutOfSight(path: string): boolean {
    for (let at = path; at.length > this.#top.path.length; at = dirname(at)) {
      const around = this.#swept.get(dirname(at));
      if (around?.listing === LOCKED || around?.ignored.has(basename(at))) return true;
    }
    return false;
  }

  /** The innermost folder around a path that an earlier sweep found. */
  #knownFolderOf(path: string): string {
    let folder = dirname(path);
    while (folder.length > this.#top.path.length && !this.#swept.has(folder)) folder = dirname(folder);
    return folder;
  }
}

const isSaved = ({ savedIn }: Entry, store: VersionStore): boolean => savedIn === "git" || savedIn === store;
