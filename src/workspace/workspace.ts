import { join } from "node:path";
import { ChangeLog } from "../changes/change-log.js";
import type { Tracker } from "../changes/tracker.js";
import type { Undone } from "../changes/undo.js";
import type { Environment } from "../config/settings.js";
import { Trees } from "../files/folder.js";
import { Git } from "../files/git.js";
import { PathLocks } from "../files/locks.js";
import type { Scope } from "../policy/scope.js";
import { Secrets } from "../secrets/secrets.js";
import { Changes } from "./changes.js";
import type { DeniedPathFinder, DeniedPaths } from "./denied.js";
import { Ownership } from "./ownership.js";
import { privateKeyAt } from "./private-key.js";

/** What one run's agents have changed in the checkout. */
export interface History {
  startTurn(): void;
  /** Takes back the last turn that changed files; again, the one before. */
  undo(): Promise<Undone>;
  /** All of it, as a unified diff. */
  diff(): Promise<string>;
  close(): void;
}

/** What all agents that work in one checkout share, whichever run they belong to. */
export class Workspace {
  readonly trees = new Trees();
  readonly locks = new PathLocks();
  readonly ownership = new Ownership();
  readonly changes = new Changes(this.ownership, this.locks, () => this.#loadTracker());
  readonly git: Git;
  readonly secrets: Secrets;
  readonly #histories = new Map<string, ChangeLog>();
  #deniedFinder: Promise<DeniedPathFinder> | undefined;
  #tracker: Tracker | undefined;
  #versionKey: Buffer | undefined;

  constructor(
    readonly root: string,
    /** The folder below Retinue's own that holds this workspace's runs, memory, caches and worktrees. */
    readonly stateDir: string,
    env: Environment = {},
  ) {
    this.git = new Git(env);
    this.secrets = new Secrets(this.trees, this.git, () => this.changes.commandsEnded);
  }

  /** Keys the hashes of files that appear in events. With a plain hash, a redacted password could be guessed. */
  get versionKey(): Buffer {
    this.#versionKey ??= privateKeyAt(join(this.stateDir, "version.key"));
    return this.#versionKey;
  }

  /** Starts to keep what undo needs for that run's agents. */
  history(runId: string): History {
    const turns = this.#histories.get(runId) ?? new ChangeLog();
    this.#histories.set(runId, turns);
    return {
      startTurn: () => turns.start(),
      undo: async () => {
        const [{ undo }, tracker] = await Promise.all([import("../changes/undo.js"), this.#loadTracker()]);
        const rescues = join(this.stateDir, "undone");
        return this.locks.run([this.root], async () => {
          const undone = await undo(this.root, turns, tracker.store, rescues);
          await tracker.overlook(undone.restored);
          return undone;
        });
      },
      diff: async () => {
        const [{ diff }, tracker] = await Promise.all([import("../changes/diff.js"), this.#loadTracker()]);
        return diff(this.root, turns, tracker.store);
      },
      close: () => {
        this.#histories.delete(runId);
        if (this.#histories.size === 0) this.#tracker?.closeStore();
      },
    };
  }

  /**
   * The existing paths that the scope's policy does not allow, folded to folders where whole. What follows from
   * the scope's read-only mode, `reads` or `owns` is left out.
   */
  async deniedPaths(scope: Scope): Promise<DeniedPaths> {
    this.#deniedFinder ??= import("./denied.js").then(({ DeniedPathFinder }) => new DeniedPathFinder(this.trees));
    return (await this.#deniedFinder).of(scope);
  }

  /** The existing git-ignored folders of the checkout or of a worktree, as absolute paths. */
  async ignoredFolders(scope: Scope): Promise<string[]> {
    return (await this.#loadTracker()).ignoredFolders(scope);
  }

  close(): void {
    this.#histories.clear();
    this.#tracker?.closeStore();
    this.trees.clear();
  }

  async #loadTracker(): Promise<Tracker> {
    if (this.#tracker) return this.#tracker;
    const { Tracker } = await import("../changes/tracker.js");
    this.#tracker ??= new Tracker(this, this.#histories);
    return this.#tracker;
  }
}
