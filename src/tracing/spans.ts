import { type Attributes, context, type Span, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import type { Run } from "../api/types.js";
import { now } from "../base/clock.js";
import { DEFAULT_PROVIDER } from "../config/providers.js";
import { type EventOf, LEAD, type RunEvent } from "../protocol/events.js";
import { addUsage, NO_USAGE, type Usage } from "../protocol/messages.js";
import type { Outcome } from "../protocol/report.js";

/** An agent's assignment: a task or a follow-up, or a turn of the lead. */
interface Assignment {
  span: Span;
  model: string;
  usage: Usage;
  request?: Span;
  /** By their keys. */
  calls: Map<string, Span>;
}

function end(span: Span | undefined, at: number, error?: string): void {
  if (error) span?.setAttribute("error.type", error).setStatus({ code: SpanStatusCode.ERROR });
  span?.end(at);
}

/** Being stopped on purpose is no error. */
const errorOf = (outcome: Outcome): string | undefined =>
  outcome === "completed" || outcome === "stopped" ? undefined : outcome;

/** Turns a run's events into spans, under the span that is active when it is made. */
export class RunSpans {
  readonly #tracer = trace.getTracer("retinue");
  readonly #context = context.active();
  readonly #assignments = new Map<string, Assignment>();
  #root: Span | undefined;
  #leadName = LEAD;

  constructor(private readonly run: Run) {
    run.on((event) => this.#heard(event));
  }

  abandon(error: string): void {
    this.#endRun(now(), error);
  }

  #heard(event: RunEvent): void {
    const { at } = event;
    switch (event.type) {
      case "run_started":
      case "run_resumed":
        this.#leadName = this.run.agents()[0]?.name ?? LEAD;
        this.#root = this.#start("invoke_workflow", "retinue", undefined, at, {
          "gen_ai.workflow.name": "retinue",
          "retinue.resumed": event.type === "run_resumed",
        });
        break;
      case "agent_queued":
        this.#assign(event, event.name, this.#assignments.get(LEAD)?.calls.get(event.key ?? ""));
        break;
      case "agent_started": {
        // Its span began when it was queued, unless this is the lead, a follow-up or a resume.
        const assignment = this.#assignments.get(event.agent) ?? this.#assign(event, this.#nameOf(event.agent));
        assignment.model = event.model;
        assignment.span.addEvent("retinue.started", at);
        break;
      }
      case "agent_ended": {
        const { outcome, status, failed, modelFailure } = event.report;
        const error = modelFailure ?? errorOf(outcome) ?? (failed ? "failed" : undefined);
        this.#endAssignment(event.agent, at, error, { "retinue.outcome": outcome, "retinue.status": status });
        break;
      }
      case "turn_ended":
        this.#endAssignment(LEAD, at, errorOf(event.outcome), { "retinue.outcome": event.outcome });
        break;
      case "run_ended":
        this.#root?.setAttributes({
          "retinue.outcome": event.outcome,
          "retinue.subagents.failed": event.reports.filter(({ failed }) => failed).length,
        });
        this.#endRun(at, errorOf(event.outcome));
        break;
      default: {
        const assignment = "agent" in event && this.#assignments.get(event.agent ?? "");
        if (assignment) this.#heardOf(assignment, event);
      }
    }
  }

  #heardOf(assignment: Assignment, event: RunEvent): void {
    const { span, calls, request } = assignment;
    const { at } = event;
    switch (event.type) {
      case "model_requested": {
        end(request, at, "no_reply");
        const model = modelAttributes(assignment.model);
        assignment.request = this.#start("chat", model["gen_ai.request.model"], span, at, model);
        break;
      }
      case "model_waiting":
        request?.addEvent("retinue.waiting", { "retinue.wait_ms": event.waitMs }, at);
        break;
      case "reply":
        request?.setAttributes({ ...usageAttributes(event.usage), "gen_ai.response.finish_reasons": [event.finish] });
        end(request, at);
        assignment.request = undefined;
        assignment.usage = addUsage(assignment.usage, event.usage);
        break;
      case "summarised":
        span.addEvent("retinue.summarised", at);
        assignment.usage = addUsage(assignment.usage, event.usage);
        break;
      case "tool_started":
        calls.set(event.call, this.#startCall(assignment, event, at));
        break;
      case "tool_ended":
        end(calls.get(event.call) ?? this.#startCall(assignment, event, at - event.ms), at, event.error);
        calls.delete(event.call);
        break;
      case "request_opened":
      case "request_closed":
        span.addEvent(`retinue.${event.type}`, at);
        break;
      case "agent_restarted":
        this.#endWork(assignment, at, "interrupted");
        span.addEvent("retinue.restarted", at);
    }
  }

  #start(operation: string, subject: string, parent: Span | undefined, at: number, more: Attributes): Span {
    const attributes = { "gen_ai.operation.name": operation, "gen_ai.conversation.id": this.run.id, ...more };
    const kind = operation === "chat" ? SpanKind.CLIENT : SpanKind.INTERNAL;
    const within = parent ? trace.setSpan(this.#context, parent) : this.#context;
    return this.#tracer.startSpan(`${operation} ${subject}`, { kind, attributes, startTime: at }, within);
  }

  #nameOf(agent: string): string {
    return agent === LEAD ? this.#leadName : agent.slice(0, agent.lastIndexOf("-"));
  }

  #assign({ agent, model, at }: EventOf<"agent_queued" | "agent_started">, name: string, call?: Span): Assignment {
    const attributes = { "gen_ai.agent.name": name, "retinue.agent.id": agent, ...modelAttributes(model) };
    const span = this.#start("invoke_agent", name, call ?? this.#root, at, attributes);
    const assignment = { span, model, usage: NO_USAGE, calls: new Map() };
    this.#assignments.set(agent, assignment);
    return assignment;
  }

  #startCall({ span, calls }: Assignment, event: EventOf<"tool_started" | "tool_ended">, at: number): Span {
    const { call } = event;
    // A name that no tool has is the model's own text.
    const tool = event.type === "tool_ended" && event.error === "unknown_tool" ? "unknown" : event.tool;
    const script = calls.get(call.slice(0, Math.max(0, call.lastIndexOf("/"))));
    return this.#start("execute_tool", tool, script ?? span, at, {
      "gen_ai.tool.name": tool,
      "gen_ai.tool.type": "function",
      "gen_ai.tool.call.id": script ? undefined : call.slice(call.indexOf(":") + 1),
    });
  }

  #endWork(assignment: Assignment, at: number, error: string): void {
    for (const span of [assignment.request, ...assignment.calls.values()]) end(span, at, error);
    assignment.request = undefined;
    assignment.calls.clear();
  }

  #endAssignment(agent: string, at: number, error: string | undefined, attributes: Attributes = {}): void {
    const assignment = this.#assignments.get(agent);
    if (!assignment) return;
    this.#assignments.delete(agent);
    this.#endWork(assignment, at, error ?? "interrupted");
    end(assignment.span.setAttributes({ ...attributes, ...usageAttributes(assignment.usage) }), at, error);
  }

  #endRun(at: number, error: string | undefined): void {
    for (const agent of this.#assignments.keys()) this.#endAssignment(agent, at, error);
    end(this.#root, at, error);
  }
}

// Attributes by the names of OpenTelemetry's GenAI conventions. None holds what a person, a model or a tool wrote.

/** The presets that the conventions know by another name. */
const PROVIDERS = new Map([
  ["google", "gcp.gemini"],
  ["mistral", "mistral_ai"],
  ["xai", "x_ai"],
]);

/** `label` is `provider/model`, or a model of the default provider. */
function modelAttributes(label: string) {
  const slash = label.indexOf("/");
  const provider = slash < 0 ? DEFAULT_PROVIDER : label.slice(0, slash);
  return {
    "gen_ai.provider.name": PROVIDERS.get(provider) ?? provider,
    "gen_ai.request.model": label.slice(slash + 1),
  };
}

const usageAttributes = (usage: Usage): Attributes => ({
  "gen_ai.usage.input_tokens": usage.inputTokens,
  "gen_ai.usage.output_tokens": usage.outputTokens,
  "gen_ai.usage.cache_read.input_tokens": usage.cachedTokens || undefined,
  "retinue.usage.estimated": usage.estimated || undefined,
  "gen_ai.usage.cache_creation.input_tokens": usage.cacheWriteTokens,
  "retinue.usage.cost": usage.cost,
});
