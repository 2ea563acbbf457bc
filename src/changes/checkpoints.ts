import { resolve } from "node:path";
import { messageOf, Refused } from "../base/errors.js";
import { Trees } from "../files/folder.js";
import type { Git } from "../files/git.js";
import { Announcements, announce } from "./announcements.js";
import { appendToLog, type LogEntry, type NamedChanges } from "./change-log.js";
import { FileIndex } from "./file-index.js";
import { KnownVersions } from "./known-versions.js";
import { Storage } from "./storage.js";
import { VersionStore } from "./version-store.js";
import { recover, WriteAheadLog } from "./write-ahead.js";

/** What one process stores about a workspace's changes. Nothing is on disk until something is written. */
export class Checkpoints {
  readonly storage: Storage;
  readonly store: VersionStore;
  readonly announcements: Announcements;
  #ahead: WriteAheadLog | undefined;
  /** Versions on record that only git may hold. */
  readonly #unfetched = new Set<string>();
  /** Entries for which the disk had no room, oldest first. */
  readonly #unlogged: [run: string, entry: LogEntry][] = [];

  constructor(
    readonly root: string,
    stateDir: string,
    private readonly git: Git,
  ) {
    this.storage = new Storage(stateDir);
    this.store = new VersionStore(git, root, this.storage);
    this.announcements = new Announcements(this.storage);
  }

  get ahead(): WriteAheadLog {
    this.#ahead ??= new WriteAheadLog(this.storage, this.root);
    return this.#ahead;
  }

  /** An index of the workspace, or of a folder that was added to it, that saves what it finds. */
  newIndex(root: string, trees: Trees, skipped: string): FileIndex {
    const { git, store } = this;
    const known = root === this.root ? new KnownVersions(git, root, { store, stamps: this.storage.stamps }) : undefined;
    return new FileIndex({ root, git, trees, skipped, store }, known);
  }

  /** Puts on record what a full disk, or a kill, has kept off it. */
  async recover(): Promise<void> {
    this.#flush();
    const { root, storage, store } = this;
    return recover({ root, storage, store, newIndex: (tree, skipped) => this.newIndex(tree, new Trees(), skipped) });
  }

  /** If this throws, the entry is written with the next, or when the record is read. */
  log(run: string, entry: LogEntry): void {
    this.logAll([[run, entry]]);
  }

  logAll(entries: [run: string, entry: LogEntry][]): void {
    for (const [, entry] of entries) {
      if (entry.type !== "step" || entry.by !== "command") continue;
      for (const [, { before }] of entry.files) if (before) this.#unfetched.add(before.id);
    }
    this.#unlogged.push(...entries);
    this.#flush();
  }

  #flush(): void {
    for (const [run, entry] of [...this.#unlogged]) {
      appendToLog(this.storage, run, entry);
      this.#unlogged.shift();
    }
  }

  announce(files: NamedChanges): void {
    announce(
      this.storage,
      files.map(([name, { after }]) => [resolve(this.root, name), after?.id ?? ""]),
    );
  }

  /** Makes the record independent of git, and holds it to its size. */
  async tidy(): Promise<void> {
    this.#flush();
    const ids = [...this.#unfetched];
    await this.store.fetch(ids);
    for (const id of ids) this.#unfetched.delete(id);
    this.store.tidy();
  }

  close(): void {
    this.#ahead?.close();
    this.#ahead = undefined;
  }
}

/** Runs what must be stored before a write may begin, and refuses the write if that fails. */
export async function orRefuse<T>(store: () => T | Promise<T>): Promise<T> {
  try {
    return await store();
  } catch (error) {
    throw new Refused(
      `Nothing was changed, since no checkpoint can be stored (${messageOf(error)}). ` +
        "Ask the person to free some space, or to point RETINUE_HOME at another disk.",
    );
  }
}
