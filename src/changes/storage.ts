// Where a workspace's checkpoints lie, and how they are kept within their size.
import { appendFileSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isLocked } from "../base/lock.js";

/** Past this, the checkpoints of the oldest runs go. */
export const MOST_STORED_BYTES = 4 * 2 ** 30;

/** A live process may be about to name content that it has just stored. */
const YOUNG_MS = 600_000;

export const namesIn = (folder: string): string[] => (existsSync(folder) ? readdirSync(folder) : []);

export class Storage {
  /** Content, by its id. */
  readonly objects: string;
  /** Each run's `ChangeLog`. */
  readonly logs: string;
  /** Each process's `WriteAheadLog`. */
  readonly pending: string;
  readonly locks: string;
  /** What was last read from the files that git does not hold. */
  readonly stamps: string;
  /** The `Announcements`. */
  readonly writes: string;
  readonly #tally: string;

  constructor(private readonly stateDir: string) {
    const inside = (name: string) => join(stateDir, "checkpoints", name);
    this.objects = inside("objects");
    this.logs = inside("runs");
    this.pending = inside("pending");
    this.locks = inside("locks");
    this.stamps = inside("stamps.json");
    this.writes = inside("writes");
    this.#tally = inside("size");
  }

  /** Adds to the count of stored bytes, and makes room if that is too high. Returns the count. */
  count(bytes: number): number {
    appendFileSync(this.#tally, `${bytes}\n`);
    const total = readFileSync(this.#tally, "latin1")
      .split("\n")
      .reduce((sum, line) => sum + Number(line), 0);
    return total > MOST_STORED_BYTES ? this.prune([]) : total;
  }

  /** Drops the checkpoints of these runs, and all content that no other needs. Returns the bytes that are left. */
  prune(runs: readonly string[], mostBytes = MOST_STORED_BYTES * 0.75): number {
    for (const run of runs) rmSync(join(this.logs, run), { force: true });
    if (!existsSync(this.objects)) return 0;
    const unneeded = this.#stored();
    const idsIn = (path: string) => new Set(readFileSync(path, "latin1").match(/\b[\da-f]{40}\b/g));
    let bytes = 0;
    const hold = (ids: Set<string>) => {
      for (const id of ids) {
        bytes += unneeded.get(id)?.size ?? 0;
        unneeded.delete(id);
      }
    };
    const pending = namesIn(this.pending);
    for (const name of pending) hold(idsIn(join(this.pending, name)));
    const latestFirst = namesIn(this.logs)
      .map((run) => ({ run, path: join(this.logs, run), at: statSync(join(this.logs, run)).mtimeMs }))
      .sort((a, b) => b.at - a.at);
    for (const [index, { run, path }] of latestFirst.entries()) {
      const ids = idsIn(path);
      const more = [...ids].reduce((sum, id) => sum + (unneeded.get(id)?.size ?? 0), 0);
      const stays = index === 0 || more === 0 || bytes + more <= mostBytes;
      if (stays || isLocked(join(this.stateDir, "locks"), run)) hold(ids);
      else writeFileSync(path, `${JSON.stringify({ type: "dropped" })}\n`);
    }
    const isInUse = pending.some((name) => isLocked(this.locks, name));
    for (const { names, at } of unneeded.values()) {
      if (isInUse && Date.now() - at < YOUNG_MS) continue;
      for (const name of names) rmSync(join(this.objects, name), { force: true });
    }
    if (!isInUse) rmSync(this.writes, { force: true });
    writeFileSync(this.#tally, `${bytes}\n`);
    return bytes;
  }

  /** By id: the content, with the files of attributes whose names begin with that id. */
  #stored(): Map<string, { names: string[]; size: number; at: number }> {
    const stored = new Map();
    for (const name of namesIn(this.objects)) {
      const id = name.slice(0, 40);
      const { names = [], size = 0, at = 0 } = stored.get(id) ?? {};
      const stats = statSync(join(this.objects, name), { throwIfNoEntry: false });
      names.push(name);
      stored.set(id, { names, size: size + (stats?.size ?? 0), at: Math.max(at, stats?.ctimeMs ?? 0) });
    }
    return stored;
  }
}
