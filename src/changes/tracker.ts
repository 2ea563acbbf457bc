import { dirname, join } from "node:path";
import { isInside, shownPath } from "../base/paths.js";
import { look, Pace } from "../files/disk.js";
import type { Folder } from "../files/folder.js";
import { isSameOwner, type Owner, type Scope, type ScopedAgent } from "../policy/scope.js";
import { Ledger } from "./ledger.js";
import { Store } from "./store.js";
import type { Turns } from "./turns.js";
import { type Change, sameVersion } from "./versions.js";
import { type Checkout, noteWritten } from "./worktree-state.js";

export interface Attributed<T> {
  value: T;
  changed: string[];
  /** Changed while the command ran, when another agent's command could have done it too. */
  changedMeanwhile: string[];
}

export interface Reach {
  writable: readonly string[];
  /** Parts of `writable` that are mounted read-only. */
  except: readonly string[];
}

interface Command extends Reach {
  owner: Owner;
  /** For each path, the change since the command began, and whether another could have had a part in it. */
  changes: Map<string, Change & { isShared: boolean }>;
}

const canWrite = ({ writable, except }: Reach, path: string): boolean =>
  writable.some((part) => isInside(part, path)) && !except.some((part) => isInside(part, path));

const existingFolderOf = (path: string): string =>
  look(dirname(path)) ? dirname(path) : existingFolderOf(dirname(path));

/**
 * Works out who changed what. A tree is swept as each command starts and ends, so whatever a sweep finds was
 * changed while exactly the commands that are running now were running.
 */
export class Tracker {
  readonly #ledgers = new WeakMap<Folder, Ledger>();
  readonly #running = new Set<Command>();
  readonly #waiting = new Map<
    string,
    { requests: { writable: readonly string[]; after(): void }[]; done: Promise<void> }
  >();
  #store: Store | undefined;

  constructor(
    private readonly checkout: Checkout,
    private readonly histories: ReadonlyMap<string, Turns>,
  ) {}

  get store(): Store {
    this.#store ??= new Store(this.checkout.git, this.checkout.root, join(this.checkout.stateDir, "undo"));
    return this.#store;
  }

  /** Runs a write to `paths`, whose locks the caller holds. */
  async write<T>(agent: ScopedAgent, paths: readonly string[], write: () => T | Promise<T>): Promise<T> {
    const ledger = this.#ledgerOf(agent.scope);
    const store = this.#storeFor(agent.scope);
    const starts = [];
    for (const path of paths) {
      const change = await ledger.check(path, store);
      if (change) this.#attribute(path, change);
      starts.push({ path, before: ledger.versionOf(path), within: existingFolderOf(path) });
    }
    if (agent.scope.checkout) noteWritten(agent.scope.root, paths);
    try {
      return await write();
    } finally {
      for (const { path, before, within } of starts) {
        await ledger.check(path, store);
        const after = ledger.versionOf(path);
        if (!sameVersion(before, after)) this.#historyOf(agent.owner, path)?.record(path, { before, after, within });
      }
    }
  }

  async during<T>(agent: ScopedAgent, reach: Reach, run: () => Promise<T>): Promise<Attributed<T>> {
    const command: Command = { owner: agent.owner, ...reach, changes: new Map() };
    await this.#sweep(agent.scope, reach, () => this.#running.add(command));
    let value: T;
    try {
      value = await run();
    } finally {
      await this.#sweep(agent.scope, reach, () => this.#running.delete(command));
    }
    const changes = [...command.changes].filter(([, { before, after }]) => !sameVersion(before, after));
    const listed = (shared: boolean) =>
      changes
        .flatMap(([path, { isShared }]) => (isShared === shared ? [shownPath(agent.scope.root, path)] : []))
        .sort();
    return { value, changed: listed(false), changedMeanwhile: listed(true) };
  }

  ignoredFolders(scope: Scope): Promise<string[]> {
    return this.checkout.locks.run([scope.root], () => this.#ledgerOf(scope).ignoredFolders());
  }

  /** Takes note of files that were changed on the person's word, so that no running command is credited with them. */
  async overlook(names: readonly string[]): Promise<void> {
    const ledger = this.#ledgers.get(this.checkout.trees.of(this.checkout.root));
    for (const name of names) await ledger?.check(join(this.checkout.root, name), this.#store);
  }

  /** Drops the saved versions. */
  closeStore(): void {
    this.#store?.close();
    this.#store = undefined;
  }

  /** Commands that start or end while a sweep waits its turn share it, so many at once cost little more than one. */
  #sweep(scope: Scope, { writable }: Reach, after: () => void): Promise<void> {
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
      const changes = await this.#ledgerOf(scope).sweep(within, this.#storeFor(scope));
      const pace = new Pace();
      for (const [path, change] of changes) {
        if (pace.isDue) await pace.pause();
        this.#attribute(path, change);
      }
      for (const { after } of requests) after();
    });
    this.#waiting.set(scope.root, { requests, done });
    return done;
  }

  #attribute(path: string, change: Change): void {
    const suspects = [...this.#running].filter((command) => canWrite(command, path));
    const isShared = suspects.some(({ owner }) => !isSameOwner(owner, suspects[0]?.owner));
    for (const { changes } of suspects) {
      const earlier = changes.get(path) ?? { before: change.before, isShared };
      changes.set(path, { before: earlier.before, after: change.after, isShared: isShared || earlier.isShared });
    }
    // Undo must not take back what another run may have done.
    const histories = new Set(suspects.map(({ owner }) => this.#historyOf(owner, path)));
    for (const history of histories) history?.record(path, change, histories.size > 1);
  }

  #historyOf(owner: Owner, path: string): Turns | undefined {
    return isInside(this.checkout.root, path) ? this.histories.get(owner.run) : undefined;
  }

  #storeFor({ root }: Scope): Store | undefined {
    return root === this.checkout.root && this.histories.size > 0 ? this.store : undefined;
  }

  #ledgerOf({ root, retinueHome }: Scope): Ledger {
    const top = this.checkout.trees.of(root);
    const ledger = this.#ledgers.get(top) ?? new Ledger(this.checkout.git, top, retinueHome);
    this.#ledgers.set(top, ledger);
    return ledger;
  }
}
