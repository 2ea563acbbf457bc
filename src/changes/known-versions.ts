import { readFileSync, writeFileSync } from "node:fs";
import { type BlobsByFolder, cleanBlobs, splitPath } from "../files/blobs.js";
import { isUnchanged, type Stamp } from "../files/disk.js";
import { COARSEST_TICK_MS, findChanged } from "../files/find.js";
import type { Git } from "../files/git.js";
import type { VersionStore } from "./version-store.js";
import type { Version } from "./versions.js";

type Stamps = Map<string, { id: string; stamp: Stamp }>;

/** Spares a tree's first sweep from reading the files that git holds, and those that an earlier process saved. */
export class KnownVersions {
  /** Resolves when `idOf` may be asked. */
  readonly ready: Promise<void>;
  /** A file may change while git looks. */
  readonly #asOf = Date.now() - 20;
  readonly #earlier: Stamps = new Map();
  readonly #now: Stamps = new Map();
  #clean: BlobsByFolder = new Map();
  #hasNew = false;

  constructor(
    git: Git,
    private readonly root: string,
    private readonly saved?: { store: VersionStore; stamps: string },
  ) {
    this.ready = cleanBlobs(git, root).then(
      (clean) => {
        this.#clean = clean;
      },
      () => {},
    );
    try {
      if (saved) this.#earlier = new Map(JSON.parse(readFileSync(saved.stamps, "utf8")));
    } catch {
      // Missing or cut short, it costs only time.
    }
  }

  /** For a large tree: gives the version of each old file of the usual mode that git holds, with no `lstat` from Node. */
  async withoutLooking(mode: number): Promise<((prefix: string, name: string) => Version | undefined) | undefined> {
    const [found] = await Promise.all([findChanged(this.root, this.oldBefore, mode), this.ready]);
    const unusual = new Set(found?.map((path) => this.#blobAt(path)));
    const versionOf = (prefix: string, name: string) => {
      const blob = this.#clean.get(prefix)?.get(name);
      const isPlain = blob && blob.size === undefined && !unusual.has(blob) && !prefix.includes("/node_modules/");
      return isPlain ? { id: blob.id, mode } : undefined;
    };
    return found && versionOf;
  }

  get oldBefore(): number {
    return this.#asOf - COARSEST_TICK_MS;
  }

  idOf(path: string, stamp: Stamp): string | undefined {
    const blob = this.#blobAt(path);
    if (blob && (blob.size ?? stamp.size) === stamp.size && stamp.ctimeMs < this.#asOf) return blob.id;
    const earlier = this.#earlier.get(path);
    if (!earlier || !isUnchanged(earlier.stamp, stamp) || !this.saved?.store.has(earlier.id)) return undefined;
    this.#now.set(path, earlier);
    return earlier.id;
  }

  #blobAt(path: string) {
    const [prefix, name] = splitPath(path);
    return this.#clean.get(prefix)?.get(name);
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
