// The merge queue. Each candidate is merged onto what has landed so far and checked away from the checkout.
import { join, relative } from "node:path";
import { messageOf } from "../../base/errors.js";
import { CheckoutCopy, type FreshCopy } from "../../changes/checkout-copy.js";
import { describeConflict, type Edit, planMerge, writeEdits } from "../../changes/landing.js";
import type { FileChange } from "../../changes/worktree-state.js";
import type { ToolContext } from "../../tools/tool.js";
import type { Checked, CheckParts } from "../checks/agent.js";
import { MOST_RETURNS } from "../checks/gate.js";
import { type CheckRun, checkCopy, copyMaker, findingsOf } from "../checks/run.js";
import { weakenings } from "../checks/weakening.js";
import { listOf } from "./names.js";

/** How often a step starts again because someone changed the checkout meanwhile. */
const MOST_RESTARTS = 3;
const MOST_DESCRIBED = 20;

/** What an author can do something about. */
export type Obstacle =
  { kind: "conflict"; files: { name: string; text: string }[] } | { kind: "check_failed"; run: CheckRun };

export interface Landed {
  kind: "landed";
  files: string[];
  /** Git-ignored files that a command wrote, and that would have replaced the checkout's own. */
  leftOut: string[];
  notes: string[];
}

export type StepResult =
  Landed | Obstacle | { kind: "base_fails"; run: CheckRun } | { kind: "error"; code: string; message: string };

/** Work that waits to land: a subagent's worktree, or anything else that can list its changes. */
export interface Candidate {
  id: string;
  /** Asked again for each try. */
  changes(): Promise<FileChange[] | Obstacle>;
  /** Hands an obstacle to the author, and resolves with whether there is something new to try. */
  returnToAuthor?(obstacle: Obstacle, checkout: CheckoutCopy): Promise<boolean>;
  /** What must be said beside the news that it has landed. */
  caveats?(): string[];
  /** Called once its files are in the checkout. */
  landed?(landed: Landed): Promise<void>;
  /** Called after that, while the queue goes on. It never rejects. */
  tidy?(): Promise<void>;
}

export interface Landing {
  id: string;
  result: StepResult;
  /** What went back to the author on the way. */
  returned: Obstacle[];
}

const busy = (names: string[]): StepResult => ({
  kind: "error",
  code: "busy",
  message: `The checkout keeps changing (${listOf(names)}). Apply again once its writers have ended.`,
});

export class MergeQueue {
  readonly #copy: CheckoutCopy;
  readonly #tidying: unknown[] = [];

  /** `checks` run with the rights of `lead`, which also must be allowed each edit. */
  constructor(
    private readonly lead: Checked,
    private readonly parts: CheckParts,
    private readonly checks: string[],
    private readonly context: Pick<ToolContext, "signal" | "permit" | "observe">,
  ) {
    this.#copy = new CheckoutCopy(lead.workspace, copyMaker(lead));
  }

  /** In order. One that cannot land does not hold up the rest. */
  land(candidates: Candidate[]): Promise<Landing[]> {
    return this.#landAll(candidates).finally(() => Promise.all([this.#copy.remove(), ...this.#tidying]));
  }

  async #landAll(candidates: Candidate[]): Promise<Landing[]> {
    const landings: Landing[] = [];
    for (const candidate of candidates) landings.push(await this.#landOne(candidate));
    // One that passed has mended the base for those before it.
    const lastLanded = landings.findLastIndex(({ result }) => result.kind === "landed");
    for (const [index, candidate] of candidates.slice(0, Math.max(0, lastLanded)).entries()) {
      if (landings[index]?.result.kind === "base_fails") landings[index] = await this.#landOne(candidate);
    }
    return landings;
  }

  async #landOne(candidate: Candidate): Promise<Landing> {
    const { id } = candidate;
    const returned: Obstacle[] = [];
    try {
      for (;;) {
        // The lock is on a path that no one writes. Others may land while an author works.
        const result = await this.lead.workspace.locks.run(["\0landing"], () => this.#step(candidate));
        const isAuthors = result.kind === "conflict" || result.kind === "check_failed";
        if (!isAuthors || !candidate.returnToAuthor || returned.length === MOST_RETURNS)
          return { id, result, returned };
        returned.push(result);
        if (!(await candidate.returnToAuthor(result, this.#copy))) return { id, result, returned };
      }
    } catch (error) {
      this.context.signal.throwIfAborted();
      const code = String((error as { code?: unknown }).code ?? "failed");
      return { id, result: { kind: "error", code, message: messageOf(error) }, returned };
    }
  }

  async #step(candidate: Candidate): Promise<StepResult> {
    const { lead, context } = this;
    const { root, git, changes } = lead.workspace;
    context.signal.throwIfAborted();
    await (await lead.workspace.tracker()).checkpoints.recover();
    const offered = await candidate.changes();
    if (!Array.isArray(offered)) return offered;
    const isDenied = (key: string, name: string) => lead.scope.policy.decide(key, join(root, name)).action === "deny";
    const barred = new Set(offered.filter(({ name, isByproduct }) => isByproduct && isDenied("edit", name)));
    const work = offered.filter((change) => !barred.has(change));
    for (const { name } of work) await context.permit({ key: "edit", subject: join(root, name) });

    for (let restarts = 0; ; restarts++) {
      const { edits, conflicts, leftOut } = planMerge(root, work);
      if (conflicts.length > 0) {
        const files = conflicts.map(async (conflict, index) => {
          const isShown = index < MOST_DESCRIBED && !isDenied("read", conflict.name);
          return { name: conflict.name, text: isShown ? await describeConflict(git, conflict) : "" };
        });
        return { kind: "conflict", files: await Promise.all(files) };
      }
      const copy = this.checks.length > 0 ? await this.#copy.refresh() : undefined;
      const run = copy && (await this.#check(copy, edits, this.checks));
      if (run && !run.passed) return this.#blame(candidate, run);
      const unchecked = (await copy?.outdated()) ?? [];
      // An untracked file may be a log, which never rests. It is worth one more check, and is then only named.
      if (unchecked.length > 0 && (restarts === 0 || (await this.#tracksAny(unchecked)))) {
        if (restarts === MOST_RESTARTS) return busy(unchecked);
        continue;
      }
      context.signal.throwIfAborted();
      const outdated = await changes.apply(
        // On record as its author's, so that it can be undone apart from the others'.
        { owner: { ...lead.owner, agent: candidate.id }, scope: lead.scope },
        edits.map(({ name, from, to }) => ({ path: join(root, name), from, to })),
      );
      if (outdated.conflicts.length === 0) {
        const files = edits.map(({ name }) => name);
        const notes = run ? weakenings(this.checks, work, lead.scope) : [];
        if (unchecked.length > 0)
          notes.push(`Not checked with it, since they changed during the check: ${listOf(unchecked)}.`);
        if (run) this.#record(candidate, run, [...notes]);
        notes.push(...(candidate.caveats?.() ?? []));
        const left = [...leftOut, ...[...barred].map(({ name }) => name)];
        const landed: Landed = { kind: "landed", files, leftOut: left, notes };
        context.observe({ changed: files });
        await candidate.landed?.(landed);
        this.#tidying.push(candidate.tidy?.());
        return landed;
      }
      if (restarts === MOST_RESTARTS) return busy(outdated.conflicts.map((path) => relative(root, path)));
    }
  }

  async #tracksAny(names: string[]): Promise<boolean> {
    const { git, root } = this.lead.workspace;
    const tracked = new Set(await git.fields(root, ["ls-files", "-z", "--recurse-submodules"]));
    return names.some((name) => tracked.has(name));
  }

  #check({ path }: FreshCopy, edits: Edit[], checks: string[]): Promise<CheckRun> {
    writeEdits(path, edits);
    return checkCopy(this.lead, this.parts, checks, this.context.signal, path);
  }

  async #blame(candidate: Candidate, run: CheckRun): Promise<StepResult> {
    const baseFails = !run.couldNotRun && !(await this.#check(await this.#copy.refresh(), [], [run.command])).passed;
    this.#record(candidate, run, baseFails ? ["It also fails on the checkout without this work."] : []);
    if (run.couldNotRun)
      return { kind: "error", code: "check_failed", message: `The check could not run: ${run.output}` };
    return { kind: baseFails ? "base_fails" : "check_failed", run };
  }

  #record({ id }: Candidate, run: CheckRun, notes: string[]): void {
    this.parts.recorder.record({ type: "landing_checked", agent: id, ...findingsOf(run, notes) });
  }
}
