import type { Layer } from "../policy/rules.js";
import type { BatchCommand, BatchCounts } from "../protocol/batch.js";
import { type EventOf, LEAD, type Review, type RunEvent } from "../protocol/events.js";
import { addUsage, NO_USAGE, type Usage, type UserMessage } from "../protocol/messages.js";
import { failuresFirst, type Report, type Tally, type TurnResult } from "../protocol/report.js";
import { awaitsLanding, standingOf, tallyOf } from "../protocol/standing.js";
import { AgentRecord } from "./agent-record.js";

export interface OpenTurn {
  ended: Set<string>;
  /** Those that ended and were closed. */
  closed: Tally;
  filesChanged: Set<string>;
}

/** What the record says about a whole run. */
export class RunState {
  /** The limits of the command that the latest prompt called. */
  commandLayers: Layer[] | undefined;
  commandModel: string | undefined;
  readonly lead = new AgentRecord();
  readonly subagents = new Map<string, AgentRecord>();
  /** Subagents' ids by the keys of their delegations. */
  readonly keys = new Map<string, string>();
  /** The keys of the lead's calls whose message has been posted. */
  readonly sent = new Set<string>();
  /** The subagents that have failed, unless the lead has read the report and replied since. */
  readonly unansweredFailures = new Set<string>();
  /** Each role's system prompt, as first used. */
  readonly prompts = new Map<string, { prompt: string; context: string }>();
  /** How many subagents each role has had. */
  readonly instances = new Map<string, number>();
  readonly filesChanged = new Set<string>();
  readonly changed: Omit<EventOf<"settings_changed">, "type" | "at" | "seq"> = {};
  started: EventOf<"run_started"> | undefined;
  batch: { command: BatchCommand; counts?: BatchCounts } | undefined;
  usage: Usage = NO_USAGE;
  title: string | undefined;
  delegations = 0;
  /** The subagents that have been closed and forgotten. */
  readonly #closed: Tally = {};
  #undone: string[] = [];
  lastSeq = 0;
  lastMailId = 0;
  jobsStarted = 0;
  lastRequestId = 0;
  /** The `seq` of the latest `turn_started`, which names the turn's checkpoint. */
  turnSeq = 0;
  hasCollided = false;
  /** A process has died during a call, whose changes no event lists. */
  wasKilledInCall = false;
  turn: OpenTurn | undefined;
  lastTurn: TurnResult | undefined;
  /** The subagent that the latest prompt went straight to. */
  addressee: string | undefined;
  /** Set if the latest turn is a review. */
  review: Review | undefined;

  recordOf(agent: string): AgentRecord | undefined {
    return agent === LEAD ? this.lead : this.subagents.get(agent);
  }

  /** The latest report of each of these subagents that has one. */
  reports(ids: Iterable<string> = this.subagents.keys()): Report[] {
    return failuresFirst([...ids].flatMap((id) => this.subagents.get(id)?.report ?? []));
  }

  /** Those of these subagents whose work the lead has left in their worktrees. Nothing if there are none. */
  unlanded(ids: Iterable<string> = this.subagents.keys()): string[] | undefined {
    const left = [...ids].filter((id) => {
      const { queued, report } = this.subagents.get(id) ?? {};
      return queued?.reportsBy !== "host" && report && awaitsLanding(report);
    });
    return left.length > 0 ? left : undefined;
  }

  standings(ids: Iterable<string> = this.subagents.keys(), closed = this.#closed): Tally {
    const reports = [...ids].map((id) => this.subagents.get(id)?.report);
    return tallyOf(
      reports.map((report) => (report ? standingOf(report) : "unfinished")),
      { ...closed },
    );
  }

  /** The files that an undo has left as they were before the run. Nothing if there are none. */
  get undone(): string[] | undefined {
    const files = this.#undone.filter((path) => !this.filesChanged.has(path));
    return files.length > 0 ? files : undefined;
  }

  get isUnfinished(): boolean {
    if (this.batch) return this.batch.counts?.left !== 0;
    return this.turn !== undefined || [...this.subagents.values()].some(({ report }) => !report || report.interrupted);
  }

  /** `offset` is where the journal holds the event. */
  apply(event: RunEvent, offset?: number): void {
    this.lastSeq = event.seq;
    this.#applyToRun(event);
    const isLeads = event.type === "turn_started" || event.type === "turn_ended";
    const agent = isLeads ? LEAD : "agent" in event ? event.agent : undefined;
    const record = agent === undefined ? undefined : this.recordOf(agent);
    record?.apply(event);
    if (record && event.type === "work_settled") record.settledIn = this.turnSeq;
    if (offset !== undefined) record?.offsets.push(offset);
  }

  #applyToRun(event: RunEvent): void {
    switch (event.type) {
      case "run_started":
        this.started = event;
        break;
      case "batch_started":
        this.title ??= event.command.task;
        this.batch = { ...this.batch, command: event.command };
        break;
      case "batch_progress":
        if (this.batch) this.batch.counts = event.counts;
        if (event.usage) this.usage = addUsage(this.usage, event.usage);
        break;
      case "run_resumed":
        if (this.started && event.settings) this.started = { ...this.started, settings: event.settings };
        for (const record of [this.lead, ...this.subagents.values()]) {
          this.wasKilledInCall ||= record.calls.length > 0;
          record.apply(event);
        }
        break;
      case "role_recorded":
        this.prompts.set(event.role, event);
        break;
      case "settings_changed":
        this.changed.sandbox = event.sandbox ?? this.changed.sandbox;
        this.changed.plan = event.plan ?? this.changed.plan;
        this.changed.check = event.check ?? this.changed.check;
        this.changed.model = event.model ?? this.changed.model;
        this.changed.effort = event.effort ?? this.changed.effort;
        break;
      case "turn_started":
        this.title ??= event.prompt;
        this.turnSeq = event.seq;
        this.addressee = event.to;
        this.review = event.review;
        // A turn without a prompt takes up the last one.
        if (event.prompt) [this.commandLayers, this.commandModel] = [event.layers, event.model];
        this.turn = { ended: new Set(), closed: {}, filesChanged: new Set() };
        this.#posted(event.message);
        break;
      case "turn_ended": {
        const { type: _, at: __, seq: ___, ...result } = event;
        // Release 0.1.0 recorded no standings.
        this.lastTurn = { ...result, standings: result.standings ?? tallyOf(result.reports.map(standingOf)) };
        for (const path of result.filesChanged) this.filesChanged.add(path);
        this.turn = undefined;
        break;
      }
      case "rewound":
        this.turn = this.lastTurn = undefined;
        break;
      case "agent_queued":
        this.#queued(event);
        break;
      case "mail_posted":
        this.#posted(event.message);
        break;
      case "request_opened":
        this.lastRequestId = event.request.id;
        break;
      case "reply":
        this.usage = addUsage(this.usage, event.usage);
        if (event.agent === LEAD) this.#leadReplied();
        break;
      case "summarised":
        this.usage = addUsage(this.usage, event.usage);
        break;
      case "job_started":
        this.jobsStarted++;
        break;
      case "job_ended":
      case "tool_ended":
        this.#called(event);
        break;
      case "agent_ended":
        this.turn?.ended.add(event.agent);
        if (event.report.failed) this.unansweredFailures.add(event.agent);
        break;
      case "work_settled":
        // The call that landed them may have been killed before its result.
        for (const path of event.files ?? [])
          for (const files of [this.filesChanged, this.turn?.filesChanged]) files?.add(path);
        break;
      case "changes_undone":
        for (const path of this.#undone) this.filesChanged.add(path);
        this.#undone = event.files;
        for (const path of event.files)
          for (const files of [this.filesChanged, this.turn?.filesChanged]) files?.delete(path);
        break;
      case "agent_closed":
        for (const tally of [this.#closed, this.turn?.ended.has(event.agent) ? this.turn.closed : undefined])
          tallyOf(this.reports([event.agent]).map(standingOf), tally);
        this.keys.delete(this.subagents.get(event.agent)?.queued?.key ?? "");
        this.subagents.delete(event.agent);
        this.unansweredFailures.delete(event.agent);
        this.turn?.ended.delete(event.agent);
    }
  }

  #queued(event: EventOf<"agent_queued">): void {
    const { agent, name, key, delegation } = event;
    this.title ??= delegation.task;
    this.delegations++;
    this.subagents.set(agent, new AgentRecord(event));
    this.instances.set(name, (this.instances.get(name) ?? 0) + 1);
    if (key !== undefined) this.keys.set(key, agent);
    this.#posted(event.message);
    const replaced = this.subagents.get(delegation.retryOf ?? "");
    if (replaced?.report) replaced.report = { ...replaced.report, failed: false };
  }

  #leadReplied(): void {
    for (const id of this.unansweredFailures) {
      const isUnread = this.subagents.get(id)?.unheard || this.lead.mail.some(({ mail }) => mail?.report === id);
      if (!isUnread) this.unansweredFailures.delete(id);
    }
  }

  #called({ agent, facts }: EventOf<"tool_ended" | "job_ended">): void {
    if (facts?.collisions) this.hasCollided = true;
    for (const id of facts?.reports ?? []) this.#heard(id);
    // What changes in a worktree reaches the checkout only when it is applied.
    if (!facts || this.recordOf(agent)?.worktree) return;
    for (const path of [...(facts.changed ?? []), ...(facts.changedMeanwhile ?? [])]) {
      this.filesChanged.add(path);
      this.turn?.filesChanged.add(path);
    }
  }

  #posted(message: UserMessage | undefined): void {
    if (!message?.mail) return;
    this.lastMailId = message.mail.id;
    if (message.mail.call) this.sent.add(message.mail.call);
    if (message.mail.report) this.#heard(message.mail.report);
  }

  #heard(id: string): void {
    const record = this.subagents.get(id);
    if (record) record.unheard = false;
  }
}
