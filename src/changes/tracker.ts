import { basename, dirname } from "node:path";
import { messageOf } from "../base/errors.js";
import { isInside, shownPath } from "../base/paths.js";
import { TimeSlice } from "../files/disk.js";
import type { Folder, Trees } from "../files/folder.js";
import { type Git, gitDirsOf } from "../files/git.js";
import { PathLocks } from "../files/locks.js";
import { isSameOwner, type Owner, type Scope, type ScopedAgent } from "../policy/scope.js";
import { gitFolderOf } from "./change-log.js";
import { type Checkpoints, orRefuse } from "./checkpoints.js";
import { CommandSteps, canWrite, credited, type OpenCommand, type WriteArea } from "./credit.js";
import { FileIndex, type SeenChange, type SeenChanges } from "./file-index.js";
import { Head } from "./head.js";
import { ignoredFoldersOf } from "./ignored.js";
import { KnownVersions } from "./known-versions.js";
import { type Change, isFileChange, sameVersion } from "./versions.js";

export interface Attributed<T> {
  value: T;
  changed: string[];
  /** Changed while the command ran, when another agent's command could have done it too, or it was a job. */
  changedMeanwhile: string[];
}

export interface CommandTraits {
  /** The shell line. */
  line?: string;
  /** It may write git's own folder. */
  gitWrite?: boolean;
  /** It is a job: it keeps no owner waiting, and all that it changes is `changedMeanwhile`. */
  background?: boolean;
  /** Hears of each change that it is credited with, when that is found. */
  onChange?(path: string): void;
}

/** What the record needs to know of a live run. */
export interface RecordedRun {
  /** The `seq` of its latest `turn_started`, or 0. */
  turn(): number;
  isInTurn(): boolean;
  notice(message: string): void;
}

/** One of a file's latest changes. */
export interface PastChange extends SeenChange {
  /** When it was found, by `performance.now()`. */
  foundAt: number;
  /** Who most likely made it. Absent for the person, another process, or one of several. */
  by?: Owner;
  /** A command or a job was running that could have made it. */
  byCommand?: boolean;
  /** A command made it whose line does not name the file, as a build does. */
  isSideEffect?: boolean;
}

interface RunningCommand extends OpenCommand, CommandTraits {
  isEnding?: boolean;
  /** For each path, the change since the command began, and whether another could have had a part in it. */
  changes: Map<string, Change & { isShared: boolean }>;
}

interface TrackedTree {
  root: string;
  index: FileIndex;
  head: Head;
  /** It is no worktree, so its changes are the person's to undo. */
  isRecorded: boolean;
  /** Its first pass has been made. */
  isKnown?: boolean;
  ignored?: Promise<string[]>;
}

const BETWEEN_TURNS = "it was changed between turns, while only a job ran";
const MOST_READ_ONLY = 100;
const MOST_PAST_CHANGES = 16;
const MOST_PAST_FILES = 10_000;
/** The file system's clock may lag by this. */
const TICK_MS = 20;

/**
 * Works out who changed what. The index is brought up to date as each command starts and ends, so whatever it finds
 * was changed while exactly the commands that are running now were running.
 */
export class Tracker {
  readonly #trees = new WeakMap<Folder, TrackedTree>();
  readonly #locks = new PathLocks();
  readonly #running = new Set<RunningCommand>();
  readonly #waiting = new Map<string, { next: (() => void)[]; done: Promise<void> }>();
  readonly #past = new Map<string, PastChange[]>();
  /** By run, the commands that have ended since its last sweep. */
  readonly #ended = new Map<string, (OpenCommand & { from: number; until: number })[]>();
  /** Unsaved files that commands may write: they made them, or the person has agreed. */
  readonly writableUnsaved = new Set<string>();

  constructor(
    private readonly workspace: { root: string; git: Git; trees: Trees },
    readonly checkpoints: Checkpoints,
    readonly runs: ReadonlyMap<string, RecordedRun>,
  ) {}

  async during<T>(
    agent: ScopedAgent,
    area: WriteArea,
    run: () => Promise<T>,
    traits: CommandTraits,
  ): Promise<Attributed<T>> {
    const { owner, scope } = agent;
    const { runs } = this;
    const roots = [scope.root, ...area.writable.filter((path) => !isInside(scope.root, path))];
    const open = {
      owner,
      ...area,
      retinueHome: scope.retinueHome,
      roots: roots.filter((root) => root !== scope.root || !scope.checkout),
    };
    const command: RunningCommand = {
      ...open,
      ...traits,
      changes: new Map(),
      get turn() {
        return runs.get(owner.run)?.turn() ?? 0;
      },
    };
    await orRefuse(() => this.#update(scope, roots, () => this.#running.add(command))).catch((error) => {
      this.#running.delete(command);
      throw error;
    });
    const from = Date.now() - TICK_MS;
    let value: T;
    try {
      value = await run();
    } finally {
      command.isEnding = true;
      await this.#update(scope, roots, () => this.#running.delete(command)).catch((error) => {
        this.#running.delete(command);
        runs
          .get(owner.run)
          ?.notice(
            `A command's changes could not be stored (${messageOf(error)}). To undo them, free some space before Retinue exits.`,
          );
      });
      const ended = this.#ended.get(owner.run) ?? [];
      // A file's times have fractions of a millisecond.
      const until = Date.now() + 1;
      ended.push({ ...open, background: traits.background, turn: command.turn, from, until });
      this.#ended.set(owner.run, ended);
    }
    const changes = [...command.changes].filter(([path, change]) => isListed(path, change));
    const listed = (shared: boolean) =>
      changes.flatMap(([path, { isShared }]) => (isShared === shared ? [shownPath(scope.root, path)] : [])).sort();
    return { value, changed: listed(false), changedMeanwhile: listed(true) };
  }

  /** Brings the index of an agent's tree up to date, and returns the files that a command could destroy for good. */
  async unsaved(agent: ScopedAgent): Promise<Map<string, string>> {
    await orRefuse(() => this.#update(agent.scope, [agent.scope.root], () => {}));
    return this.#unsavedIn(agent.scope);
  }

  /** The same files as of the last update or, where they are too many to mount, the folders that hold them. */
  readOnlyPaths(scope: Scope): string[] {
    let paths = [...this.#unsavedIn(scope).keys()];
    while (paths.length > MOST_READ_ONLY) {
      const depthOf = (path: string) => path.split("/").length;
      const deepest = paths.reduce((most, path) => Math.max(most, depthOf(path)), 0);
      paths = [...new Set(paths.map((path) => (depthOf(path) === deepest ? dirname(path) : path)))];
    }
    return paths;
  }

  #unsavedIn({ root }: Scope): Map<string, string> {
    const unsaved = this.#treeAt(root)?.index.unsaved ?? [];
    return new Map([...unsaved].filter(([path]) => !this.writableUnsaved.has(path)));
  }

  /** Runs a write to `paths` while no command's changes are being looked for, and credits no command with it. */
  exclusively<T>(root: string, paths: readonly string[], by: Owner | undefined, write: () => Promise<T>): Promise<T> {
    const roots = new Set([root, ...[...this.#running].flatMap(({ roots }) => roots)]);
    return this.#locks.run([...roots], async () => {
      const trees = [...roots].flatMap((each) => this.#treeAt(each) ?? []).filter(({ isKnown }) => isKnown);
      for (const tree of trees) await this.#attribute(tree, await tree.index.check(paths));
      try {
        return await write();
      } finally {
        for (const tree of trees) {
          const changes = await tree.index.check(paths);
          for (const [path, change] of changes) this.remember(path, { ...change, by });
          // The write has been made, and a full disk refuses the next one.
          if (tree.isRecorded) await this.checkpoints.ahead.versions(changes).catch(() => {});
        }
      }
    });
  }

  /** Puts on record what jobs have changed so far. */
  async catchUp(): Promise<void> {
    const roots = [...new Set([...this.#running].flatMap(({ roots }) => roots))];
    await this.#locks.run(roots, async () => {
      for (const tree of roots.flatMap((root) => this.#treeAt(root) ?? [])) await this.#updateTree(tree);
    });
  }

  /** Finds what a run's commands changed without raising an event. */
  async sweep(run: string): Promise<void> {
    await this.catchUp();
    const ended = this.#ended.get(run) ?? [];
    this.#ended.delete(run);
    const roots = [...new Set(ended.flatMap(({ roots }) => roots))];
    await this.#locks.run(roots, async () => {
      for (const tree of roots.flatMap((root) => this.#treeAt(root) ?? [])) {
        if (this.workspace.trees.of(tree.root).revision === undefined) continue;
        await this.#updateTree(tree);
        const rest: SeenChanges = new Map();
        const silent: SeenChanges = new Map();
        const ableAt = (path: string, { at }: SeenChange) =>
          ended.filter((command) => command.from <= at && at <= command.until && canWrite(command, path));
        for (const [path, change] of await tree.index.sweep()) {
          (ableAt(path, change).length > 0 ? silent : rest).set(path, change);
        }
        await this.#record(silent, ableAt);
        await this.#attribute(tree, rest);
      }
    });
  }

  /** A file's latest changes, oldest first. */
  pastOf(path: string): readonly PastChange[] {
    return this.#past.get(path) ?? [];
  }

  remember(path: string, change: Omit<PastChange, "foundAt">): void {
    const past = this.pastOf(path);
    const last = past.at(-1);
    if (!isFileChange(change) || (last && sameVersion(last.after, change.after))) return;
    this.#past.delete(path);
    this.#past.set(path, [...past.slice(1 - MOST_PAST_CHANGES), { ...change, foundAt: performance.now() }]);
    if (this.#past.size <= MOST_PAST_FILES) return;
    for (const oldest of [...this.#past.keys()].slice(0, MOST_PAST_FILES / 2)) this.#past.delete(oldest);
  }

  /** The outermost folders that git ignores, those of nested repositories included. */
  async ignoredFolders(scope: Scope): Promise<string[]> {
    const { root, retinueHome } = scope;
    await orRefuse(() => this.#update(scope, [root], () => {}));
    const tree = this.#treeAt(root) as TrackedTree;
    const { git } = this.workspace;
    const repositories = [root, ...tree.index.repositories].filter(gitDirsOf);
    const added = tree.index.newFolders;
    tree.index.newFolders = [];
    const earlier = added && tree.ignored?.then((folders) => ({ folders, added }));
    tree.ignored = Promise.resolve(earlier).then((known) => ignoredFoldersOf(git, repositories, known));
    return (await tree.ignored).filter((path) => path !== retinueHome);
  }

  #treeAt(root: string): TrackedTree | undefined {
    return this.#trees.get(this.workspace.trees.of(root));
  }

  /** Commands that start or end while an update waits its turn share it, so many at once cost little more than one. */
  #update(scope: Scope, roots: string[], next: () => void): Promise<void> {
    const key = roots.join("\0");
    const waiting = this.#waiting.get(key);
    waiting?.next.push(next);
    if (waiting) return waiting.done;
    const all = [next];
    const done = this.#locks.run(roots, async () => {
      // With the lock free, this runs before `#waiting` is set below.
      await Promise.resolve();
      this.#waiting.delete(key);
      for (const root of roots) {
        await this.#updateTree(this.#treeAt(root) ?? this.#track(root, scope));
        const fault = this.workspace.trees.watch(root);
        for (const run of fault ? this.runs.values() : [])
          run.notice(`Commands are slower: ${root} is swept for changes, as ${fault}.`);
      }
      const count = this.#running.size;
      for (const each of all) each();
      if (all.length > 1 || this.#running.size !== count) this.#writeAhead();
    });
    this.#waiting.set(key, { next: all, done });
    return done;
  }

  #track(root: string, scope: Scope): TrackedTree {
    const { git, trees } = this.workspace;
    const isRecorded = root !== scope.root || !scope.checkout;
    trees.watch(root);
    const index = isRecorded
      ? this.checkpoints.newIndex(root, trees, scope.retinueHome)
      : new FileIndex({ root, git, trees, skipped: scope.retinueHome }, new KnownVersions(git, root));
    const tree = { root, index, head: new Head(git, root), isRecorded };
    this.#trees.set(trees.of(root), tree);
    return tree;
  }

  #writeAhead(): void {
    const commands = [...this.#running]
      .filter(({ roots }) => roots.length > 0)
      .map(({ changes: _, line: __, ...open }) => open);
    const roots = new Set(commands.flatMap(({ roots }) => roots));
    const { ahead } = this.checkpoints;
    ahead.leftOut([...roots].flatMap((root) => this.#treeAt(root)?.index.newlyLeftOut.splice(0) ?? []));
    ahead.commands(commands);
  }

  async #updateTree(tree: TrackedTree): Promise<void> {
    const commands = [...this.#running].filter(({ writable }) => writable.some((path) => isInside(tree.root, path)));
    const mayUseGit = commands.filter(({ gitWrite }) => gitWrite);
    if (commands.length > 0 && mayUseGit.length === 0) await tree.head.atRest();
    const changes = await tree.index.update();
    const move = tree.head.moved();
    if (!tree.isKnown) {
      try {
        if (tree.isRecorded) await this.checkpoints.ahead.index(tree.index);
      } catch (error) {
        // The next command begins again.
        this.#trees.delete(this.workspace.trees.of(tree.root));
        throw error;
      }
      if (tree.isRecorded) this.checkpoints.announcements.take();
      tree.isKnown = true;
      return;
    }
    // Outside the sandbox any command could use git, but few switch branch without naming it.
    const isPersons = mayUseGit.every(({ line = "git" }) => move?.isNewBranch && !/\b(git|gh)\b/.test(line));
    await this.#attribute(tree, changes, commands.length > 0 && isPersons ? await move?.files() : undefined);
  }

  /** `switched` holds the paths that the person changed by moving to another commit. */
  async #attribute(tree: TrackedTree, changes: SeenChanges, switched?: Set<string>): Promise<void> {
    if (changes.size === 0) return;
    const announced = tree.isRecorded ? this.checkpoints.announcements.take() : undefined;
    const running = [...this.#running];
    const ableAt = (path: string, { after }: Change) =>
      switched?.has(path) || announced?.get(path) === (after?.id ?? "")
        ? []
        : running.filter((command) => canWrite(command, path));
    const slice = new TimeSlice();
    for (const [path, change] of changes) {
      if (slice.isDue) await slice.pause();
      const commands = credited(ableAt(path, change));
      const isShared = commands.some(({ owner, background }) => background || !isSameOwner(owner, commands[0]?.owner));
      for (const { changes, onChange } of commands) {
        if (isListed(path, change)) onChange?.(path);
        const earlier = changes.get(path) ?? { before: change.before, isShared };
        changes.set(path, { before: earlier.before, after: change.after, isShared: isShared || earlier.isShared });
      }
      if (commands.length > 0 && !change.before && tree.index.unsaved.has(path)) this.writableUnsaved.add(path);
      if (tree.isRecorded) this.remember(path, { ...change, ...authorOf(path, commands) });
    }
    if (tree.isRecorded) await this.#record(changes, ableAt);
  }

  /** Writes changes to the logs of the runs whose commands could have made them. */
  async #record(changes: SeenChanges, ableAt: (path: string, change: SeenChange) => OpenCommand[]): Promise<void> {
    const steps = new CommandSteps();
    const slice = new TimeSlice();
    for (const [path, change] of changes) {
      if (slice.isDue) await slice.pause();
      const able = ableAt(path, change);
      const isIdle = (run: string) => able.every(({ background }) => background) && !this.runs.get(run)?.isInTurn();
      steps.add(shownPath(this.workspace.root, path), change, able, (run) => (isIdle(run) ? BETWEEN_TURNS : undefined));
    }
    this.checkpoints.logAll([...steps]);
    await this.checkpoints.ahead.versions(changes);
  }
}

const isListed = (path: string, change: Change): boolean =>
  isFileChange(change) && !sameVersion(change.before, change.after) && !gitFolderOf(path);

/** Of several commands, the one whose line names the file, or else the one of those that has just ended. */
function authorOf(path: string, all: RunningCommand[]): Pick<PastChange, "by" | "byCommand" | "isSideEffect"> {
  const commands = all.filter(({ background }) => !background);
  const naming = commands.filter(({ line }) => line?.includes(basename(path)));
  const likely = [commands, naming, naming.filter(({ isEnding }) => isEnding)].find(({ length }) => length === 1);
  return {
    by: likely?.[0]?.owner,
    byCommand: all.length > 0,
    isSideEffect: commands.length > 0 && naming.length === 0,
  };
}
