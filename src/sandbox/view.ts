// What one command sees and may write, and what is put right once it is gone.
import { join } from "node:path";
import { Refused } from "../base/errors.js";
import { isInside, shownPath } from "../base/paths.js";
import { Announcements, isAsAnnounced } from "../changes/announcements.js";
import { Storage } from "../changes/storage.js";
import type { Environment } from "../config/settings.js";
import { commandEnvironment, withheldVariables } from "../exec/environment.js";
import type { Execution } from "../exec/execute.js";
import { look } from "../files/disk.js";
import { addedFoldersOf } from "../policy/home.js";
import type { Line } from "../policy/shell/line.js";
import type { Backend, Mount } from "./backend.js";
import { denyingSources, type Recorded, withoutDeniedFiles } from "./denied-files.js";
import { explainFailure, type SandboxNote } from "./explain.js";
import { GitAccess, type GitPlan } from "./git/access.js";
import { forcesStaging, isOnlyGit } from "./git/line.js";
import { vetNewRepository } from "./git/new-repository.js";
import type { CommandGrants } from "./grants.js";
import { guard } from "./guard.js";
import { textAt } from "./home.js";
import type { SecretsLook } from "./late-secrets.js";
import { mendMaskCopies } from "./mask-copies.js";
import { maskingOf, packsFiles } from "./masking.js";
import { holdFiles, holdFolders, namesFolder } from "./mount-points.js";
import { noticeTo, tellReverted } from "./notice.js";
import { lineOf, onlyReads } from "./only-reads.js";
import { ownPackagesScript } from "./own-packages.js";
import { ownedFilesAmong, stageFiles } from "./owned-files.js";
import { unsharePackages } from "./package-folders.js";
import { pathRightsOf } from "./path-rights.js";
import { type MountPlan, planMounts } from "./plan.js";
import { credentialFilesOf, credentialVariablesOf } from "./registries.js";
import { SandboxState, type ShellAgent } from "./state.js";
import { WithheldNotes } from "./withheld.js";

export interface View {
  mounts: Mount[];
  env: Environment;
  /** Where to start, unless the call names a folder. */
  cwd: string;
  /** Runs in the line's shell, after the call's own preamble. */
  preamble?: string;
}

export interface ViewedCommand<Ended extends Execution, Result> {
  backend: Backend;
  script: string;
  /** Where it starts, if not in the agent's own folder. */
  cwd?: string;
  grants: CommandGrants;
  isJob?: boolean;
  signal?: AbortSignal;
  /** Runs `work` under the record of changes. */
  record(
    writable: string[],
    work: () => Promise<Ended & { notes: SandboxNote[] }>,
    followSecrets: () => Promise<SecretsLook>,
  ): Promise<Result>;
  /** `withheld` is for a job, whose agent cannot wait for its end to be told. */
  start(view: View, withheld: () => SandboxNote[]): Promise<Ended>;
  /** Runs a script of Retinue's own, whose output nobody sees. With `until`, that takes the time limit's place. */
  prepare(view: View, script: string, until?: AbortSignal): Promise<Execution>;
}

const UNREADABLE: Line = { commands: [], files: [] };

/** Gives each of one agent's commands its view of the machine. */
export class CommandViews {
  readonly #state: SandboxState;
  readonly #git: GitAccess;
  readonly #notes = new WithheldNotes();
  readonly #env: Environment;
  readonly #withheld: Environment;

  /** `scratch` is a folder of the agent's that is out of its commands' reach. */
  constructor(
    private readonly agent: ShellAgent,
    private readonly scratch: string,
  ) {
    this.#state = SandboxState.of(agent);
    this.#git = new GitAccess(agent, this.#state, scratch);
    this.#env = commandEnvironment(agent.env, agent.config, true);
    this.#withheld = withheldVariables(agent.env, agent.config);
  }

  async run<Ended extends Execution, Result extends Recorded>(
    command: ViewedCommand<Ended, Result>,
    isSilent = false,
  ): Promise<Result> {
    const { agent } = this;
    const { owner, scope, workspace } = agent;
    const state = this.#state;
    const read = lineOf(command.script, command.cwd ? { ...scope, cwd: command.cwd } : scope);
    const line = read ?? UNREADABLE;
    const grants = { ...command.grants, onlyReads: !command.grants.gitWrite && onlyReads(command.script, scope, read) };
    const tidied = await state.tidy();
    const git = await this.#git.plan(line, grants, (script) =>
      this.run(
        {
          ...command,
          script,
          start: (view) => command.prepare(view, script),
          record: async (_, work) => ({ ...(await work()), changed: [], changedMeanwhile: [] }),
        },
        true,
      ),
    );
    const cache = state.cacheFor(scope);
    const stores = cache.storesFor(command.script, agent.env, scope, command.backend.replacesFiles);
    const { masking, released, credentials, unwritable } = await this.#masking(line, grants, git);

    // Nothing is awaited from here to `record`, so no ownership can change hands in between.
    const { rights } = masking;
    const ownedByOthers = rights.wanted.length > 0 ? workspace.ownership.ownedByOthers(owner) : [];
    const release = holdFolders([...[...rights.wanted, ...ownedByOthers].filter(namesFolder), ...rights.throwaway]);
    const releaseFiles = holdFiles([...masking.borrowed.keys()]);
    let settle: (() => Promise<SandboxNote[]>) | undefined;
    try {
      const plan = planMounts({
        scope,
        masking,
        shown: [...released, ...stores.sources],
        ownedByOthers,
        git: { ...git, writes: grants.gitWrite, rewritten: git.opening?.paths ?? [] },
        cache: cache.folder,
      });
      for (const mount of stores.mounts) plan.table.set(mount);
      this.#requireWritable(git.rewritten, plan);
      // A job would go on seeing the files as they were when it began.
      const mayStage = command.backend.replacesFiles && !command.isJob;
      const owned = mayStage ? ownedFilesAmong(rights, scope, plan.table) : [];
      const writable = [...plan.writable, ...owned];
      // A file's times have fractions of a millisecond.
      const plannedAt = Date.now() + 1;
      const followSecrets = async () => (await import("./late-secrets.js")).followSecrets(agent, plan, plannedAt);
      const work = async () => {
        const shared = await unsharePackages(agent, writable, command.signal);
        for (const path of shared) {
          for (const mount of plan.table.within(path)) {
            if (mount.access === "write") plan.table.set({ ...mount, access: "read" });
          }
          if (plan.table.accessTo(path) === "write") plan.table.set({ access: "read", path });
        }
        const env = { ...this.#env, ...cache.variablesWith(agent.env), ...stores.env, ...credentials };
        const how = {
          masked: plan.unstaged,
          gitWrite: grants.gitWrite,
          replacesFiles: command.backend.replacesFiles,
          env,
          isClosed: (path: string) =>
            !(owned.includes(path) || plan.table.mayReplace(path)) || plan.watched.some((top) => isInside(top, path)),
          runBeside: (script: string, mount: Mount, until: AbortSignal) =>
            command.prepare({ mounts: [...plan.table.list(), mount], env, cwd: scope.root }, script, until),
        };
        settle = this.#watch({ ...plan, writable });
        const writeBack = stageFiles(owned, plan.table, { scope, scratch: this.scratch, keepIn: state.keepIn });
        const withheldAfter = (execution: Execution) =>
          this.#notes.after(execution, {
            scope,
            commands: line.commands,
            table: plan.table,
            masked: plan.masked,
            variables: Object.keys(this.#withheld).filter((name) => !(name in credentials)),
            hasCredentials: grants.credentials === true,
          });
        const { execution, notes } = await this.#git.around(git, how, async (mounts, env, preamble) => {
          for (const mount of [...mounts, ...(grants.mounts ?? [])]) plan.table.set(mount);
          const isCwdGone = plan.table.accessTo(scope.cwd) === "hidden" && plan.table.within(scope.cwd).length === 0;
          const view = { mounts: plan.table.list(), env, cwd: isCwdGone ? scope.root : scope.cwd };
          const prepare = async (script: string) => (await command.prepare(view, script)).exitCode !== null;
          await cache.seed(stores, prepare);
          const unlinking = plan.writable.length > 0 && ownPackagesScript(line.commands, scope);
          if (unlinking) await prepare(unlinking);
          return command.start({ ...view, preamble }, () => withheldAfter({ exitCode: 0, output: "" }));
        });
        notes.push(...tellReverted(agent, tidied), ...writeBack(), ...(await settle()));
        if (isSilent) return { ...execution, notes };
        notes.push(
          ...explainFailure(execution, { scope, grants, mounts: plan.table.list(), ownedByOthers, shared }),
          ...withheldAfter(execution),
        );
        return { ...execution, notes };
      };
      const result = await command.record(writable, work, followSecrets);
      const { changed, changedMeanwhile, changedEarlier } = result;
      if (!(changed.length || changedMeanwhile.length || changedEarlier?.length) || denyingSources(scope).length === 0)
        return result;
      return await withoutDeniedFiles(result, {
        agent,
        writable,
        known: [...unwritable, ...git.rewritten],
        couldWrite: (path) => owned.includes(path) || plan.table.accessTo(path) === "write",
        keepIn: state.keepIn,
        isCheckedOut: (path) => this.#git.isCheckedOut(path),
      });
    } finally {
      releaseFiles();
      release();
      // After a fault it has not been called yet.
      await settle?.();
    }
  }

  async #masking(line: Line, grants: CommandGrants, git: GitPlan) {
    const { scope, workspace, config } = this.agent;
    const { secrets } = workspace;
    const rights = await pathRightsOf(scope, workspace, config, grants, this.#state.inHome(this.agent));
    const listed = async (...options: string[]) =>
      git.dirs ? workspace.git.fields(scope.root, ["ls-files", "-z", ...options], { accepts: () => true }) : [];
    const committed = async () => {
      const tagged = await listed("-v", "-c", "-m");
      const pathsWith = (tag: string) => tagged.flatMap((it) => (it[0] === tag ? join(scope.root, it.slice(2)) : []));
      const changed = new Set(pathsWith("C"));
      return new Set(pathsWith("H").filter((path) => !changed.has(path)));
    };
    let sensitive = secrets.sensitiveFiles(scope);
    const released = grants.credentials ? credentialFilesOf(line.commands, scope, sensitive) : [];
    secrets.learnFiles(scope, released);
    const credentials = grants.credentials
      ? credentialVariablesOf(line.commands, this.#withheld, released.map(textAt).join("\n"))
      : {};
    if (sensitive.length > 0 && git.calls.length > 0 && isOnlyGit(line)) {
      // The agent may have edited such a file, and git holds its secrets already.
      const inGit = new Set((await listed()).map((name) => join(scope.root, name)));
      sensitive = sensitive.filter((path) => !inGit.has(path));
    }
    const stores = line.commands.some(packsFiles) || (grants.gitWrite && git.calls.some(forcesStaging));
    const { masks } = this.#state;
    const masking = await maskingOf({ scope, rights, masks, sensitive, released, stores, committed });
    return { masking, released, credentials, unwritable: rights.unwritable };
  }

  #requireWritable(rewritten: string[], { table }: MountPlan): void {
    const closed = rewritten.filter((path) => !table.mayReplace(path));
    if (closed.length === 0) return;
    const names = closed.slice(0, 5).map((path) => shownPath(this.agent.scope.cwd, path));
    throw new Refused(
      `Nothing ran. Git would rewrite ${names.join(", ")}, which this command may not write: another agent owns it ` +
        "while it runs, or a rule asks about edits. Wait for that agent, or ask for outside_sandbox: true.",
    );
  }

  /** Returns the function that puts right what no mount can prevent. */
  #watch({ watched, writable, masked }: MountPlan): () => Promise<SandboxNote[]> {
    const { scope, workspace } = this.agent;
    const state = this.#state;
    const { keepIn } = state;
    const dotGit = join(scope.root, ".git");
    const mayInit = watched.includes(dotGit) && !look(dotGit);
    const announcements = new Announcements(new Storage(workspace.stateDir));
    const announced = new Map<string, string>();
    const restore = guard(mayInit ? watched.filter((path) => path !== dotGit) : watched, {
      keepIn,
      mayStay: async (path) => {
        for (const [written, id] of announcements.take()) announced.set(written, id);
        return isAsAnnounced(path, announced) || this.#git.isCheckedOut(path);
      },
      onNew: (path) =>
        noticeTo(
          this.agent,
          `${path} appeared while a command or a job is running, which may not make it. ` +
            `When that ends, it is moved to ${keepIn}. If it is yours, move it back then.`,
        ),
    });
    const standIns = new Map(
      [...masked].flatMap(([path, it]) => (it && it !== state.masks.sealed ? [[path, it] as const] : [])),
    );
    const tops = [scope.root, ...addedFoldersOf(scope.policy.layers)];
    const mayCopy = [...standIns.keys()].some((path) => tops.some((top) => isInside(top, path)));
    const followed = (mayCopy ? tops : []).flatMap((top) => {
      const open = writable.filter((path) => isInside(top, path));
      return open.length > 0 ? { open, takeChanges: state.follow(top) } : [];
    });
    // File times come from a clock that lags by a tick.
    const since = Date.now() - 20;
    let isSettled = false;
    return async () => {
      if (isSettled) return [];
      isSettled = true;
      const reverted = [
        ...(await restore()),
        ...(mayInit ? await vetNewRepository(workspace.git, scope.root, keepIn) : []),
      ];
      const notes = tellReverted(this.agent, reverted);
      if (followed.length === 0) return notes;
      const changes = await Promise.all(followed.map(async ({ open, takeChanges }) => (await takeChanges()) ?? open));
      const changed = changes.flat();
      return [...notes, ...(await mendMaskCopies({ scope, changed, since, standIns, keepIn }))];
    };
  }
}
