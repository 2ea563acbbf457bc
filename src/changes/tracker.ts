import { dirname, join } from "node:path";
import { isInside, shownPath } from "../base/paths.js";
import { look, TimeSlice } from "../files/disk.js";
import type { Folder } from "../files/folder.js";
import { isSameOwner, type Owner, type Scope, type ScopedAgent } from "../policy/scope.js";
import type { ChangeLog } from "./change-log.js";
import { FileIndex } from "./file-index.js";
import { VersionStore } from "./version-store.js";
import { type Change, sameVersion } from "./versions.js";
import { type Checkout, noteWritten } from "./worktree-state.js";

export interface Attributed<T> {
  value: T;
  changed: string[];
  /** Changed while the command ran, when another agent's command could have done it too. */
  changedMeanwhile: string[];
}

export interface WriteArea {
  writable: readonly string[];
  /** Parts of `writable` that are mounted read-only. */
  except: readonly string[];
}

interface RunningCommand extends WriteArea {
  owner: Owner;
  /** For each path, the change since the command began, and whether another could have had a part in it. */
  changes: Map<string, Change & { isShared: boolean }>;
}

const canWrite = ({ writable, except }: WriteArea, path: string): boolean =>
  writable.some((part) => isInside(part, path)) && !except.some((part) => isInside(part, path));

const existingFolderOf = (path: string): string =>
  look(dirname(path)) ? dirname(path) : existingFolderOf(dirname(path));

/**
 * Works out who changed what. A tree is swept as each command starts and ends, so whatever a sweep finds was
 * changed while exactly the commands that are running now were running.
 */
export class Tracker {
  readonly #indexes = new WeakMap<Folder, FileIndex>();
  readonly #running = new Set<RunningCommand>();
  readonly #waiting = new Map<
    string,
    { requests: { writable: readonly string[]; after(): void }[]; done: Promise<void> }
  >();
  #store: VersionStore | undefined;

  constructor(
    private readonly checkout: Checkout,
    private readonly histories: ReadonlyMap<string, ChangeLog>,
  ) {}

  get store(): VersionStore {
    this.#store ??= new VersionStore(this.checkout.git, this.checkout.root, join(this.checkout.stateDir, "undo"));
    return this.#store;
  }

  /** Runs a write to `paths`, whose locks the caller holds. */
  async write<T>(agent: ScopedAgent, paths: readonly string[], write: () => T | Promise<T>): Promise<T> {
    const index = this.#indexOf(agent.scope);
    const store = this.#storeFor(agent.scope);
    const starts = [];
    for (const path of paths) {
      const change = await index.check(path, store);
      if (change) this.#attribute(path, change);
      starts.push({ path, before: index.versionOf(path), within: existingFolderOf(path) });
    }
    if (agent.scope.checkout) noteWritten(agent.scope.root, paths);
    try {
      return await write();
    } finally {
      for (const { path, before, within } of starts) {
        await index.check(path, store);
        const after = index.versionOf(path);
        if (!sameVersion(before, after)) this.#historyOf(agent.owner, path)?.record(path, { before, after, within });
      }
    }
  }

  async during<T>(agent: ScopedAgent, area: WriteArea, run: () => Promise<T>): Promise<Attributed<T>> {
    const command: RunningCommand = { owner: agent.owner, ...area, changes: new Map() };
    await this.#sweep(agent.scope, area, () => this.#running.add(command));
    let value: T;
    try {
      value = await run();
    } finally {
      await this.#sweep(agent.scope, area, () => this.#running.delete(command));
    }
    const changes = [...command.changes].filter(([, { before, after }]) => !sameVersion(before, after));
    const listed = (shared: boolean) =>
      changes
        .flatMap(([path, { isShared }]) => (isShared === shared ? [shownPath(agent.scope.root, path)] : []))
        .sort();
    return { value, changed: listed(false), changedMeanwhile: listed(true) };
  }

  ignoredFolders(scope: Scope): Promise<string[]> {
    return this.checkout.locks.run([scope.root], () => this.#indexOf(scope).ignoredFolders());
  }

  /** Takes note of files that were changed on the person's word, so that no running command is credited with them. */
  async overlook(names: readonly string[]): Promise<void> {
    const index = this.#indexes.get(this.checkout.trees.of(this.checkout.root));
    for (const name of names) await index?.check(join(this.checkout.root, name), this.#store);
  }

  /** Drops the saved versions. */
  closeStore(): void {
    this.#store?.close();
    this.#store = undefined;
  }

  /** Commands that start or end while a sweep waits its turn share it, so many at once cost little more than one. */
  #sweep(scope: Scope, { writable }: WriteArea, after: () => void): Promise<void> {
    const waiting = this.#waiting.get(scope.root);
    if (waiting) {
      waiting.requests.push({ writable, after });
      return waiting.done;
    }
    const requests = [{ writable, after }];
    const done = this.checkout.locks.run([scope.root], async () => {
      // With the lock free, this runs before `#waiting` is set below.
      await Promise.resolve();
      this.#waiting.delete(scope.root);
      const within = [...new Set(requests.flatMap(({ writable }) => writable))];
      const changes = await this.#indexOf(scope).sweep(within, this.#storeFor(scope));
      const slice = new TimeSlice();
      for (const [path, change] of changes) {
        if (slice.isDue) await slice.pause();
        this.#attribute(path, change);
      }
      for (const { after } of requests) after();
    });
    this.#waiting.set(scope.root, { requests, done });
    return done;
  }

  #attribute(path: string, change: Change): void {
    const candidates = [...this.#running].filter((command) => canWrite(command, path));
    const isShared = candidates.some(({ owner }) => !isSameOwner(owner, candidates[0]?.owner));
    for (const { changes } of candidates) {
      const earlier = changes.get(path) ?? { before: change.before, isShared };
      changes.set(path, { before: earlier.before, after: change.after, isShared: isShared || earlier.isShared });
    }
    // Undo must not take back what another run may have done.
    const histories = new Set(candidates.map(({ owner }) => this.#historyOf(owner, path)));
    for (const history of histories) history?.record(path, change, histories.size > 1);
  }

  #historyOf(owner: Owner, path: string): ChangeLog | undefined {
    return isInside(this.checkout.root, path) ? this.histories.get(owner.run) : undefined;
  }

  #storeFor({ root }: Scope): VersionStore | undefined {
    return root === this.checkout.root && this.histories.size > 0 ? this.store : undefined;
  }

  #indexOf({ root, retinueHome }: Scope): FileIndex {
    const top = this.checkout.trees.of(root);
    const index = this.#indexes.get(top) ?? new FileIndex(this.checkout.git, top, retinueHome);
    this.#indexes.set(top, index);
    return index;
  }
}
