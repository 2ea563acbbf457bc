// What a line's git commands are given so that their work is whole, or why the line is refused beforehand.
import { join } from "node:path";
import { Refused } from "../../base/errors.js";
import { isInside } from "../../base/paths.js";
import { quoted } from "../../base/shell-quote.js";
import type { Environment } from "../../config/settings.js";
import { commandEnvironment } from "../../exec/environment.js";
import type { Execution } from "../../exec/execute.js";
import { look } from "../../files/disk.js";
import { gitDirsOf, settingsAfter } from "../../files/git.js";
import type { Command } from "../../policy/shell/command.js";
import { type Line, readLine } from "../../policy/shell/line.js";
import { hasOption, operandsOf, type Words } from "../../policy/shell/words.js";
import { hasUnknown } from "../../policy/wildcard.js";
import type { Mount } from "../backend.js";
import type { SandboxNote } from "../explain.js";
import type { CommandGrants } from "../grants.js";
import { tellReverted } from "../notice.js";
import type { ProxyProgram } from "../proxy-program.js";
import type { SandboxState, ShellAgent } from "../state.js";
import { isHarmlessSetting } from "./config.js";
import { needsDryRun, openDryRun, withStandIn } from "./dry-run.js";
import { blobsOnDisk, forecast, rewritesTree } from "./forecast.js";
import { hookNamesOf, openHooks } from "./hooks.js";
import { gitCallsOf, isOnlyGit, maySign, mayVerify, mayWriteConfig, mustWriteConfig, settingOf } from "./line.js";
import { removeLeftoverLocks } from "./locks.js";
import { type GitMasking, MaskedGit } from "./masked.js";
import type { GitDirs } from "./mounts.js";
import { OldVersions } from "./old-versions.js";
import { type Opening, openForGit, protectedChangesOf, protectionIn } from "./protected.js";
import { localRemotesOf } from "./remotes.js";

export interface GitPlan {
  dirs: GitDirs | undefined;
  calls: Words[];
  commands: Command[];
  opensConfig: boolean;
  /** The hooks to keep from the open config. */
  hooks: string[];
  /** Every file that git is expected to rewrite. */
  rewritten: string[];
  opening?: Opening;
  /** The git folders of remotes on this machine. Only a line of plain git commands may push to them. */
  remotes?: { folders: string[]; arePushedTo: boolean };
  /** Protected files with changes of the person's, which a stash or a reset must pass over. */
  leftAlone: string[];
}

interface GitUse {
  masked: string[];
  gitWrite: boolean;
  replacesFiles: boolean;
  env: Environment;
  /** Whether the command cannot replace a file, or would have that taken back. */
  isClosed(path: string): boolean;
  /** Runs a script beside the command, with its view and one more mount. */
  runBeside(script: string, mount: Mount, signal: AbortSignal): Promise<Execution>;
}

const ASK_OUTSIDE = "ask for outside_sandbox: true, which a person has to approve";

const oldVersionsOf = ({ workspace, scope, owner }: ShellAgent) =>
  new OldVersions(workspace.git, scope.root, join(workspace.stateDir, "sandbox"), owner.run);

/** The git commands of a line that are about the workspace's own tree. */
function callsInWorkspace(line: Line, root: string): Words[] {
  const trees = line.files.filter(({ how }) => how === "git");
  return trees.length > 0 && !trees.some(({ path }) => isInside(root, path)) ? [] : gitCallsOf(line);
}

/** Why a person has to agree to a line, as far as that is known before anything is fetched. */
export async function personNeededFor(script: string, agent: ShellAgent): Promise<string | undefined> {
  const { scope, workspace } = agent;
  const line = readLine(script, scope);
  const calls = line ? callsInWorkspace(line, scope.root) : [];
  if (scope.reads || !calls.some(rewritesTree) || !gitDirsOf(scope.root)) return undefined;
  const expected = await forecast(workspace.git, scope.root, calls, false);
  return (await protectedChangesOf(expected, scope, oldVersionsOf(agent))).needsPerson;
}

/** One agent's use of git in the sandbox. */
export class GitAccess {
  readonly #masked: MaskedGit;
  readonly #old: OldVersions;

  constructor(
    private readonly agent: ShellAgent,
    private readonly state: SandboxState,
    private readonly scratch: string,
  ) {
    this.#masked = new MaskedGit(agent.workspace.git, agent.scope, scratch, state.flags);
    this.#old = oldVersionsOf(agent);
  }

  /** `run` runs a line of its own in the sandbox, with the same rights. */
  async plan(line: Line, grants: CommandGrants, run: (script: string) => Promise<unknown>): Promise<GitPlan> {
    const { scope, workspace } = this.agent;
    const { root } = scope;
    const plan: GitPlan = {
      dirs: gitDirsOf(root),
      calls: gitCallsOf(line),
      commands: line.commands,
      opensConfig: false,
      hooks: [],
      rewritten: [],
      leftAlone: [],
    };
    if (!grants.gitWrite || !plan.dirs) return plan;
    await this.#old.noteStart();
    const calls = callsInWorkspace(line, root);
    const arePushedTo = calls.some(([name]) => name === "push") && isOnlyGit(line);
    if (grants.network) plan.remotes = { folders: await localRemotesOf(workspace.git, scope, calls), arePushedTo };
    const fetching = grants.network && fetchBeforeRewriting(calls);
    if (fetching) await run(fetching);
    const expected = await forecast(workspace.git, root, calls, Boolean(fetching));

    const mayPlant = plan.calls.some((call) => mayPlantSetting(call, root));
    plan.opensConfig = calls.some(mayWriteConfig) && isOnlyGit(line) && !mayPlant;
    const isElsewhere = line.commands.some(({ name, git }) => /^(cd|pushd)$/.test(name) || git?.folders.length);
    const settings = isElsewhere ? [] : calls.map(settingOf).filter((setting) => setting !== undefined);
    const [risky] = settings.find(([key, value]) => !isHarmlessSetting(key, value, root)) ?? [];
    if (risky) throw new Refused(`Nothing ran. Only the person may set ${risky} in git's config: ${ASK_OUTSIDE}.`);
    if (
      !plan.opensConfig &&
      (expected.tracks || settings.length > 0 || (!isElsewhere && calls.some(mustWriteConfig)))
    ) {
      throw new Refused(
        "Nothing ran. This sets an upstream, a remote or another value in git's config, which only a line of plain " +
          "git commands may write. Run the git commands in a call of their own.",
      );
    }

    if (plan.opensConfig && plan.calls.some(([name]) => name !== "config" && name !== "remote")) {
      plan.hooks = await hookNamesOf(workspace.git, root, plan.dirs);
    }

    const { names, needsPerson } = await protectedChangesOf(expected, scope, this.#old);
    if (needsPerson && !grants.personAgreedTo?.includes(needsPerson)) {
      const way = fetching
        ? "The commits are fetched: run the line again, and a person is asked"
        : "Run the line again";
      throw new Refused(`Nothing else ran. ${needsPerson} A person has to agree to that. ${way}.`);
    }
    plan.rewritten = [...expected.versions.keys()].map((name) => join(root, name));
    if (names.length > 0) {
      const isMasked = (path: string) => this.state.masks.withoutSecrets(path).mask?.withheld.length !== 0;
      const { keepIn } = this.state;
      plan.opening = await openForGit({ git: workspace.git, scope, forecast: expected, names, keepIn, isMasked });
    }
    if (calls.some(discardsChanges)) {
      const changed = await workspace.git.fields(root, ["ls-files", "-z", "-m", "-o", "--exclude-standard"]);
      plan.leftAlone = changed.map((name) => join(root, name)).filter(protectionIn(scope));
    }
    return plan;
  }

  /** Runs a command so that git takes none of the `masked` files for a change. */
  async around<T extends Execution>(
    { dirs, calls, commands, opensConfig, hooks, opening, leftAlone }: GitPlan,
    how: GitUse,
    run: (mounts: Mount[], env: Environment, preamble: string) => Promise<T>,
  ): Promise<{ execution: T; notes: SandboxNote[] }> {
    const { scope, workspace, config } = this.agent;
    const { root } = scope;
    const masked = [...new Set([...how.masked, ...leftAlone])];
    let env = how.env;
    let preamble = "";
    const notes: SandboxNote[] = [];
    const signs = how.gitWrite && calls.some(maySign);
    const proxies: ProxyProgram[] = [];
    if (dirs && scope.reads && calls.length > 0) {
      const proxy = (await import("./limited.js")).openLimitedGit(workspace.git, scope, this.scratch, masked);
      proxies.push(proxy);
      env = { ...env, PATH: `${proxy.folder}:${env.PATH}` };
    } else if (dirs && (signs || calls.some(mayVerify))) {
      const outside = commandEnvironment(this.agent.env, config, false);
      const onFailure = (reason: string) => notes.push({ note: `Signing failed: ${reason}`, isRefusal: false });
      const signer = {
        git: workspace.git,
        place: scope,
        env: outside,
        scratch: this.scratch,
        maySign: signs,
        onFailure,
      };
      const signing = (await import("./signing.js")).openSigning(signer);
      proxies.push(signing);
      env = { ...env, ...settingsAfter(env, signing.settings) };
    }
    if (!scope.reads && commands.some(needsDryRun)) {
      const proxy = openDryRun(this.scratch, scope, how.isClosed);
      proxies.push(proxy);
      ({ env, preamble } = withStandIn(env, proxy, commands));
    }
    // File times come from a clock that lags by a tick.
    const startedAt = Date.now() - 20;
    const checkConfig =
      dirs && how.gitWrite ? this.state.config.hold(root, join(dirs.common, "config"), opensConfig) : undefined;
    let masking: GitMasking = { mounts: [] };
    let execution: T | undefined;
    try {
      if (dirs && masked.length > 0 && !scope.reads) {
        masking = await (!how.gitWrite && how.replacesFiles
          ? this.#masked.forReading(dirs, masked, env)
          : this.#masked.forWriting(dirs, masked, env));
      }
      env = { ...env, ...masking.env };
      if (dirs && hooks.length > 0) {
        const closed: Mount = { access: "read", path: join(dirs.common, "config") };
        const proxy = openHooks(hooks, this.scratch, env, (script, signal) => how.runBeside(script, closed, signal));
        proxies.push(proxy);
        env = { ...env, ...proxy.env };
      }
      execution = await run([...masking.mounts, ...proxies.flatMap(({ mounts }) => mounts)], env, preamble);
    } finally {
      await Promise.all(proxies.map((proxy) => proxy.close()));
      const reverted = [...((await checkConfig?.()) ?? []), ...((await opening?.check()) ?? [])];
      notes.push(...tellReverted(this.agent, reverted));
      if (dirs && how.gitWrite && execution?.exitCode === null) removeLeftoverLocks(root, dirs, startedAt);
      await masking.undo?.();
    }
    if (leftAlone.length > 0) {
      const names = leftAlone.slice(0, 8).map((path) => path.slice(root.length + 1));
      notes.push({ note: `Git left the person's changes to ${names.join(", ")} as they are.`, isRefusal: false });
    }
    return { execution, notes };
  }

  /** Whether a protected path holds just what the current commit does, and that is older than the run. */
  async isCheckedOut(path: string): Promise<boolean> {
    const { workspace, scope } = this.agent;
    const { git } = workspace;
    if (!isInside(scope.root, path) || !gitDirsOf(scope.root)) return false;
    const options = { env: { GIT_LITERAL_PATHSPECS: "1" }, accepts: () => true };
    const tree = await git.fields(scope.root, ["ls-tree", "-z", "-r", "HEAD", "--", path], options);
    const committed = new Map(tree.map((entry) => [entry.replace(/^.*?\t/s, ""), entry.split(/[ \t]/)[2] ?? ""]));
    if (committed.size === 0 || !look(path)) return false;
    const present = await git.fields(scope.root, ["ls-files", "-z", "-c", "-o", "--", path], options);
    const [blobs, isOld] = await Promise.all([blobsOnDisk(git, scope.root, present), this.#old.among(present)]);
    return (
      present.length > 0 &&
      present.every((name) => blobs.get(name) === committed.get(name) && isOld(name, blobs.get(name) ?? "?"))
    );
  }
}

/** Whether a `git config` command is not plainly harmless, whichever repository it is meant for. */
function mayPlantSetting(call: Words, root: string): boolean {
  if (call[0] !== "config") return false;
  const setting = settingOf(call);
  if (setting && !isHarmlessSetting(...setting, root)) return true;
  // A computed word may be any key or option.
  const isIdentity = (word: string) => word === setting?.[1] && /^user\./.test(setting[0]);
  return call.some((word) => /^(--ren|rename-section$)/.test(word) || (hasUnknown(word) && !isIdentity(word)));
}

function discardsChanges([name = "", ...args]: Words): boolean {
  if (name === "stash") return !/^(pop|apply|drop|list|show|clear)$/.test(args[0] ?? "");
  const isOfPaths = name === "checkout" && (args.includes("--") || args.includes("."));
  return isOfPaths || name === "restore" || name === "clean" || hasOption(args, "--hard", "--autostash");
}

/** What a pull brings is known only once it is fetched, so that is done first. */
function fetchBeforeRewriting(calls: Words[]): string | undefined {
  const at = calls.findIndex(([name]) => name === "fetch" || name === "pull");
  const [, ...args] = calls[at] ?? [];
  if (at < 0 || !calls.slice(at).some(rewritesTree) || args.some(hasUnknown)) return undefined;
  const words = [...args.filter((word) => word === "--all"), ...operandsOf(args, ["--depth", "-X", "-s"])];
  return ["git fetch --quiet", ...words.map(quoted)].join(" ");
}
