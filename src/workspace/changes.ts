import { Refused } from "../base/errors.js";
import { shownPath } from "../base/paths.js";
import type { Attributed, CommandTraits, Tracker } from "../changes/tracker.js";
import type { FileEdit } from "../changes/writer.js";
import { look } from "../files/disk.js";
import type { PathLocks } from "../files/locks.js";
import { isSameOwner, type Owner, type ScopedAgent } from "../policy/scope.js";
import type { Ownership } from "./ownership.js";

/** The way in for everything that writes: file tools, commands and landings. */
export class Changes {
  /** How many commands of agents that may write have ended. */
  commandsEnded = 0;

  constructor(
    private readonly ownership: Ownership,
    private readonly locks: PathLocks,
    private readonly tracker: () => Promise<Tracker>,
  ) {}

  /** Runs a write to one file, or to several as one, after the earlier writes to them. */
  async write<T>(agent: ScopedAgent, path: string | readonly string[], write: () => T | Promise<T>): Promise<T> {
    // An agent's own /tmp is no part of the record.
    const paths = [path].flat().filter((path) => !agent.scope.temp?.holds(path));
    if (paths.length === 0) return write();
    return this.#holding(agent, paths, async (tracker) =>
      (await import("../changes/writer.js")).recordWrite(tracker, agent, paths, write),
    );
  }

  /** Makes all of the edits as one step that outlasts a kill, or none if a file is not its `from` or has no room. */
  apply(agent: ScopedAgent, edits: readonly FileEdit[]): Promise<{ conflicts: string[] }> {
    const paths = edits.map(({ path }) => path);
    return this.#holding(agent, paths, async (tracker) =>
      (await import("../changes/writer.js")).applyAll(tracker, agent, edits),
    );
  }

  /** Runs a command that can write `writable`, and says which files it changed, relative to the scope's root. */
  async during<T>(
    agent: ScopedAgent,
    writable: readonly string[],
    run: () => Promise<T>,
    traits: CommandTraits = {},
  ): Promise<Attributed<T>> {
    if (writable.length === 0) {
      const value = await run();
      // A writer's line that only reads may show a secret file that appeared after the masks were set.
      if (agent.scope.sandbox !== "read-only") this.commandsEnded++;
      return { value, changed: [], changedMeanwhile: [] };
    }
    // A mount holds only on a folder that exists, and only in a sandbox.
    const others = agent.scope.sandbox === "danger-full-access" ? [] : this.ownership.ownedByOthers(agent.owner);
    const except = others.filter((path) => look(path)?.isDirectory());
    const release = this.ownership.use(agent.owner, traits.background ? [] : writable, except);
    try {
      return await (await this.tracker()).during(agent, { writable, except }, run, traits);
    } finally {
      this.commandsEnded++;
      release();
    }
  }

  /** Stores content for as long as the owner's run is kept, and returns the ids. */
  async keep({ run }: Owner, contents: readonly Buffer[]): Promise<string[]> {
    const { checkpoints } = await this.tracker();
    const ids = contents.map((bytes) => checkpoints.store.keep(bytes));
    checkpoints.log(run, { type: "held", ids });
    return ids;
  }

  /** The content of those of `ids` that are stored, or that git holds. */
  async read(ids: readonly string[]): Promise<Map<string, Buffer>> {
    const { store } = (await this.tracker()).checkpoints;
    await store.fetch(ids);
    return new Map(
      ids.flatMap((id) => (store.has(id) ? [[id, store.contentOf({ id, mode: 0 })?.bytes as Buffer]] : [])),
    );
  }

  /** Each file that a run's agents have changed in the checkout since a time, by name, as it was before. */
  async originals(run: string, since: number) {
    const { History } = await import("../changes/history.js");
    return new History(await this.tracker(), run).originals(since);
  }

  /** Throws if another agent owns one of the paths. */
  refuseOwned(agent: ScopedAgent, paths: readonly string[]): void {
    for (const path of paths) {
      const owner = this.ownership.ownerOf(path);
      if (owner === undefined || isSameOwner(owner, agent.owner)) continue;
      throw new Refused(
        `${shownPath(agent.scope.root, path)} is owned by ${nameOf(owner, agent.owner)}, which is still at work. ` +
          "Wait until it has finished, or leave this change to it.",
      );
    }
  }

  async #holding<T>(agent: ScopedAgent, paths: readonly string[], work: (tracker: Tracker) => Promise<T>): Promise<T> {
    this.refuseOwned(agent, paths);
    const release = this.ownership.use(agent.owner, paths);
    try {
      return await this.locks.run(paths, async () => work(await this.tracker()));
    } finally {
      release();
    }
  }
}

const nameOf = ({ run, agent }: Owner, asker: Owner): string =>
  run === asker.run ? agent : `${run}/${agent}, an agent of another run`;
