// All that the page shows of one agent, within its size budget.
import { shownPath } from "../../base/paths.js";
import { oneLine } from "../../base/text.js";
import { type EventOf, type Evidence, LEAD, type Report, type RunEvent } from "../../index.js";
import type { CommandRecord } from "../../protocol/calls.js";
import type { CheckFindings } from "../../protocol/report.js";
import { type AgentSummary, hasFailed, isCheckCall } from "../state.js";
import { statusText, workText } from "../wording.js";
import type { CheckView, Claimed, CommandView, EvidenceView, PageAgent, RefusalView } from "./data.js";
import { type HeadAndTail, NAME_BYTES, type Truncator } from "./size-budget.js";
import { Lane, type RunTimeline } from "./timeline.js";
import { Transcript } from "./transcript.js";

const MOST_TEXT_BYTES = 64 << 10;
const LEAST_TEXT_BYTES = 300;

export interface AgentAllowance {
  /** For its transcript. Each of its lists gets an eighth as much, and each text a quarter. */
  bytes: number;
  spans: number;
}

type Labelled = [label: string, text: string | false | undefined];

export class AgentDetails {
  /** As it stands after the last event. */
  readonly #agent: AgentSummary;
  readonly #lane: Lane;
  readonly #transcript: Transcript;
  readonly #refused: HeadAndTail<RefusalView>;
  readonly #failedCommands: HeadAndTail<CommandView>;
  readonly #passedCommands: HeadAndTail<CommandView>;
  readonly #refusedAt: number[] = [];
  readonly #listBytes: number;
  readonly #textBytes: number;
  #check: CheckView | undefined;
  #landingCheck: CheckView | undefined;
  #unchecked = 0;
  /** By key, the commands that have no result yet. */
  readonly #running = new Map<string, string>();
  #returns = 0;
  #work: string | undefined;
  #brief: Pick<PageAgent, "task" | "retryOf" | "facts"> = { task: "", facts: [] };
  #result: Pick<PageAgent, "outcome" | "reason" | "claimed" | "facts"> = { facts: [] };

  constructor(
    agent: AgentSummary,
    private readonly timeline: RunTimeline,
    private readonly truncator: Truncator,
    private readonly budget: AgentAllowance,
    private readonly root: string,
  ) {
    this.#agent = agent;
    this.#listBytes = budget.bytes / 8;
    this.#textBytes = Math.floor(Math.min(MOST_TEXT_BYTES, Math.max(LEAST_TEXT_BYTES, budget.bytes / 4)));
    this.#lane = new Lane(agent.id, timeline, budget.spans);
    this.#transcript = new Transcript(truncator, budget.bytes, this.#textBytes);
    this.#refused = truncator.list(this.#listBytes);
    this.#failedCommands = truncator.list(this.#listBytes);
    this.#passedCommands = truncator.list(this.#listBytes);
  }

  apply(event: RunEvent): void {
    // Every agent gets a resume, but it is a step only for those that were cut short.
    if (event.type !== "run_resumed" || this.#lane.isUnfinished) this.#transcript.apply(event);
    this.#lane.apply(event);
    switch (event.type) {
      case "agent_queued":
        this.#queued(event);
        break;
      case "mail_posted":
        if (this.#agent.id !== LEAD) this.#reopen();
        break;
      case "agent_started":
        if (this.timeline.state.busy.has(this.#agent.id)) this.#reopen();
        break;
      case "check_ended":
        this.#check = this.#viewOf(event, this.#returns);
        if (event.returned) this.#returns++;
        break;
      case "work_settled":
        this.#work = workText(event);
        break;
      case "landing_checked":
        this.#landingCheck = this.#viewOf(event, 0);
        break;
      case "tool_started":
        if (event.tool === "run_shell_command") this.#running.set(event.call, event.subject);
        break;
      case "tool_ended":
        this.#running.delete(event.call);
        this.#observe(event);
        break;
      case "job_ended":
        if (event.facts.command) this.#ran(event.facts.command);
        break;
      case "run_resumed":
        this.#cutOff();
        break;
      case "agent_ended":
        this.#reported(event.report);
        break;
      case "turn_ended": {
        if (this.#result.outcome) break;
        const { outcome, reason, answer } = event;
        this.#check = this.#viewOf(event, this.#returns);
        this.#returns = 0;
        const claimed = { text: this.#text(answer), evidence: this.#list<EvidenceView>([]), remarks: [] };
        this.#result = { outcome, reason: reason && this.#text(reason), claimed, facts: [] };
      }
    }
  }

  finish(brief: string, isUnlanded: boolean): PageAgent {
    const { id, role, model, standing, retriedBy, restarts, usage, calls, refusals, unsupported } = this.#agent;
    const lane = this.#lane;
    if (standing === "unfinished") this.#cutOff();
    lane.paintUntil(this.timeline.now);
    const laterFacts = this.#labelled([
      ["Restarts", restarts > 0 && String(restarts)],
      ["Worktree", this.#work],
    ]);
    return {
      standing,
      usage,
      calls,
      refusals,
      unsupported,
      ...this.#brief,
      ...this.#result,
      id: this.#name(id),
      isLead: id === LEAD,
      role: this.#name(role),
      model: this.#name(model),
      retriedBy: retriedBy && this.#name(retriedBy),
      facts: [...this.#brief.facts, ...laterFacts, ...this.#result.facts],
      spans: lane.spans,
      coarse: lane.coarse,
      phaseMs: lane.phaseMs.map(Math.round),
      refusedAt: this.#refusedAt,
      refused: this.#refused.excerpt,
      brief,
      isUnlanded,
      check: this.#check,
      landingCheck: this.#landingCheck,
      unchecked: this.#unchecked,
      failedCommands: this.#failedCommands.excerpt,
      passedCommands: this.#passedCommands.excerpt,
      changedMeanwhile: this.#list([...this.#agent.changedMeanwhile].map((path) => this.#literal(path))),
      transcript: this.#transcript.finish(),
    };
  }

  /** A flagged claim stays in view until the next report. */
  #reopen(): void {
    this.#result = { facts: [], claimed: this.#agent.unsupported > 0 ? this.#result.claimed : undefined };
  }

  #viewOf({ check, checkNotes = [], checkOutput }: CheckFindings, returns: number): CheckView | undefined {
    return (
      check && {
        ...check,
        command: this.#literal(check.command),
        returns,
        notes: checkNotes.map((note) => this.#text(note)),
        output: checkOutput && this.#text(checkOutput),
      }
    );
  }

  #queued({ delegation, nickname }: EventOf<"agent_queued">): void {
    const { task, retryOf, readOnly, offline, worktree, timeoutSeconds, maxTokens, owns, reads } = delegation;
    const paths = (list?: string[]) => list && (list.map((path) => shownPath(this.root, path)).join(", ") || "nothing");
    const limits = [
      readOnly && "read-only",
      offline && "offline",
      worktree && "own worktree",
      timeoutSeconds && `${timeoutSeconds} s`,
      maxTokens && `${maxTokens} tokens`,
    ];
    this.#brief = {
      task: this.#text(task),
      retryOf: retryOf && this.#name(retryOf),
      facts: this.#labelled([
        ["Nickname", nickname],
        ["Limits", limits.filter(Boolean).join(", ")],
        ["Owns", paths(owns)],
        ["Reads only", paths(reads)],
      ]),
    };
  }

  #ran(command: CommandRecord, call = ""): void {
    (hasFailed(command) ? this.#failedCommands : this.#passedCommands).add({
      command: this.#literal(command.command),
      status: statusText(command, (part) => oneLine(part, 60)),
      unsandboxed: command.unsandboxed,
      isCheck: isCheckCall(call) || undefined,
    });
  }

  /** The process was killed, and its commands with it. */
  #cutOff(): void {
    for (const [call, command] of this.#running) this.#ran({ command, exitCode: null }, call);
    this.#running.clear();
  }

  #observe({ call, facts = {} }: EventOf<"tool_ended">): void {
    const { refusal, command } = facts;
    if (command) this.#ran(command, call);
    if (!refusal) return;
    const { tool, subject, reason, rule } = refusal;
    this.#refused.add({
      tool: this.#name(tool),
      subject: this.#literal(subject),
      reason: this.#text(reason),
      rule: rule && this.#literal(`${rule.key} "${rule.pattern}" in ${shownPath(this.root, rule.source)}`),
    });
    if (this.#refusedAt.length < this.budget.spans) this.#refusedAt.push(Math.round(this.timeline.now));
  }

  #reported(report: Report): void {
    const { outcome, reason, worktree, lastActivity } = report;
    this.#check = this.#viewOf(report, this.#returns);
    this.#unchecked = report.unchecked?.length ?? 0;
    this.#returns = 0;
    this.#work = worktree && workText(report);
    this.#result = {
      outcome,
      reason: reason && this.#text(reason),
      claimed: this.#claimed(report),
      facts: this.#labelled([["Last activity", lastActivity]]),
    };
  }

  #claimed({ claim, status, text, unsupported, unchecked = [] }: Report): Claimed {
    const shown = ({ file, line, command, exitCode, note, unsupported, unchecked }: Evidence): EvidenceView => {
      const place = file && `${file}${line === undefined ? "" : `:${line}`}`;
      const ran = command && `${command}${exitCode === undefined ? "" : ` (exit ${exitCode})`}`;
      const cites = this.#literal([place, ran].filter(Boolean).join(", "));
      return {
        cites,
        note: note && this.#text(note),
        unsupported: unsupported && this.#text(unsupported),
        unchecked: unchecked && this.#text(unchecked),
      };
    };
    // The report's own lists also have what was cited in prose.
    const evidence = [
      ...unsupported,
      ...unchecked,
      ...(claim?.evidence ?? []).filter((piece) => !piece.unsupported && !piece.unchecked),
    ];
    return {
      status,
      text: this.#text(claim?.conclusion ?? text),
      evidence: this.#list(evidence.map(shown)),
      remarks: this.#labelled([
        ["Impact", claim?.impact],
        ["Suggestion", claim?.suggestion],
        ["Unknowns", claim?.unknowns],
      ]),
    };
  }

  #labelled(pairs: Labelled[]): [string, string][] {
    return pairs.flatMap(([label, text]) => (text ? [[label, this.#text(text)]] : []));
  }

  #list<Item>(items: Item[]) {
    return this.truncator.list(this.#listBytes, items).excerpt;
  }

  #text(text: string): string {
    return this.truncator.text(text, this.#textBytes);
  }

  #literal(text: string): string {
    return this.truncator.literal(text, this.#textBytes);
  }

  #name(name: string): string {
    return this.truncator.literal(name, NAME_BYTES);
  }
}
