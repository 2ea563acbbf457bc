import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { isInside } from "../base/paths.js";
import type { Config, Environment } from "../config/settings.js";
import { commandEnvironment } from "../exec/environment.js";
import { type Bounds, type Execution, execute, startUnconfined } from "../exec/execute.js";
import type { Pipes } from "../exec/pipes.js";
import { quoted } from "../exec/quote.js";
import { noteStatuses } from "../exec/statuses.js";
import { look } from "../files/disk.js";
import { gitDirsOf } from "../files/git.js";
import type { ScopedAgent } from "../policy/scope.js";
import type { CommandPart } from "../protocol/calls.js";
import type { Workspace } from "../workspace/workspace.js";
import type { Backend, Confinement, Sandbox } from "./backend.js";
import { Cache } from "./caches.js";
import { explainFailure, explainRevert, type SandboxNote } from "./explain.js";
import type { GitDirs } from "./git-mounts.js";
import { type CommandGrants, mayUseNetwork } from "./grants.js";
import { guard } from "./guard.js";
import { IndexFlags } from "./index-flags.js";
import { Localhost } from "./localhost.js";
import { type GitMasking, MaskedGit } from "./masked-git.js";
import { holdFolders, namesFolder } from "./mount-points.js";
import { vetNewRepository } from "./new-repository.js";
import { onlyReads } from "./only-reads.js";
import { pathRightsOf } from "./path-rights.js";
import { type MountPlan, planMounts } from "./plan.js";
import { recorded } from "./recorded.js";
import { Scratch, scratchOf } from "./scratch.js";

export interface ShellAgent extends ScopedAgent {
  readonly workspace: Workspace;
  readonly config: Config;
  readonly env: Environment;
}

interface ConfinedCommand {
  backend: Backend;
  script: string;
  grants: CommandGrants;
  bounds: Bounds;
}

export interface CommandResult extends Execution {
  parts?: CommandPart[];
  /** Of a job: what both its agent and the person should know. */
  warning?: string;
  notes: SandboxNote[];
  changed: string[];
  changedMeanwhile: string[];
}

const sharedByWorkspace = new WeakMap<
  Workspace,
  { flags: IndexFlags; caches: Record<string, Cache>; scratch: Scratch }
>();

/** Runs one agent's commands. */
export class Shell {
  readonly #agent: ShellAgent;
  readonly #home: string;
  readonly #scratch: Scratch;
  readonly #pipes: Pipes;
  readonly #opened = new Map<Backend, { sandbox: Sandbox; localhost?: Localhost }>();
  readonly #flags: IndexFlags;
  readonly #maskedGit: MaskedGit;
  readonly #caches: Record<string, Cache>;
  readonly #env: Environment;

  constructor(agent: ShellAgent) {
    const { scope, workspace, config, env } = agent;
    const home = join(workspace.stateDir, "sandbox");
    const shared = sharedByWorkspace.get(workspace) ?? {
      flags: new IndexFlags(workspace.git, home),
      caches: {},
      scratch: new Scratch(home, scope.home),
    };
    sharedByWorkspace.set(workspace, shared);
    this.#agent = agent;
    this.#home = home;
    this.#scratch = scratchOf(agent);
    this.#pipes = shared.scratch.pipes;
    this.#flags = shared.flags;
    this.#maskedGit = new MaskedGit(workspace.git, scope, this.#scratch.folder, shared.flags);
    this.#caches = shared.caches;
    this.#env = commandEnvironment(env, config, true);
  }

  /** A read-only agent must not be able to change what a writer's build will run. The mode can change during a run. */
  get #cache(): Cache {
    const name = this.#agent.scope.sandbox === "read-only" ? "read-only-cache" : "cache";
    this.#caches[name] ??= new Cache(join(this.#home, name));
    return this.#caches[name];
  }

  /** Absent where the back end gives an agent no network of its own. */
  localhostIn(backend: Backend): Localhost | undefined {
    return this.#open(backend).localhost;
  }

  /** Ends the processes that it keeps between commands. */
  async close(): Promise<void> {
    const opened = [...this.#opened.values()];
    this.#opened.clear();
    for (const { sandbox, localhost } of opened) {
      await localhost?.close();
      await sandbox.close();
    }
  }

  #open(backend: Backend): { sandbox: Sandbox; localhost?: Localhost } {
    const known = this.#opened.get(backend);
    if (known) return known;
    const { root, checkout = root } = this.#agent.scope;
    const sandbox = backend.open(this.#pipes);
    const hasOwn = backend.localhost === "agent";
    const opened = {
      sandbox,
      ...(hasOwn && { localhost: new Localhost(sandbox, this.#pipes, this.#scratch.folder, checkout) }),
    };
    this.#opened.set(backend, opened);
    return opened;
  }

  async runUnconfined(script: string, bounds: Bounds): Promise<CommandResult> {
    const { owner, scope, workspace, config, env } = this.#agent;
    const launch = { cwd: bounds.cwd ?? scope.cwd, env: { ...commandEnvironment(env, config, false), ...bounds.env } };
    const run = () =>
      this.#withParts(script, quoted(this.#scratch.temp), (script) =>
        execute((streams) => startUnconfined({ ...launch, ...streams, script }), this.#pipes, bounds),
      );
    await this.#flags.tidy();
    const agent: ScopedAgent = { owner, scope: { ...scope, sandbox: "danger-full-access" } };
    const how = { writable: [scope.root], line: script, gitWrite: true, job: bounds.job };
    return { ...(await recorded(workspace, agent, how, run)), notes: [] };
  }

  async run(command: ConfinedCommand): Promise<CommandResult> {
    const { owner, scope, workspace } = this.#agent;
    const grants = { ...command.grants, onlyReads: !command.grants.gitWrite && onlyReads(command.script, scope) };
    const [rights] = await Promise.all([
      pathRightsOf(scope, workspace, this.#agent.config, grants),
      this.#flags.tidy(),
    ]);
    // Nothing is awaited from here to `during`, so no ownership can change hands in between.
    const ownedByOthers = rights.wanted.length > 0 ? workspace.ownership.ownedByOthers(owner) : [];
    const release = holdFolders([...[...rights.wanted, ...ownedByOthers].filter(namesFolder), ...rights.throwaway]);
    try {
      const git = gitDirsOf(scope.root);
      const planned = planMounts({
        scope,
        rights,
        ownedByOthers,
        git,
        gitWrite: grants.gitWrite,
        cache: this.#cache.folder,
        // Git cannot stage what it cannot read, even when forced.
        standIn: (path) => (grants.gitWrite && isInside(scope.root, path) ? undefined : this.#scratch.standIn(path)),
      });
      const how = {
        writable: planned.writable,
        line: command.script,
        gitWrite: grants.gitWrite,
        job: command.bounds.job,
      };
      return await recorded(workspace, this.#agent, how, async () => {
        const keepIn = join(this.#home, "set-aside");
        const dotGit = join(scope.root, ".git");
        const mayInit = planned.watched.includes(dotGit) && !look(dotGit);
        const restore = guard(
          planned.watched.filter((path) => !mayInit || path !== dotGit),
          keepIn,
        );
        const execution = await this.#confined(command, planned, git);
        const reverted = [...restore(), ...(mayInit ? await vetNewRepository(workspace.git, scope.root, keepIn) : [])];
        const notes = explainFailure(execution, { scope, grants, mounts: planned.table.list(), ownedByOthers });
        return { ...execution, notes: [...reverted.map((change) => explainRevert(change, scope)), ...notes] };
      });
    } finally {
      release();
    }
  }

  /** Also learns how each command of the line ended. `temp` is the agent's temporary folder, as the line sees it. */
  async #withParts(line: string, temp: string, run: (script: string) => Promise<Execution>) {
    const name = `.statuses-${randomUUID()}`;
    const noted = noteStatuses(line, `${temp}/${name}`);
    const execution = await run(noted?.script ?? line);
    return { ...execution, parts: noted?.parts(join(this.#scratch.temp, name), execution.exitCode === null) };
  }

  async #confined(
    { backend, script, grants, bounds }: ConfinedCommand,
    plan: MountPlan,
    git?: GitDirs,
  ): Promise<Execution> {
    const { scope } = this.#agent;
    const { table, masked } = plan;
    const stores = this.#cache.storesFor(script, this.#agent.env, scope);
    for (const { from } of stores) if (!table.at(from)) table.set({ access: "read", path: from });
    let masking: GitMasking = { mounts: [] };
    if (git && masked.length > 0 && !scope.reads) {
      const readsOnly = !grants.gitWrite && backend.replacesFiles;
      masking = await (readsOnly
        ? this.#maskedGit.forReading(git, masked, this.#env)
        : this.#maskedGit.forWriting(git, masked, this.#env));
    }
    try {
      for (const mount of masking.mounts) table.set(mount);
      for (const mount of grants.mounts ?? []) table.set(mount);
      const confinement: Confinement = {
        mounts: table.list(),
        temp: this.#scratch.temp,
        network: grants.network,
        offline: !mayUseNetwork(scope),
        checkout: scope.checkout ?? scope.root,
      };
      const isCwdGone = table.accessTo(scope.cwd) === "hidden" && table.within(scope.cwd).length === 0;
      const launch = {
        cwd: bounds.cwd ?? (isCwdGone ? scope.root : scope.cwd),
        env: { ...this.#env, ...this.#cache.variables, ...masking.env, ...bounds.env },
      };
      const { sandbox, localhost } = this.#open(backend);
      await localhost?.allow(confinement.offline ? [] : (this.#agent.config.tools.localhost_ports ?? []));
      const run = (script: string, bounds: Bounds) =>
        execute(
          (streams) =>
            sandbox.start(confinement, { ...launch, ...streams, script, waitsForAll: bounds.job?.startsInBackground }),
          this.#pipes,
          bounds,
        );
      const silent = { timeoutMs: bounds.timeoutMs, outputBytes: bounds.outputBytes, signal: bounds.signal };
      await this.#cache.seed(stores, async (seeding) => (await run(seeding, silent)).exitCode !== null);
      return await this.#withParts(script, '"$TMPDIR"', (script) => run(script, bounds));
    } finally {
      await masking.undo?.();
    }
  }
}
