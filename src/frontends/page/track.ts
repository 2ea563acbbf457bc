import { LEAD, type RunEvent } from "../../index.js";
import type { Clock } from "./clock.js";
import { PHASES, type Phase, type Span } from "./data.js";
import { callIdOf } from "./transcript.js";

const WAITING_TOOLS = new Set(["delegate_to_agent", "wait_for_agents", "run_batch"]);

const lengthOf = ([, from, to]: Span): number => to - from;

/** One agent's lane on the timeline. Model requests are recorded only by their replies, so the rest is inferred. */
export class Track {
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

  constructor(
    private readonly agent: string,
    private readonly clock: Clock,
    private readonly mostSpans: number,
  ) {}

  get isUnfinished(): boolean {
    return this.#state !== "idle" || this.#resumedAt !== undefined;
  }

  apply(event: RunEvent): void {
    const { now } = this.clock;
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
    else if (last && lengthOf(last) < this.#grain && from - last[2] < this.#grain) {
      if (lengthOf(span) > lengthOf(last)) last[0] = phase;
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
        if (this.clock.busy.has(this.agent)) this.#state = "running";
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
      case "request_opened":
        this.#requests++;
        break;
      case "request_closed":
        this.#requests = Math.max(0, this.#requests - 1);
        break;
      case "agent_ended":
      case "turn_ended":
        this.#state = "idle";
        this.#resumedAt = event.type === "agent_ended" && event.report.interrupted ? this.clock.now : undefined;
        if (this.#resumedAt !== undefined) break;
        this.#answered = true;
        this.#calls.clear();
        break;
      case "run_resumed":
      case "run_ended":
        if (this.isUnfinished) this.#resumedAt = this.clock.now;
        this.#state = "idle";
        this.#requests = 0;
    }
  }

  #current(event: RunEvent): Phase | undefined {
    if (this.#state !== "running") return this.#state === "queued" ? "queued" : undefined;
    if (this.#requests > 0) return "person";
    for (const tool of this.#calls.values()) if (!WAITING_TOOLS.has(tool)) return "tools";
    if (this.#calls.size > 0) return "subagents";
    if (!this.#answered) return "model";
    // A lead that has answered cannot end while its subagents work.
    return this.agent === LEAD && event.type !== "agent_started" && this.clock.busy.size > 1 ? "subagents" : "other";
  }
}
