import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isLocked, lockNew } from "../../base/lock.js";
import type { Git, GitSetting } from "../../files/git.js";

const STATES: Record<string, "plain" | "skipped"> = { H: "plain", S: "skipped" };

/** In a sparse checkout, git would otherwise take the flag off every file that it finds on disk. */
export const KEEP_FLAGS: GitSetting = ["sparse.expectFilesOutsideOfPatterns", "true"];

/** The index's entries at and below `paths`. */
export async function entriesOf(git: Git, root: string, paths: readonly string[]) {
  const fields = await git.fields(root, ["ls-files", "-z", "-t", "--", ...paths], {
    env: { GIT_LITERAL_PATHSPECS: "1" },
    settings: [KEEP_FLAGS],
  });
  return fields.map((field) => ({ state: STATES[field.charAt(0)] ?? ("unmerged" as const), name: field.slice(2) }));
}

export const setSkipped = (
  git: Git,
  root: string,
  names: readonly string[],
  skipped: boolean,
  env?: Record<string, string>,
) =>
  git.text(root, ["update-index", skipped ? "--skip-worktree" : "--no-skip-worktree", "-z", "--stdin"], {
    input: names.map((name) => `${name}\0`).join(""),
    env,
    settings: [KEEP_FLAGS],
  });

interface FlagRecord {
  root: string;
  names: string[];
}

/**
 * A command that writes the index needs the real one, so masked files are flagged there while it runs. Each command's
 * flags are noted on disk first: if Retinue is killed, the next command in the workspace takes them off.
 */
export class IndexFlags {
  readonly #notes: string;
  readonly #locks: string;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly git: Git,
    home: string,
  ) {
    this.#notes = join(home, "index-flags");
    this.#locks = join(home, "locks");
  }

  /** Flags the tracked files among `masked`, and returns the function that undoes it, if there are any. */
  hold(root: string, masked: readonly string[]): Promise<(() => Promise<void>) | undefined> {
    return this.#inTurn(async () => {
      // A flag that the person set is theirs to keep.
      const ours = new Set(this.#read().flatMap((note) => (note.root === root ? note.names : [])));
      const entries = await entriesOf(this.git, root, masked).catch(() => []);
      const names = entries.flatMap(({ state, name }) => (state === "plain" || ours.has(name) ? name : []));
      if (names.length === 0) return undefined;
      const id = randomUUID();
      const unlock = lockNew(this.#locks, id);
      mkdirSync(this.#notes, { recursive: true });
      writeFileSync(join(this.#notes, id), JSON.stringify({ root, names } satisfies FlagRecord));
      // If the index is locked, git fails on the unreadable mask instead, and still stages nothing.
      await setSkipped(this.git, root, names, true).catch(() => {});
      return () => {
        unlock();
        return this.tidy();
      };
    });
  }

  /** Takes off the flags that no running command needs. What cannot be done now is left for the next time. */
  async tidy(): Promise<void> {
    if (!existsSync(this.#notes)) return;
    await this.#inTurn(async () => {
      const notes = this.#read();
      const live = notes.filter(({ id }) => isLocked(this.#locks, id));
      for (const { id, root, names } of notes.filter((note) => !live.includes(note))) {
        const needed = new Set(live.flatMap((note) => (note.root === root ? note.names : [])));
        const spare = new Set(names.filter((name) => !needed.has(name)));
        const entries = existsSync(root) ? await entriesOf(this.git, root, []) : [];
        const stale = entries.flatMap(({ state, name }) => (state === "skipped" && spare.has(name) ? name : []));
        if (stale.length > 0) await setSkipped(this.git, root, stale, false);
        rmSync(join(this.#notes, id), { force: true });
      }
    }).catch(() => {});
  }

  #read(): (FlagRecord & { id: string })[] {
    const ids = existsSync(this.#notes) ? readdirSync(this.#notes) : [];
    return ids.flatMap((id) => {
      const text = readFileSync(join(this.#notes, id), "utf8");
      // An empty note was cut off before any flag was set.
      return text ? [{ id, ...(JSON.parse(text) as FlagRecord) }] : [];
    });
  }

  #inTurn<T>(step: () => Promise<T>): Promise<T> {
    const result = this.#queue.then(step);
    this.#queue = result.catch(() => {});
    return result;
  }
}
