import { LEAD, type RunEvent } from "../../index.js";
import { callIdOf, type ViewState } from "../state.js";
import { type Break, PHASES, type Phase, type Span } from "./data.js";

const MOST_BREAKS = 200;
const NOTABLE_IDLE_MS = 1000;
const WAITING_TOOLS = new Set(["delegate_to_agent", "wait_for_agents", "run_batch"]);

const durationOf = ([, from, to]: Span): number => to - from;

/** The run's time, which stops while no agent has work: between turns, and from a kill to its resume. */
export class RunTimeline {
  now = 0;
  readonly breaks: Break[] = [];
  #lastAt: number | undefined;
  #isIdle = true;
  #idleMs = 0;

  /** `state` gets each event before the timeline does. */
  constructor(readonly state: ViewState) {}

  /** Moves on to a time since the epoch. */
  advance(at: number): void {
    const passed = Math.max(0, at - (this.#lastAt ?? at));
    this.#lastAt = at;
    if (this.#isIdle) this.#idleMs += passed;
    else this.now += passed;
  }

  apply(event: RunEvent): void {
    const { busy, turns } = this.state;
    if (event.type === "run_resumed") this.#isIdle = true;
    this.advance(event.at);
    this.#isIdle = busy.size === 0;
    if (event.type === "run_resumed") this.#mark("Resumed");
    else if (event.type === "turn_started" && turns > 1) this.#mark(`Turn ${turns}`);
    else if (!this.#isIdle && this.#idleMs >= NOTABLE_IDLE_MS && this.now > 0) this.#mark("Idle");
    if (!this.#isIdle) this.#idleMs = 0;
  }

  #mark(label: string): void {
    const last = this.breaks.at(-1);
    if (last?.at === this.now) {
      last.idleMs += this.#idleMs;
      if (label !== "Idle") last.label = last.label === "Idle" ? label : `${last.label}, ${label}`.slice(-100);
    } else if (this.breaks.length < MOST_BREAKS) this.breaks.push({ at: this.now, label, idleMs: this.#idleMs });
    this.#idleMs = 0;
  }
}

/** One agent's lane on the timeline. Model requests are recorded only by their replies, so the rest is inferred. */
export class Lane {
  readonly phaseMs = PHASES.map(() => 0);
  spans: Span[] = [];
  coarse = false;
  /** Spans shorter than this are merged with the next. */
  #grain = 0;
  #phase: Phase | undefined;
  #since = 0;
  #state: "idle" | "queued" | "running" = "idle";
  /** Set while it is cut short: if it starts again, it has been queued since then. */
  #resumedAt: number | undefined;
  /** It has nothing to ask the model until more input comes. */
  #answered = true;
  /** By id, the tools of the calls that have no result yet. */
  readonly #calls = new Map<string, string>();
  #requests = 0;
  #isChecking = false;

  constructor(
    private readonly agent: string,
    private readonly timeline: RunTimeline,
    private readonly mostSpans: number,
  ) {}

  get isUnfinished(): boolean {
    return this.#state !== "idle" || this.#resumedAt !== undefined;
  }

  apply(event: RunEvent): void {
    const { now } = this.timeline;
    if (event.type === "reply") {
      this.paintUntil(now - event.ms);
      this.#phase = "model";
    } else if (event.type === "agent_started" && this.#resumedAt !== undefined) {
      this.#since = this.#resumedAt;
      this.#phase = "queued";
    }
    this.paintUntil(now);
    this.#change(event);
    this.#phase = this.#current(event);
  }

  paintUntil(to: number): void {
    const from = this.#since;
    if (to <= from) return;
    this.#since = to;
    if (!this.#phase) return;
    const phase = PHASES.indexOf(this.#phase);
    this.phaseMs[phase] = (this.phaseMs[phase] ?? 0) + to - from;
    this.#add([phase, Math.round(from), Math.round(to)]);
    while (this.spans.length > this.mostSpans) {
      const { spans } = this;
      this.coarse = true;
      this.#grain = Math.max(2, this.#grain * 2);
      this.spans = [];
      for (const span of spans) this.#add(span);
    }
  }

  #add(span: Span): void {
    const [phase, from, to] = span;
    const last = this.spans.at(-1);
    if (from === to) return;
    if (last?.[0] === phase && last[2] === from) last[2] = to;
    else if (last && durationOf(last) < this.#grain && from - last[2] < this.#grain) {
      if (durationOf(span) > durationOf(last)) last[0] = phase;
      last[2] = to;
    } else this.spans.push(span);
  }

  #change(event: RunEvent): void {
    switch (event.type) {
      case "agent_queued":
      case "mail_posted":
        if (this.#state === "idle" && this.agent !== LEAD) this.#state = "queued";
        break;
      case "agent_started":
        this.#resumedAt = undefined;
        this.#isChecking = false;
        if (this.timeline.state.busy.has(this.agent)) this.#state = "running";
        break;
      case "input":
        this.#answered = false;
        this.#calls.clear();
        break;
      case "reply":
        this.#calls.clear();
        for (const { id, name } of event.message.calls) this.#calls.set(id, name);
        this.#answered = this.#calls.size === 0;
        break;
      case "tool_ended":
        this.#calls.delete(callIdOf(event.call));
        break;
      case "report_submitted":
        this.#answered = true;
        break;
      case "check_started":
      case "check_ended":
      case "agent_restarted":
        this.#isChecking = event.type === "check_started";
        break;
      case "request_opened":
        this.#requests++;
        break;
      case "request_closed":
        this.#requests = Math.max(0, this.#requests - 1);
        break;
      case "agent_ended":
      case "turn_ended":
        this.#state = "idle";
        this.#resumedAt = event.type === "agent_ended" && event.report.interrupted ? this.timeline.now : undefined;
        if (this.#resumedAt !== undefined) break;
        this.#answered = true;
        this.#calls.clear();
        break;
      case "run_resumed":
      case "run_ended":
        if (this.isUnfinished) this.#resumedAt = this.timeline.now;
        this.#state = "idle";
        this.#requests = 0;
    }
  }

  #current(event: RunEvent): Phase | undefined {
    if (this.#state !== "running") return this.#state === "queued" ? "queued" : undefined;
    if (this.#requests > 0) return "person";
    if (this.#isChecking) return "tools";
    for (const tool of this.#calls.values()) if (!WAITING_TOOLS.has(tool)) return "tools";
    if (this.#calls.size > 0) return "subagents";
    if (!this.#answered) return "model";
    // A lead that has answered cannot end while its subagents work.
    return this.agent === LEAD && event.type !== "agent_started" && this.timeline.state.busy.size > 1
      ? "subagents"
      : "other";
  }
}
