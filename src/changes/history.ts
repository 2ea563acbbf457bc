import { resolve } from "node:path";
import { RetinueError } from "../base/errors.js";
import type { FileDiff, UndoPlan } from "../protocol/changes.js";
import {
  ChangeLog,
  gitFolderOf,
  type Redo,
  type StandingStep,
  type Stretch,
  stretchesOf,
  type Undo,
} from "./change-log.js";
import { lacksChange } from "./collisions.js";
import { type DiffFilter, diffsOf } from "./diff.js";
import type { Tracker } from "./tracker.js";
import { planReversal, type Reversal, stepsToUndo, type UndoTarget } from "./undo.js";
import { type Content, contentAt, isFileChange, isFolder } from "./versions.js";
import { commit, namedChanges } from "./writer.js";

/** What one run's agents have changed in the checkout. It is all on disk, so the run need not be live. */
export class History {
  constructor(
    private readonly tracker: Tracker,
    private readonly run: string,
  ) {}

  /** What has not been undone, by all agents or by one. */
  async diff(filter: DiffFilter, agent?: string): Promise<string> {
    const { steps } = await this.#log();
    const chosen = steps.filter((step) => agent === undefined || step.agent === agent);
    return (await diffsOf(this.tracker.checkpoints.store, chosen, filter)).map(({ diff }) => diff).join("");
  }

  /** The same, for each agent and file apart. With `undone`, what has been taken back instead. */
  async diffs(filter: DiffFilter, only?: string, { undone = false } = {}): Promise<FileDiff[]> {
    const log = await this.#log();
    const steps = undone ? log.undone : log.steps;
    const diffs: FileDiff[] = [];
    for (const agent of only === undefined ? new Set(steps.map((step) => step.agent)) : [only]) {
      const chosen = steps.filter((step) => step.agent === agent);
      for (const diff of await diffsOf(this.tracker.checkpoints.store, chosen, filter)) diffs.push({ ...diff, agent });
    }
    return diffs;
  }

  /** The files of whose changes none is left. */
  async undoneFiles(): Promise<string[]> {
    const { steps, undone } = await this.#log();
    const standing = stretchesOf(steps);
    const names = undone.flatMap(({ files }) =>
      [...files].flatMap(([name, change]) => (isFileChange(change) ? name : [])),
    );
    return [...new Set(names)].filter((name) => !standing.has(name) && !gitFolderOf(name));
  }

  /** Each file that has been changed since a time, as it was before. One that was not saved is missing. */
  async originals(since: number): Promise<Map<string, { content: Content | undefined; agents: string[] }>> {
    const { store } = this.tracker.checkpoints;
    const steps = (await this.#log()).steps.filter(({ at }) => at >= since);
    const files = [...stretchesOf(steps)].filter(([name, all]) => all.some(isFileChange) && !gitFolderOf(name));
    await store.fetch(files.flatMap(([, [first]]) => first?.before?.id ?? []));
    const originals = new Map<string, { content: Content | undefined; agents: string[] }>();
    for (const [name, [first]] of files) {
      const before = isFolder(first?.before) ? undefined : first?.before;
      if (!before || store.has(before.id))
        originals.set(name, { content: before && store.contentOf(before), agents: [] });
    }
    for (const { files, agent, among = [] } of steps) {
      for (const name of files.keys()) {
        const original = originals.get(name);
        if (original) original.agents = [...new Set([...original.agents, ...(agent ? [agent] : among)])];
      }
    }
    return originals;
  }

  /** The turn that an undo would take back, or -1. */
  async latestTurn(target: UndoTarget): Promise<number> {
    return stepsToUndo(await this.#log(), target)[0]?.turn ?? -1;
  }

  async undo(target: UndoTarget, { isTrial = false } = {}): Promise<UndoPlan> {
    const log = await this.#log();
    const steps = stepsToUndo(log, target);
    const files = stretchesOf(steps);
    const unsure = target.agent === undefined ? [] : sharedWith(log, target.agent);
    return this.#reverse(files, { force: target.force, unsure }, isTrial, (written, taken) => ({
      type: "undo",
      steps: steps.map(({ place }) => place),
      taken,
      files: written,
    }));
  }

  async redo({ force = false, isTrial = false } = {}): Promise<UndoPlan> {
    const undo = (await this.#log()).undos.at(-1);
    const files = new Map(undo?.files.map(([name, change]) => [name, [{ ...change, byCommand: false }]]));
    return this.#reverse(files, { force }, isTrial, (written, taken) => {
      const left = new Set(files.keys());
      for (const name of taken) left.delete(name);
      // A folder that stays because it holds somebody's file is not left to redo.
      const isLeft = (name: string) => left.has(name) && files.get(name)?.some(isFileChange);
      return { type: "redo", taken: undo?.taken.filter((name) => !isLeft(name)) ?? [], files: written };
    });
  }

  /** The files in which a change that a command wiped out in this turn is still missing. */
  async collisions(turn: number): Promise<string[]> {
    const { root, store, storage } = this.tracker.checkpoints;
    const collisions = [...new ChangeLog(storage, this.run).collisions.values()].filter((each) => each.turn === turn);
    await store.fetch(collisions.flatMap(({ lost }) => lost.before?.id ?? []));
    return collisions.flatMap(({ name, lost: { before, after } }) => {
      const [from, to] = [before, after].map((side) => side && store.contentOf(side));
      return lacksChange(from, to, contentAt(resolve(root, name))) ? name : [];
    });
  }

  async #reverse(
    files: Map<string, Stretch[]>,
    options: Parameters<typeof planReversal>[2],
    isTrial: boolean,
    entryOf: (written: Undo["files"], taken: string[]) => Undo | Redo,
  ): Promise<UndoPlan> {
    const { checkpoints } = this.tracker;
    const plan = (): Promise<Reversal> => planReversal(checkpoints, files, options);
    if (isTrial || files.size === 0) return (await plan()).plan;
    const paths = [...files.keys()].map((name) => resolve(checkpoints.root, name));
    const done = await commit(this.tracker, { run: this.run }, paths, async () => {
      const reversal = await plan();
      return { ...reversal, entry: entryOf(namedChanges(checkpoints.root, reversal.edits), reversal.taken) };
    });
    return done.plan;
  }

  async #log(): Promise<ChangeLog> {
    const { checkpoints } = this.tracker;
    await checkpoints.recover();
    await this.tracker.catchUp();
    const log = new ChangeLog(checkpoints.storage, this.run);
    if (!log.wasDropped || log.steps.length > 0) return log;
    throw new RetinueError(
      "invalid_usage",
      `The checkpoints of run ${this.run} have made room for those of later runs.`,
    );
  }
}

/** The files that changed while this agent's commands ran among others. */
function sharedWith({ steps }: ChangeLog, agent: string): string[] {
  const shared = (step: StandingStep) => step.among?.includes(agent);
  return [...stretchesOf(steps.filter(shared))].flatMap(([name, stretches]) =>
    stretches.some(isFileChange) && !gitFolderOf(name) ? name : [],
  );
}
