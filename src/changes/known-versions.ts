import { readFileSync, writeFileSync } from "node:fs";
import { CleanBlobs } from "../files/blobs.js";
import { isUnchanged, look, type Stamp, TimeSlice } from "../files/disk.js";
import { COARSEST_TICK_MS, findChanged } from "../files/find.js";
import type { Git } from "../files/git.js";
import type { VersionStore } from "./version-store.js";

/** All the files of one folder. Git holds them, they have one mode, and none has changed since `oldBefore`. */
export interface PackedFiles {
  /** For `idsIn`. */
  lines: string;
  mode: number;
  oldBefore: number;
}

type Stamps = Map<string, { id: string; stamp: Stamp }>;

/** Spares a tree's first sweep from reading the files that git holds, and those that an earlier process saved. */
export class KnownVersions {
  /** Resolves when `idOf` may be asked. */
  readonly ready: Promise<void>;
  /** A file may change while git looks. */
  readonly #asOf = Date.now() - 20;
  readonly #earlier: Stamps = new Map();
  readonly #now: Stamps = new Map();
  readonly #clean: CleanBlobs;
  #hasNew = false;

  constructor(
    git: Git,
    root: string,
    private readonly saved?: { store: VersionStore; stamps: string },
  ) {
    this.#clean = new CleanBlobs(root);
    this.ready = this.#clean.load(git).catch(() => {});
    try {
      if (saved) this.#earlier = new Map(JSON.parse(readFileSync(saved.stamps, "utf8")));
    } catch {
      // Missing or cut short, it costs only time.
    }
  }

  /** For a large tree, given the files of each folder: the folders in which Node need not look at any file. */
  async pack(folders: Map<string, readonly string[]>): Promise<Map<string, PackedFiles>> {
    const packed = new Map<string, PackedFiles>();
    const prefixes = [...folders.keys()];
    const middle = prefixes[prefixes.length >> 1] ?? "";
    const usual = look(middle + folders.get(middle)?.[0]);
    if (!usual?.isFile()) return packed;
    const [{ mode }, oldBefore] = [usual, this.#asOf - COARSEST_TICK_MS];
    const finding = findChanged(prefixes, oldBefore, mode);
    await this.ready;
    const slice = new TimeSlice();
    for (const [prefix, names] of folders) {
      const lines = this.#clean.linesOf(prefix, names);
      if (lines) packed.set(prefix, { lines, mode, oldBefore });
      if (slice.isDue) await slice.pause();
    }
    for (const prefix of await finding) packed.delete(prefix);
    return packed;
  }

  idOf(path: string, stamp: Stamp): string | undefined {
    const blob = this.#clean.at(path);
    if (blob && (blob.size ?? stamp.size) === stamp.size && stamp.ctimeMs < this.#asOf) return blob.id;
    const earlier = this.#earlier.get(path);
    if (!earlier || !isUnchanged(earlier.stamp, stamp) || !this.saved?.store.has(earlier.id)) return undefined;
    this.#now.set(path, earlier);
    return earlier.id;
  }

  learn(path: string, id: string, stamp: Stamp): void {
    this.#now.set(path, { id, stamp });
    this.#hasNew = true;
  }

  write(): void {
    try {
      if (this.saved && this.#hasNew) writeFileSync(this.saved.stamps, JSON.stringify([...this.#now]), { mode: 0o600 });
    } catch {
      // The next process reads the files again.
    }
  }
}
