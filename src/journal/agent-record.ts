import { hash } from "node:crypto";
import { SUBMIT_REPORT } from "../protocol/actor.js";
import type { Facts, Request, SandboxMode } from "../protocol/calls.js";
import type { EventOf, RunEvent } from "../protocol/events.js";
import { addUsage, NO_USAGE, type Usage, type UserMessage } from "../protocol/messages.js";
import type { CheckFindings, Claim, Observed, Report, WorkFate } from "../protocol/report.js";

const noneObserved = (): Observed => ({ calls: 0, refused: [], filesChanged: [], commands: [], changedMeanwhile: [] });

function addNew(list: string[], paths: string[] | undefined): string[] {
  return paths?.length ? [...new Set([...list, ...paths])] : list;
}

/** What the record says about one agent. Live and on resume it comes from the same events, so the two agree. */
export class AgentRecord {
  /** The jobs of whose end it has not heard. */
  jobs: { job: string; command: string }[] = [];
  /** Where its records lie in the journal. */
  readonly offsets: number[] = [];
  /** Its mailbox: what has been posted, and is not yet in its conversation. */
  mail: UserMessage[] = [];
  usage: Usage = NO_USAGE;
  observed = noneObserved();
  readonly person: string[] = [];
  model = "";
  worktree: Report["worktree"];
  fate: WorkFate | undefined;
  /** The `seq` of the turn in which, or after which, its work met that fate. */
  settledIn = 0;
  landedFiles: string[] = [];
  /** When it first started; for the lead, when the turn did. */
  beganAt = 0;
  /** The assignment's latest check, unless it has worked on since that passed. */
  checked: CheckFindings = {};
  /** How often a failed check has gone back to it in this assignment. */
  checkReturns = 0;
  isChecking = false;
  /** The mode that it first started in, or was last told of. */
  knownSandbox: SandboxMode | undefined;
  /** These four count for the assignment at hand: the task, or a follow-up. */
  turns = 0;
  restarts = 0;
  claim: Claim | undefined;
  lastText = "";
  /** Set while it has no assignment. */
  report: Report | undefined;
  /** The report is for the lead, who has not been given it. */
  unheard = false;
  /** The calls at work, each with its tool and subject. */
  calls: { key: string; activity: string; started: EventOf<"tool_started"> }[] = [];
  requests: Request[] = [];
  /** Set from the start of a model request until its reply; says why, if it is being held back. */
  asking: { waiting?: string } | undefined;
  isRunning = false;
  hasHistory = false;
  /** How many of its assignments have ended. */
  reports = 0;
  /** By topic, a digest of the latest note. */
  #notes: Map<string, string> | undefined;
  #workedMs = 0;
  #lastAt = 0;

  /** The lead has no `queued`. */
  constructor(readonly queued?: EventOf<"agent_queued">) {}

  /** Clocks stop while it is queued or waits for a person or a check. */
  get isWorking(): boolean {
    return this.isRunning && this.requests.length === 0 && !this.isChecking;
  }

  get activity(): string | undefined {
    if (this.requests.length > 0) return "waiting for the person";
    if (this.isChecking) return `check: ${this.calls.at(-1)?.started.subject ?? "waiting"}`;
    return this.asking ? (this.asking.waiting ?? "waiting for the model") : this.calls.at(-1)?.activity;
  }

  workedMs(now: number): number {
    return this.#workedMs + (this.isWorking ? now - this.#lastAt : 0);
  }

  /** Whether the latest note on a topic has this text. Nothing, if there has been none. */
  wasTold(topic: string, text: string): boolean | undefined {
    const digest = this.#notes?.get(topic);
    return digest === undefined ? undefined : digest === hash("sha1", text);
  }

  apply(event: RunEvent): void {
    // The time between a kill and a resume was not work.
    if (event.type !== "run_resumed") this.#workedMs = this.workedMs(event.at);
    this.#lastAt = event.at;
    switch (event.type) {
      case "turn_started":
        this.observed = noneObserved();
        this.beganAt = event.at;
        this.#assign();
        if (event.message) this.mail.push(event.message);
        break;
      case "agent_queued":
        this.model = event.model;
        this.mail.push(event.message);
        break;
      case "mail_posted":
        if (this.report && !this.report.interrupted) this.#assign();
        this.mail.push(event.message);
        this.#noteTopic(event.message);
        if (event.message.mail?.from === "person") this.person.push(`said: ${event.message.text}`);
        break;
      case "agent_started":
        this.isRunning = true;
        this.report = undefined;
        this.model = event.model;
        this.worktree = event.worktree;
        this.fate = undefined;
        this.beganAt ||= event.at;
        this.knownSandbox ??= event.sandbox;
        break;
      case "input":
        this.mail = this.mail.filter((message) => message.mail?.id !== event.message.mail?.id);
        if (event.message.mail) this.claim = undefined;
        else this.#noteTopic(event.message);
        this.knownSandbox = event.sandbox ?? this.knownSandbox;
        this.hasHistory = true;
        break;
      case "model_requested":
        this.asking = {};
        break;
      case "model_waiting":
        this.asking = { waiting: event.reason };
        break;
      case "text":
      case "reasoning":
        if (this.asking?.waiting) this.asking = {};
        break;
      case "reply":
        this.asking = undefined;
        this.usage = addUsage(this.usage, event.usage);
        this.turns++;
        if (this.checked.check?.passed) this.checked = {};
        this.lastText = event.message.text || this.lastText;
        break;
      case "summarised":
        this.usage = addUsage(this.usage, event.usage);
        break;
      case "tool_started":
        this.calls.push({ key: event.call, activity: `${event.tool} ${event.subject}`.trim(), started: event });
        break;
      case "tool_ended":
        this.calls = this.calls.filter(({ key }) => key !== event.call);
        if (event.tool !== SUBMIT_REPORT) this.observed.calls++;
        if (event.facts) this.#observe(event.facts);
        break;
      case "job_started":
        this.jobs = [...this.jobs, event];
        break;
      case "job_ended":
        if (!event.withAgent) this.jobs = this.jobs.filter(({ job }) => job !== event.job);
        this.#observe(event.facts);
        break;
      case "request_opened":
        this.requests.push(event.request);
        break;
      case "request_closed":
        this.#closeRequest(event);
        break;
      case "check_started":
        this.isChecking = true;
        break;
      case "check_ended":
        this.isChecking = false;
        this.checked = { check: event.check, checkNotes: event.checkNotes, checkOutput: event.checkOutput };
        if (event.returned) this.checkReturns++;
        break;
      case "work_settled":
        this.worktree = event.worktree;
        this.fate = event.fate;
        this.landedFiles = event.files ?? [];
        this.report &&= { ...this.report, worktree: event.worktree, fate: event.fate };
        break;
      case "report_submitted":
        this.claim = event.claim;
        break;
      case "agent_restarted":
        this.restarts++;
        this.#halt();
        break;
      case "agent_ended":
        this.report = event.report;
        this.worktree = event.report.worktree;
        if (!event.report.interrupted) this.reports++;
        this.unheard = this.queued?.reportsBy !== "host" && !event.report.interrupted;
        this.#halt();
        break;
      case "run_resumed":
        for (const { started } of this.calls) if (!started.repeatable) this.#cutOff(started);
        this.#halt();
        break;
      case "rewound":
        this.mail = [];
        this.#halt();
        break;
      case "turn_ended":
        this.#halt();
    }
  }

  #noteTopic({ topic, text }: UserMessage): void {
    if (topic) this.#notes = (this.#notes ?? new Map()).set(topic, hash("sha1", text));
  }

  #assign(): void {
    this.checked = {};
    this.turns = this.restarts = this.checkReturns = this.#workedMs = 0;
    this.claim = this.report = undefined;
    this.lastText = "";
    this.unheard = false;
  }

  #halt(): void {
    this.isRunning = this.isChecking = false;
    this.asking = undefined;
    this.calls = [];
    this.requests = [];
  }

  /** A call that the process died in has no result and is not made again, but it was made. */
  #cutOff({ verdicts }: EventOf<"tool_started">): void {
    const command = verdicts.find(({ key }) => key === "bash")?.subject;
    this.observed.calls++;
    if (command !== undefined) this.observed.commands.push({ command, exitCode: null });
  }

  #observe({ changed, changedMeanwhile, collisions, command, refusal }: Facts): void {
    const { observed } = this;
    observed.filesChanged = addNew(observed.filesChanged, changed);
    observed.changedMeanwhile = addNew(observed.changedMeanwhile, changedMeanwhile);
    if (collisions) observed.collisions = addNew(observed.collisions ?? [], collisions);
    if (command) observed.commands.push(command);
    if (refusal) observed.refused.push(refusal);
  }

  #closeRequest({ id, answer, by }: EventOf<"request_closed">): void {
    const request = this.requests.find((open) => open.id === id);
    this.requests = this.requests.filter((open) => open !== request);
    if (!request || !answer || by !== "person") return;
    const subject = request.kind === "question" ? request.question : `${request.tool} ${request.subject}`;
    if (answer.decision === "reply") this.person.push(`answered "${subject}": ${answer.text}`);
    else if (answer.decision !== "no") this.person.push(`approved: ${subject}`);
    else this.person.push(`refused: ${subject}${answer.reason ? ` (${answer.reason})` : ""}`);
  }
}
