import { Refused } from "../base/errors.js";
import { shownPath } from "../base/paths.js";
import type { Attributed, Tracker } from "../changes/tracker.js";
import type { Content } from "../changes/versions.js";
import { look } from "../files/disk.js";
import type { PathLocks } from "../files/locks.js";
import { isSameOwner, type Owner, type ScopedAgent } from "../policy/scope.js";
import type { Ownership } from "./ownership.js";

export interface CommandTraits {
  /** The shell line. */
  line?: string;
  /** It may write git's own folder. */
  gitWrite?: boolean;
  /** It is a job: it keeps no owner waiting, and all that it changes is `changedMeanwhile`. */
  background?: boolean;
}

/** The way in for everything that writes: file tools and commands. */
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
    for (const path of paths) {
      const owner = this.ownership.ownerOf(path);
      if (owner === undefined || isSameOwner(owner, agent.owner)) continue;
      throw new Refused(
        `${shownPath(agent.scope.root, path)} is owned by ${nameOf(owner, agent.owner)}, which is still at work. ` +
          "Wait until it has finished, or leave this change to it.",
      );
    }
    const release = this.ownership.use(agent.owner, paths);
    try {
      return await this.locks.run(paths, async () => (await this.tracker()).write(agent, paths, write));
    } finally {
      release();
    }
  }

  /** Makes all of the edits as one step, or none if a file is no longer its `from`. */
  async apply(
    agent: ScopedAgent,
    edits: { path: string; from: Content | undefined; to: Content | undefined }[],
  ): Promise<{ conflicts: string[] }> {
    const { contentAt, prune, put } = await import("../changes/versions.js");
    const { rmSync } = process.getBuiltinModule("node:fs");
    return this.write(
      agent,
      edits.map(({ path }) => path),
      () => {
        const conflicts = edits.flatMap(({ path, from }) => {
          const now = contentAt(path);
          return (now && from ? now.bytes.equals(from.bytes) : now === from) ? [] : path;
        });
        if (conflicts.length > 0) return { conflicts };
        for (const { path } of edits.filter(({ to }) => !to)) {
          rmSync(path, { force: true });
          prune(agent.scope.root, path);
        }
        for (const { path, to } of edits) if (to) put(path, to);
        return { conflicts };
      },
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
      return await (await this.tracker()).during(agent, { writable, except }, run);
    } finally {
      this.commandsEnded++;
      release();
    }
  }
}

const nameOf = ({ run, agent }: Owner, asker: Owner): string =>
  run === asker.run ? agent : `${run}/${agent}, an agent of another run`;
