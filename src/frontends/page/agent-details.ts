// All that the page shows of one agent, within its size budget.
import { shownPath } from "../../base/paths.js";
import { type CommandRecord, type EventOf, type Evidence, LEAD, type Report, type RunEvent } from "../../index.js";
import type { AgentSummary } from "../state.js";
import type { Claimed, EvidenceView, PageAgent, RefusalView } from "./data.js";
import type { Candidate } from "./selection.js";
import { type HeadAndTail, NAME_BYTES, type Truncator } from "./size-budget.js";
import { Lane, type RunTimeline } from "./timeline.js";
import { Transcript } from "./transcript.js";

const MOST_TEXT_BYTES = 64 << 10;
const LEAST_TEXT_BYTES = 300;

export interface SizeBudget {
  /** For its transcript. Each of its lists and texts gets a part of as much again. */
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
  readonly #commands: HeadAndTail<CommandRecord>;
  readonly #refusedAt: number[] = [];
  readonly #listBytes: number;
  readonly #textBytes: number;
  #brief: Pick<PageAgent, "task" | "retryOf" | "facts"> = { task: "", facts: [] };
  #result: Pick<PageAgent, "outcome" | "reason" | "claimed" | "facts"> = { facts: [] };

  constructor(
    { agent, bytes }: Candidate,
    private readonly timeline: RunTimeline,
    private readonly truncator: Truncator,
    private readonly budget: SizeBudget,
    private readonly root: string,
  ) {
    this.#agent = agent;
    // An agent that fits has nothing cut, however its bytes are spread.
    const parts = bytes <= budget.bytes ? 1 : 8;
    this.#listBytes = budget.bytes / parts;
    this.#textBytes = Math.floor(
      Math.min(MOST_TEXT_BYTES, Math.max(LEAST_TEXT_BYTES, this.#listBytes / Math.min(parts, 2))),
    );
    this.#lane = new Lane(agent.id, timeline, budget.spans);
    this.#transcript = new Transcript(truncator, budget.bytes, this.#textBytes);
    this.#refused = truncator.list(this.#listBytes);
    this.#commands = truncator.list(this.#listBytes);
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
        if (this.#agent.id !== LEAD) this.#result = { facts: [] };
        break;
      case "agent_started":
        if (this.timeline.state.busy.has(this.#agent.id)) this.#result = { facts: [] };
        break;
      case "tool_ended":
        this.#observe(event);
        break;
      case "agent_ended":
        this.#reported(event.report);
        break;
      case "turn_ended": {
        if (this.#result.outcome) break;
        const { outcome, reason, answer } = event;
        const claimed = { text: this.#text(answer), evidence: this.#list<EvidenceView>([]), remarks: [] };
        this.#result = { outcome, reason: reason && this.#text(reason), claimed, facts: [] };
      }
    }
  }

  finish(): PageAgent {
    const { id, role, model, standing, retriedBy, restarts, usage, calls, refusals, unsupported } = this.#agent;
    const lane = this.#lane;
    lane.paintUntil(this.timeline.now);
    const restartFacts = this.#labelled([["Restarts", restarts > 0 && String(restarts)]]);
    const paths = (set: Set<string>) => this.#list([...set].map((path) => this.#literal(path)));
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
      facts: [...this.#brief.facts, ...restartFacts, ...this.#result.facts],
      spans: lane.spans,
      coarse: lane.coarse,
      phaseMs: lane.phaseMs.map(Math.round),
      refusedAt: this.#refusedAt,
      refused: this.#refused.excerpt,
      commands: this.#commands.excerpt,
      filesChanged: paths(this.#agent.filesChanged),
      changedMeanwhile: paths(this.#agent.changedMeanwhile),
      transcript: this.#transcript.finish(),
    };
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

  #observe({ facts = {} }: EventOf<"tool_ended">): void {
    const { refusal, command } = facts;
    if (command) this.#commands.add({ ...command, command: this.#literal(command.command) });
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
    this.#result = {
      outcome,
      reason: reason && this.#text(reason),
      claimed: this.#claimed(report),
      facts: this.#labelled([
        ["Last activity", lastActivity],
        ["Worktree", worktree && `${worktree.path} (branch ${worktree.branch})`],
      ]),
    };
  }

  #claimed({ claim, status, text, unsupported }: Report): Claimed {
    const shown = ({ file, line, command, exitCode, note, unsupported }: Evidence): EvidenceView => {
      const place = file && `${file}${line === undefined ? "" : `:${line}`}`;
      const ran = command && `${command}${exitCode === undefined ? "" : ` (exit ${exitCode})`}`;
      const cites = this.#literal([place, ran].filter(Boolean).join(", "));
      return { cites, note: note && this.#text(note), unsupported: unsupported && this.#text(unsupported) };
    };
    // The report's own list also has what was cited in prose.
    const evidence = [...unsupported, ...(claim?.evidence ?? []).filter((piece) => !piece.unsupported)];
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
