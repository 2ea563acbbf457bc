import { join } from "node:path";
import type { History } from "../changes/history.js";
import type { RecordedRun, Tracker } from "../changes/tracker.js";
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

/** What all agents that work in one checkout share, whichever run they belong to. */
export class Workspace {
  readonly trees = new Trees();
  readonly locks = new PathLocks();
  readonly ownership = new Ownership();
  readonly changes = new Changes(this.ownership, this.locks, () => this.tracker());
  readonly git: Git;
  readonly secrets: Secrets;
  /** The live runs, by id. */
  readonly runs = new Map<string, RecordedRun>();
  loadedTracker: Tracker | undefined;
  #deniedFinder: Promise<DeniedPathFinder> | undefined;
  #tracker: Promise<Tracker> | undefined;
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

  /** Nothing is loaded, or stored, until something writes or asks. */
  tracker(): Promise<Tracker> {
    this.#tracker ??= this.#loadTracker();
    return this.#tracker;
  }

  async history(run: string): Promise<History> {
    const [{ History }, tracker] = await Promise.all([import("../changes/history.js"), this.tracker()]);
    return new History(tracker, run);
  }

  /**
   * The existing paths that the scope's policy does not allow, folded to folders where whole. What follows from
   * the scope's read-only mode, `reads` or `owns` is left out.
   */
  async deniedPaths(scope: Scope): Promise<DeniedPaths> {
    await this.trees.settle();
    this.#deniedFinder ??= import("./denied.js").then(({ DeniedPathFinder }) => new DeniedPathFinder(this.trees));
    return (await this.#deniedFinder).of(scope);
  }

  /** The existing git-ignored folders of the checkout or of a worktree, as absolute paths. */
  async ignoredFolders(scope: Scope): Promise<string[]> {
    return (await this.tracker()).ignoredFolders(scope);
  }

  close(): void {
    this.loadedTracker?.checkpoints.close();
    this.trees.clear();
  }

  async #loadTracker(): Promise<Tracker> {
    const [{ Tracker }, { Checkpoints }] = await Promise.all([
      import("../changes/tracker.js"),
      import("../changes/checkpoints.js"),
    ]);
    const checkpoints = new Checkpoints(this.root, this.stateDir, this.git);
    // What cannot be finished now stays pending, and a diff or an undo says why.
    await checkpoints.recover().catch(() => {});
    this.loadedTracker = new Tracker(this, checkpoints, this.runs);
    return this.loadedTracker;
  }
}
