import { mkdirSync } from "node:fs";
import type { AgentDefinition } from "../agents/definition.js";
import { briefFor } from "../agents/task.js";
import { resultCheckOf } from "../api/result-check.js";
import { now } from "../base/clock.js";
import type { AgentRecord } from "../journal/agent-record.js";
import type { Ending } from "../protocol/actor.js";
import type { EventOf } from "../protocol/events.js";
import type { UserMessage } from "../protocol/messages.js";
import { type CheckFindings, type Claim, checkText, type Report, type Status } from "../protocol/report.js";
import { timeAndTurnsOf } from "../roles/rights.js";
import { forgetSeen } from "../tools/files/versions.js";
import type { RunSlots } from "./admission.js";
import { Agent, type AgentParts } from "./agent.js";
import { distinct } from "./checks/commands.js";
import { review } from "./evidence/review.js";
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

  get checks(): string[] {
    const { turn, addressee, changed } = this.parts.recorder.state;
    // A prompt that goes straight to a subagent takes the lead's check along.
    const ofRun = turn && addressee === this.id && changed.check;
    return distinct([this.queued.delegation.check, ofRun, this.#definition?.check]);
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
      if (isolated) await this.#enterWorktree(signal);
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

  /** Puts work that was kept or discarded into a worktree again, unless its own has stayed. */
  async restoreWorktree(signal: AbortSignal): Promise<void> {
    const { isInPlace, newWorktree } = await import("./own-worktree.js");
    const earlier = this.record.worktree;
    const worktree =
      earlier && isInPlace(earlier) ? earlier : (await newWorktree(this, this.parts, signal, earlier)).worktree;
    this.worktree = worktree;
    this.parts.recorder.record({ type: "work_settled", agent: this.id, worktree });
  }

  async #enterWorktree(signal: AbortSignal): Promise<void> {
    const { isInPlace, newWorktree } = await import("./own-worktree.js");
    let absent: string[] = [];
    if (!this.worktree || !isInPlace(this.worktree)) {
      const kept = this.record.fate === "kept" ? this.worktree : undefined;
      ({ worktree: this.worktree, absent } = await newWorktree(this, this.parts, signal, kept));
    }
    const { cwd, checkout } = this.scope;
    // An empty or ignored folder is not checked out.
    mkdirSync(cwd, { recursive: true });
    const where = `You work in a git worktree of your own, on the branch ${this.worktree.branch}. Current folder: ${cwd}; use relative paths. The main checkout, ${checkout}, has none of your changes, so run nothing there.`;
    this.note("your worktree", where);
    if (absent.length > 0) {
      const names = JSON.stringify(absent.slice(0, 20));
      this.note("absent files", `These git-ignored paths were too large to copy. Read them in the checkout: ${names}`);
    }
  }

  async #leaveWorktree(worktree: NonNullable<Report["worktree"]>, report: Report): Promise<void> {
    const { fate } = this.record;
    // It never started on this assignment, so its earlier work is as it was.
    if (fate && worktree.path === this.record.worktree?.path) return void Object.assign(report, { worktree, fate });
    const { leaveWorktree } = await import("./own-worktree.js");
    const { kept, filesChanged, onlyIgnored } = await leaveWorktree(this, worktree, report.outcome === "completed");
    report.worktree = this.worktree = kept ? worktree : undefined;
    report.onlyIgnored = onlyIgnored;
    report.observed.filesChanged = [...new Set([...report.observed.filesChanged, ...filesChanged])];
  }

  /** One that was cut short before its check has not passed it. */
  #checkFindings({ outcome }: Ending): CheckFindings {
    const { checked, observed } = this.record;
    if (checked.check || outcome === "completed" || outcome === "stopped") return checked;
    const [command] = distinct([...this.checks, observed.filesChanged.length > 0 && this.config.check]);
    return command ? { check: { command, passed: false, exitCode: null } } : {};
  }

  /** What a command had changed when the process was killed is in no call's result. */
  async #addRecoveredChanges(): Promise<void> {
    const { observed } = this.record;
    if (!observed.commands.some(({ exitCode }) => exitCode === null)) return;
    // Loading it finishes what the killed process left open.
    await this.workspace.tracker();
    const { netChangesOf } = await import("../changes/net-changes.js");
    const { changed } = netChangesOf(this.workspace.stateDir, this.owner.run)(({ agent }) => agent === this.id);
    observed.filesChanged = [...new Set([...observed.filesChanged, ...changed])];
  }

  async #reportOn(ending: Ending): Promise<Report> {
    const { outcome, text, reason, modelFailure, interrupted } = ending;
    const { record, queued } = this;
    const { claim, observed } = record;
    const completed = outcome === "completed";
    if (this.parts.recorder.state.wasKilledInCall && !this.worktree) await this.#addRecoveredChanges().catch(() => {});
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
    const findings = interrupted ? {} : this.#checkFindings(ending);
    const failedCheck = findings.check?.passed === false ? `Not done: ${checkText(findings.check)}.` : undefined;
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
      ...findings,
      reason: reason ?? misfit ?? failedCheck,
      modelFailure,
      lastActivity: completed ? undefined : this.lastActivity,
      interrupted,
      person: [...record.person],
      unread: record.mail.filter(isSteering).length || undefined,
      failed:
        failedCheck !== undefined || (completed ? status === "failed" || misfit !== undefined : outcome !== "stopped"),
      model: record.model,
      usage: record.usage,
      workedMs: Math.round(record.workedMs(now())),
    };
  }
}
