import { join } from "node:path";
import type { Config, Environment } from "../config/settings.js";
import type { Scope, ScopedAgent } from "../policy/scope.js";
import type { Workspace } from "../workspace/workspace.js";
import { Cache } from "./caches.js";
import { ConfigGuard } from "./git/config.js";
import { IndexFlags } from "./git/index-flags.js";
import type { RevertedChange } from "./guard.js";
import { linkedPackagesOf, toolsInHomeOf } from "./home.js";
import { Masks } from "./masks.js";
import { Scratch } from "./scratch.js";

export interface ShellAgent extends ScopedAgent {
  readonly workspace: Workspace;
  readonly config: Config;
  readonly env: Environment;
}

interface Followed {
  paths: string[] | undefined;
}

/** The person may install a toolchain or link a package while a conversation is open. */
const HOME_FRESH_MS = 10_000;

/** What the sandbox keeps for all agents of a workspace. */
export class SandboxState {
  static readonly #all = new WeakMap<Workspace, SandboxState>();

  static of({ workspace }: ShellAgent): SandboxState {
    const state = SandboxState.#all.get(workspace) ?? new SandboxState(workspace);
    SandboxState.#all.set(workspace, state);
    return state;
  }

  readonly scratch: Scratch;
  readonly masks: Masks;
  readonly flags: IndexFlags;
  readonly config: ConfigGuard;
  /** Where what may not stay in the workspace is moved. */
  readonly keepIn: string;
  readonly #folder: string;
  readonly #caches = new Map<string, Cache>();
  readonly #inHome = new WeakMap<Config, { until: number; tools: string[]; packages: string[] }>();
  readonly #followers = new WeakMap<object, { take(): string[] | undefined; commands: Set<Followed> }>();

  private constructor(private readonly workspace: Workspace) {
    this.#folder = join(workspace.stateDir, "sandbox");
    this.keepIn = join(this.#folder, "set-aside");
    this.scratch = new Scratch(this.#folder);
    this.masks = new Masks(this.scratch.folder);
    this.flags = new IndexFlags(workspace.git, this.#folder);
    this.config = new ConfigGuard(workspace.git, this.#folder);
  }

  /** A read-only agent must not be able to change what a writer's build will run. */
  cacheFor({ sandbox }: Scope): Cache {
    const name = sandbox === "read-only" ? "read-only-cache" : "cache";
    const cache = this.#caches.get(name) ?? new Cache(join(this.#folder, name));
    this.#caches.set(name, cache);
    return cache;
  }

  /** What commands see of the home folder without asking. */
  inHome({ scope, config }: ShellAgent): { tools: string[]; packages: string[] } {
    const known = this.#inHome.get(config);
    if (known && performance.now() < known.until) return known;
    const found = {
      until: performance.now() + HOME_FRESH_MS,
      tools: toolsInHomeOf(scope),
      packages: linkedPackagesOf(scope),
    };
    this.#inHome.set(config, found);
    return found;
  }

  /** Returns the function that gives the paths that have changed in a tree by then, if that is known. */
  follow(root: string): () => Promise<string[] | undefined> {
    const { trees } = this.workspace;
    const shared = this.#followers.get(trees.of(root)) ?? { take: trees.follow(root), commands: new Set() };
    this.#followers.set(trees.of(root), shared);
    const share = () => {
      const paths = shared.take();
      for (const command of shared.commands) command.paths = paths && command.paths?.concat(paths);
    };
    const own: Followed = { paths: [] };
    share();
    shared.commands.add(own);
    return async () => {
      await trees.settle();
      share();
      shared.commands.delete(own);
      return own.paths && [...new Set(own.paths)];
    };
  }

  /** Undoes what a killed Retinue left in git's data. */
  async tidy(): Promise<RevertedChange[]> {
    await this.flags.tidy();
    return this.config.tidy();
  }
}
