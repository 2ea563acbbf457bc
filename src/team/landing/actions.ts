// What the lead or the person can do with the work in subagents' worktrees.

import { join } from "node:path";
import { RetinueError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import type { CheckoutCopy } from "../../changes/checkout-copy.js";
import { openConflicts, rebaseWorktree } from "../../changes/worktree-rebase.js";
import { changesOf, startOf, type Work, type Worktree, workOf } from "../../changes/worktree-state.js";
import { discardWork, findWork, isInPlace, keepWork, markLanded, storeBuilt } from "../../changes/worktree-store.js";
import { patchOf, settleWorktree } from "../../changes/worktrees.js";
import type { ToolResult } from "../../protocol/events.js";
import { quote } from "../../protocol/quote.js";
import { checkText, type WorkAction, type WorkFate } from "../../protocol/report.js";
import type { ToolContext } from "../../tools/tool.js";
import type { Checked, CheckParts } from "../checks/agent.js";
import { distinct } from "../checks/commands.js";
import { mailOf } from "../mail.js";
import type { ReportDelivery } from "../report-delivery.js";
import type { Subagent } from "../subagent.js";
import type { Team } from "../team.js";
import { listOf } from "./names.js";
import { type Candidate, MergeQueue, type Obstacle } from "./queue.js";
import { authorText, landingText } from "./text.js";

export interface Lander extends Checked {
  readonly team: Team;
  readonly delivery: ReportDelivery;
}

function worktreeOf({ id, record }: Subagent): Worktree {
  if (record.worktree) return record.worktree;
  throw new RetinueError("nothing_to_apply", `${id} has no changes in a worktree.`);
}

/** The files that the lead may read, as a unified diff. */
export async function workDiff(lead: Checked, subagent: Subagent): Promise<string> {
  const { workspace, scope, owner } = lead;
  const worktree = subagent.worktree ?? worktreeOf(subagent);
  if (subagent.record.fate === "landed" && !isInPlace(worktree))
    throw new RetinueError("nothing_to_apply", `The work of ${subagent.id} has landed, and is in the checkout.`);
  const work = await findWork(workspace, owner.run, worktree);
  const names = work.files.map(({ name }) => name);
  const mayRead = names.map((name) => scope.policy.decide("read", join(workspace.root, name)).action === "allow");
  const withheld = names.filter((_, index) => !mayRead[index]);
  const patch = await patchOf(workspace.git, work, ["--patch"], withheld);
  const notShown = [...withheld, ...work.omitted];
  return notShown.length > 0 ? `${patch}Also changed, and not shown: ${listOf(notShown)}\n` : patch;
}

/** One call of `apply_agent_changes`. Each action can be made again after a kill, and then finishes what it began. */
export class WorkActions {
  constructor(
    private readonly lead: Lander,
    private readonly parts: CheckParts,
    private readonly context: ToolContext,
  ) {}

  async run(action: WorkAction | "diff", subagents: Subagent[], check: string | undefined): Promise<ToolResult> {
    if (action === "land") return this.#land(subagents, check);
    for (const subagent of subagents) if (action !== "diff") worktreeOf(subagent);
    const texts: string[] = [];
    for (const subagent of subagents) {
      if (action === "diff") {
        const diff = await workDiff(this.lead, subagent);
        texts.push(`The work of ${subagent.id}:\n${quote(diff.trimEnd() || "No file differs.")}`);
      } else texts.push(await this.#setAside(action, subagent));
    }
    return { text: texts.join("\n"), rest: "Read the files in its worktree for the rest." };
  }

  async #land(subagents: Subagent[], check: string | undefined): Promise<ToolResult> {
    const { lead, parts, context } = this;
    const checks = distinct([check, lead.config.check]);
    const earlier = subagents.filter(({ record }) => record.fate === "landed");
    const texts: string[] = [];
    for (const subagent of earlier) texts.push(await this.#landedBefore(subagent));
    const candidates = subagents.flatMap((subagent) => (earlier.includes(subagent) ? [] : this.#candidate(subagent)));
    const landings = await new MergeQueue(lead, parts, checks, context).land(candidates);
    const stuck = landings.filter(({ result }) => result.kind !== "landed");
    const landed = landings.filter((landing) => !stuck.includes(landing));
    const bytes = Math.max(300, lead.config.tools.max_result_bytes / (2 * landings.length));
    texts.push(...[...stuck, ...landed].map((landing) => landingText(landing, bytes)));
    const ran = checks.map((command) => JSON.stringify(oneLine(command))).join(" and ");
    const checked = ran ? `${ran} passed on each combined tree first.` : "No check ran on the combined work.";
    const result = stuck[0]?.result;
    const account = texts.join("\n");
    const text = landed.length === 0 ? account : `${account}${account.includes("\n") ? "\n" : " "}${checked}`;
    return { text, error: result && ("code" in result ? result.code : result.kind) };
  }

  async #landedBefore(subagent: Subagent): Promise<string> {
    const { id, record } = subagent;
    const worktree = worktreeOf(subagent);
    if (isInPlace(worktree)) await settleWorktree(this.lead.workspace, worktree);
    return `Applied already: ${listOf(record.landedFiles) || "nothing"} (from ${id}).`;
  }

  #candidate(subagent: Subagent): Candidate {
    const { workspace, owner } = this.lead;
    // Another landing of the same work waits until the first has cleared its worktree away.
    const inTurn = <T>(step: () => Promise<T>) => workspace.locks.run([`\0${owner.run} ${subagent.id}`], step);
    let work: Work;
    let builtIn: string | undefined;
    return {
      id: subagent.id,
      changes: async () => {
        await subagent.working;
        const worktree = await inTurn(() => this.#inPlace(subagent));
        const files = openConflicts(worktree);
        if (files.length > 0) return { kind: "conflict", files };
        work = await workOf(workspace.git, worktree);
        builtIn = storeBuilt(workspace, owner.run, worktree, work);
        return changesOf(workspace.git, work, worktree.path);
      },
      returnToAuthor: (obstacle, checkout) => this.#returnTo(subagent, obstacle, checkout),
      caveats: () => {
        const check = subagent.record.report?.check;
        const { omitted } = work;
        return [
          check?.passed === false && `When it reported, ${checkText(check)}.`,
          omitted.length > 0 && `Cannot land, and is still in ${worktreeOf(subagent).path}: ${listOf(omitted)}.`,
          builtIn && `Its build output does not land, and is stored in ${builtIn}.`,
        ].flatMap((sentence) => sentence || []);
      },
      landed: async ({ files, leftOut }) => {
        if (leftOut.length === 0) markLanded(worktreeOf(subagent), work);
        await this.#record(subagent, "landed", files);
      },
      tidy: async () => {
        const worktree = worktreeOf(subagent);
        if (subagent.working || !(await inTurn(() => settleWorktree(workspace, worktree))).kept) return;
        const message = `The work of ${subagent.id} has landed. Its worktree stays at ${worktree.path}, since it holds more than could land.`;
        this.parts.recorder.notice({ message });
      },
    };
  }

  /** Its worktree, which is made again if its work was kept or discarded. */
  async #inPlace(subagent: Subagent): Promise<Worktree> {
    if (!isInPlace(worktreeOf(subagent)) || subagent.record.fate) await subagent.restoreWorktree(this.context.signal);
    return worktreeOf(subagent);
  }

  async #returnTo(subagent: Subagent, obstacle: Obstacle, checkout: CheckoutCopy): Promise<boolean> {
    const { lead, parts, context } = this;
    const { workspace, team, delivery } = lead;
    const worktree = worktreeOf(subagent);
    if (openConflicts(worktree).length === 0) await rebaseWorktree(workspace, worktree, await checkout.refresh());
    const before = (await workOf(workspace.git, worktree)).to;
    const hadChoices = Boolean(startOf(worktree).undecided?.length);
    // Output from the whole tree may show what it is not to read.
    const bytes = subagent.queued.delegation.reads ? 0 : lead.config.tools.max_result_bytes;
    const text = await workspace.secrets.redact(authorText(obstacle, bytes), subagent, lead.env);
    context.signal.throwIfAborted();
    delivery.mail([subagent]);
    team.send(subagent, mailOf(parts.recorder, "retinue", text));
    await delivery.wait([subagent], () => !subagent.working, context.signal);
    const { report } = subagent.record;
    if (report?.outcome !== "completed" || report.failed) {
      delivery.mail([subagent]);
      return false;
    }
    // The landing's own result stands for this report.
    delivery.take([subagent], context, "");
    return !subagent.record.worktree || hadChoices || (await workOf(workspace.git, worktree)).to !== before;
  }

  async #setAside(action: Exclude<WorkAction, "land">, subagent: Subagent): Promise<string> {
    const { workspace, owner } = this.lead;
    const { id, record, queued } = subagent;
    if (record.fate === "landed") return `The work of ${id} has landed already. Undo takes that back.`;
    if (action === "restore") return `The work of ${id} is in ${(await this.#inPlace(subagent)).path}.`;
    const isDone = !isInPlace(worktreeOf(subagent)) && (action === "discard" || record.fate !== "discarded");
    const worktree = isDone ? worktreeOf(subagent) : await this.#inPlace(subagent);
    const staying = (names: string[]): string =>
      names.length > 0 ? ` Its worktree stays at ${worktree.path}, since only that holds: ${listOf(names)}.` : "";
    if (action === "discard") {
      const branch = record.fate === "kept" && isDone ? ` The branch ${worktree.branch} stays.` : "";
      const stays = await discardWork(workspace, owner.run, worktree);
      await this.#record(subagent, "discarded");
      return `Discarded the work of ${id}.${staying(stays)}${branch} Landing or keeping it brings it back.`;
    }
    const message = `${oneLine(queued.delegation.task, 72)}\n`;
    const stays = isDone ? [] : await keepWork(workspace, owner.run, worktree, message);
    await this.#record(subagent, "kept");
    return `Kept the work of ${id} on the branch ${worktree.branch}. The checkout is unchanged.${staying(stays)}`;
  }

  async #record(subagent: Subagent, fate: WorkFate, files?: string[]): Promise<void> {
    const { recorder } = this.parts;
    recorder.record({ type: "work_settled", agent: subagent.id, worktree: worktreeOf(subagent), fate, files });
    await recorder.sync();
  }
}
