import { existsSync, mkdirSync } from "node:fs";
import type { AgentDefinition } from "../agents/definition.js";
import { briefFor } from "../agents/task.js";
import { resultCheckOf } from "../api/result-check.js";
import { now } from "../base/clock.js";
import type { AgentRecord } from "../journal/agent-record.js";
import type { Ending } from "../protocol/actor.js";
import type { EventOf } from "../protocol/events.js";
import type { UserMessage } from "../protocol/messages.js";
import type { Claim, Report, Status } from "../protocol/report.js";
import { timeAndTurnsOf } from "../roles/rights.js";
import { forgetSeen } from "../tools/files/versions.js";
import type { RunSlots } from "./admission.js";
import { Agent, type AgentParts } from "./agent.js";
import { review } from "./evidence/review.js";
import { mailOf } from "./mail.js";
import { claimText } from "./report-text.js";

function statusOf({ outcome, text }: Ending, claim: Claim | undefined): Status | undefined {
  if (outcome === "completed") return claim?.status;
  const hasSummary = outcome === "turn_limit" || (outcome === "timed_out" && text !== "");
  return hasSummary ? "partial" : undefined;
}

export class Subagent extends Agent {
  readonly queued: EventOf<"agent_queued">;
  /** Set while it has an assignment. It never rejects. */
  working: Promise<Report> | undefined;
  #definition: AgentDefinition | undefined;

  constructor(record: AgentRecord, parts: AgentParts, definition?: AgentDefinition) {
    const queued = record.queued as EventOf<"agent_queued">;
    super(queued.agent, record, parts, queued.delegation);
    this.queued = queued;
    this.worktree = record.worktree;
    this.#definition = definition;
  }

  /** After a resume it is looked up when first needed, so that a file that has gone fails this subagent alone. */
  get definition(): AgentDefinition {
    this.#definition ??= this.parts.roles.project.startable(this.queued.name, "subagent");
    return this.#definition;
  }

  get maxTurns(): number {
    return timeAndTurnsOf(this.config, this.definition).maxTurns;
  }

  get limitMs(): number {
    const { timeoutSeconds = Number.POSITIVE_INFINITY } = this.queued.delegation;
    return 1000 * Math.min(timeoutSeconds, timeAndTurnsOf(this.config, this.definition).timeoutSeconds);
  }

  override get effort(): string | undefined {
    if (this.queued.delegation.fork) return this.parts.roles.lead.effort;
    return this.definition.effort ?? this.config.agents.default_subagent_reasoning_effort ?? super.effort;
  }

  /** Takes its turn in the queue, works, and reports. The slot is freed only once the report is on record. */
  async assign(slots: RunSlots, onReport: (report: Report) => void): Promise<Report> {
    const { workspace, recorder } = this.parts;
    const { delegation, schema } = this.queued;
    const signal = this.beginAssignment();
    let release: (() => void) | undefined;
    const ending = await this.ending(async () => {
      const isolated = delegation.worktree || this.definition.worktree;
      const { owns } = delegation;
      const takePaths = owns && !isolated ? () => workspace.ownership.tryClaim(this.owner, owns) : undefined;
      release = await slots.enter(signal, takePaths);
      if (schema) this.resultCheck ??= await resultCheckOf(schema as Record<string, unknown>);
      if (isolated) await this.#enterWorktree();
      return this.work(signal);
    });
    this.isClosing = true;
    await this.endJobs();
    const report = await this.#reportOn(ending);
    if (this.worktree) await this.#leaveWorktree(this.worktree, report);
    this.endAssignment();
    forgetSeen(this);
    this.working = undefined;
    recorder.record({ type: "agent_ended", agent: this.id, report });
    release?.();
    onReport(report);
    return report;
  }

  protected override promptFrom(prompt: string): string {
    const { task, inputs } = this.queued.delegation;
    return this.definition.template ? briefFor({ ...this.definition, prompt }, task, inputs).prompt : prompt;
  }

  async #enterWorktree(): Promise<void> {
    if (this.worktree && existsSync(this.worktree.path)) return;
    const { createWorktree } = await import("../changes/worktrees.js");
    this.worktree = await createWorktree(this.workspace, this.id);
    // An empty or ignored folder is not checked out.
    mkdirSync(this.scope.cwd, { recursive: true });
    const note = `[Retinue] You work in a git worktree of your own. Your current folder is ${this.scope.cwd}; use relative paths.`;
    this.post(mailOf(this.parts.recorder, "retinue", note));
  }

  async #leaveWorktree(worktree: NonNullable<Report["worktree"]>, report: Report): Promise<void> {
    const { settleWorktree } = await import("../changes/worktrees.js");
    const { kept, filesChanged } = await settleWorktree(this.workspace, worktree);
    report.worktree = this.worktree = kept ? worktree : undefined;
    report.observed.filesChanged = [...new Set([...report.observed.filesChanged, ...filesChanged])];
  }

  async #reportOn(ending: Ending): Promise<Report> {
    const { outcome, text, reason, modelFailure, interrupted } = ending;
    const { record, queued } = this;
    const { claim, observed } = record;
    const completed = outcome === "completed";
    const conclusion = claim?.conclusion ?? text;
    const basis = this.#definition && {
      observed,
      scope: this.scope,
      transcript: () => this.transcript(),
      isFollowUp: record.reports > 0,
    };
    const reviewed = basis ? await review({ claim, text, completed }, basis) : { claim, unsupported: [] };
    const typed = completed ? this.resultCheck?.read(conclusion) : undefined;
    const misfit = typed && "problem" in typed ? `Its result does not fit the schema: ${typed.problem}.` : undefined;
    const status = statusOf(ending, claim);
    const isSteering = ({ mail }: UserMessage): boolean =>
      mail?.from !== "retinue" && mail?.id !== queued.message.mail?.id;
    return {
      id: this.id,
      agent: queued.name,
      task: queued.delegation.task,
      outcome,
      status,
      text: claim ? claimText(claim) : text,
      ...reviewed,
      result: typed && "value" in typed ? typed.value : undefined,
      observed: { ...observed, refused: [...observed.refused], commands: [...observed.commands] },
      reason: reason ?? misfit,
      modelFailure,
      lastActivity: completed ? undefined : this.lastActivity,
      interrupted,
      person: [...record.person],
      unread: record.mail.filter(isSteering).length || undefined,
      failed: completed ? status === "failed" || misfit !== undefined : outcome !== "stopped",
      model: record.model,
      usage: record.usage,
      workedMs: Math.round(record.workedMs(now())),
    };
  }
}
