import { readFileSync, realpathSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { RetinueError, systemCodeOf } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import type { Environment } from "../config/settings.js";
import { look, smallFile } from "./disk.js";

export interface GitOptions {
  input?: string | Buffer;
  /** Further variables, such as `GIT_INDEX_FILE`. */
  env?: Record<string, string>;
  settings?: GitSetting[];
  /** Which exit codes are answers rather than failures. Default: 0. */
  accepts?(code: number): boolean;
}

export interface GitResult {
  stdout: Buffer;
  code: number;
}

export type GitSetting = [key: string, value: string];

const TIMEOUT_MS = 600_000;
const BURST_MS = 500;
const MOST_CONFIG_BYTES = 100_000;

const SAFE_SETTINGS: GitSetting[] = [
  ["core.hooksPath", "/dev/null"],
  ["core.fsmonitor", "false"],
  ["core.splitIndex", "false"],
  ["core.safecrlf", "false"],
  ["log.showSignature", "false"],
  ["commit.gpgSign", "false"],
  ["gc.auto", "0"],
  ["maintenance.auto", "false"],
  ["submodule.recurse", "false"],
  ["diff.autoRefreshIndex", "false"],
];

// Looking into a submodule would run git there, under filters of its own.
const SAFE_DIFF = ["--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty", "--submodule=short"];
const SAFE_FLAGS = new Map([
  ...["diff", "diff-files", "diff-index", "diff-tree", "log", "show"].map((name) => [name, SAFE_DIFF] as const),
  ["status", ["--ignore-submodules=dirty"]],
  ["blame", ["--no-textconv"]],
]);

/** Commands that pass no file through a filter, and so need not wait to learn which filters there are. */
const UNFILTERED =
  /^(rev-parse|config|check-ignore|update-ref|merge-file|merge-base|commit-tree|var|clean|worktree (add --no-checkout|remove --force)|cat-file --batch(?!.*--(filters|textconv))|ls-tree|diff-tree|ls-files(?!.* (-m|--mod)))/;

/** What finds git and the person's own settings. An inherited `GIT_DIR` would point it at another repository. */
const INHERITED = /^(PATH|HOME|XDG_CONFIG_HOME|SUDO_UID|GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM|KEY_\d+|VALUE_\d+))$/;

const fieldsOf = (output: Buffer): string[] => output.toString().split("\0").slice(0, -1);

/** The variables that add `settings` to those that `env` already gives git. */
export function settingsAfter(env: Environment, settings: GitSetting[]): Environment {
  const count = Number(env.GIT_CONFIG_COUNT) || 0;
  const variables = settings.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${count + index}`, key],
    [`GIT_CONFIG_VALUE_${count + index}`, value],
  ]);
  return { ...Object.fromEntries(variables), GIT_CONFIG_COUNT: String(count + settings.length) };
}

/** Runs git without anything that a repository configures, and without optional locks. `args[0]` is the command. */
export class Git {
  /** By folder. */
  readonly #readings = new Map<string, { until: number; configs: string; entries: Promise<string[]> }>();

  constructor(private readonly env: Environment) {}

  async run(cwd: string, args: readonly string[], options: GitOptions = {}): Promise<GitResult> {
    const [command = "", ...rest] = args;
    const filters = UNFILTERED.test(args.join(" ")) ? [] : await this.#withoutFilters(cwd);
    const settings = [...SAFE_SETTINGS, ...filters, ...(options.settings ?? [])];
    return this.#spawn(cwd, [command, ...(SAFE_FLAGS.get(command) ?? []), ...rest], { ...options, settings });
  }

  /** What a command printed, without the last line end. */
  async text(cwd: string, args: readonly string[], options?: GitOptions): Promise<string> {
    return (await this.run(cwd, args, options)).stdout.toString().replace(/\n$/, "");
  }

  /** The fields that a command printed under `-z`. */
  async fields(cwd: string, args: readonly string[], options?: GitOptions): Promise<string[]> {
    return fieldsOf((await this.run(cwd, args, options)).stdout);
  }

  /** Whether `core.autocrlf` may be on. */
  async convertsLineEnds(cwd: string): Promise<boolean> {
    const setting = (await this.#conversions(cwd)).findLast((entry) => entry.startsWith("core."));
    return setting !== undefined && !setting.endsWith("\nfalse");
  }

  /**
   * The settings that change a file on its way into git, as `key\nvalue`. A burst of commands shares one reading, while
   * the repository's own config, which an agent may have a say in, is unchanged and includes no other file.
   */
  async #conversions(cwd: string): Promise<string[]> {
    const { own, common } = gitDirsOf(cwd) ?? {};
    const files = own && common ? [join(common, "config"), join(own, "config.worktree")] : [];
    const configs = files.map((file) => (look(file) ? smallFile(file, MOST_CONFIG_BYTES) : "")?.toString("latin1"));
    const isPlain = files.length > 0 && configs.every((text) => text !== undefined && !/include/i.test(text));
    for (const [folder, { until }] of this.#readings) if (until <= performance.now()) this.#readings.delete(folder);
    const last = this.#readings.get(cwd);
    if (isPlain && last?.configs === configs.join("\0")) return last.entries;
    const query = ["config", "-z", "--get-regexp", "^filter\\.|^core\\.autocrlf$"];
    const entries = this.#spawn(cwd, query, { accepts: (code) => code <= 1 }).then(({ stdout }) => fieldsOf(stdout));
    this.#readings.set(cwd, { until: performance.now() + BURST_MS, configs: configs.join("\0"), entries });
    return entries;
  }

  /** Settings that switch off each configured filter. */
  async #withoutFilters(cwd: string): Promise<GitSetting[]> {
    const filters = new Set(
      (await this.#conversions(cwd)).flatMap((entry) => /^(filter\.[^\n]*)\./.exec(entry)?.[1] ?? []),
    );
    return [...filters].flatMap((filter) =>
      ["clean", "smudge", "process", "required"].map((key): GitSetting => [`${filter}.${key}`, ""]),
    );
  }

  #spawn(cwd: string, args: string[], options: GitOptions): Promise<GitResult> {
    const { execFile } = process.getBuiltinModule("node:child_process");
    const { accepts = (code: number) => code === 0, settings = [] } = options;
    const env = {
      ...Object.fromEntries(Object.entries(this.env).filter(([name]) => INHERITED.test(name))),
      ...settingsAfter(this.env, settings),
      LC_ALL: "C",
      GIT_OPTIONAL_LOCKS: "0",
      // A partial clone would fetch what it lacks, through a command that the repository names.
      GIT_ALLOW_PROTOCOL: "",
      ...options.env,
    };
    const how = { cwd, env, encoding: "buffer", maxBuffer: Infinity, timeout: TIMEOUT_MS } as const;
    return new Promise((resolve, reject) => {
      const child = execFile("git", ["--no-pager", ...args], how, (error, stdout, stderr) => {
        const code = error ? error.code : 0;
        if (typeof code === "number" && accepts(code)) return resolve({ stdout, code });
        const cause =
          systemCodeOf(error) === "ENOENT" ? "git is not installed, or the folder is gone" : `${stderr}` || `${error}`;
        reject(new RetinueError("git_failed", `git ${args[0]} failed in ${cwd}: ${oneLine(cause, 400)}`));
      });
      // A git that exits before it has read its input has its exit code to say why.
      child.stdin?.on("error", () => {}).end(options.input);
    });
  }
}

/** The real paths of a checkout's git folders, which differ in a linked worktree. Nothing, if it is no repository. */
export function gitDirsOf(root: string): { own: string; common: string } | undefined {
  const follow = (from: string, name: string) => {
    // Reading a pipe in its place would never end.
    if (!statSync(join(from, name)).isFile()) throw new Error(`${name} is no file.`);
    const target = readFileSync(join(from, name), "utf8").replace(/^gitdir:/, "");
    return resolve(from, target.trim());
  };
  try {
    const dotGit = realpathSync.native(join(root, ".git"));
    const own = look(dotGit)?.isDirectory() ? dotGit : realpathSync.native(follow(root, ".git"));
    if (!look(join(own, "HEAD"))) return undefined;
    return { own, common: look(join(own, "commondir")) ? realpathSync.native(follow(own, "commondir")) : own };
  } catch {
    return undefined;
  }
}
