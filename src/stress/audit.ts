// What the journal on disk says about a stress run, read back once the run is closed.
import { createHistogram, type RecordableHistogram } from "node:perf_hooks";
import { LEAD, type Report, type RunEvent, totalTokens } from "../index.js";
import { answerOf, indexIn } from "./plan.js";

export interface Recorded {
  index: number;
  /** How many reports it has. The fields below are of the last. */
  reports: number;
  outcome?: Report["outcome"];
  reason?: string;
  hasOwnAnswer?: boolean;
  workedMs?: number;
  replies: number;
}

export interface JournalEvidence {
  /** By subagent id. */
  subagents: Map<string, Recorded>;
  /** The most subagents that had started and not ended. */
  peakLive: number;
  /** Turns that were answered, and calls that were made, a second time. */
  repeated: string[];
  toolCalls: number;
  restarts: number;
  unsandboxed: boolean;
  /** The subagents' tokens, summed over their replies and over their reports. */
  repliedTokens: number;
  reportedTokens: number;
}

export type Latencies = Record<"subagent" | "queue" | "request" | "tool", RecordableHistogram>;

/** Kept only from a subagent's queueing until its report, so that the audit needs little memory. */
interface Open {
  queuedAt: number;
  done: Set<string>;
}

export function audit(events: Iterable<RunEvent>): { journal: JournalEvidence; latencies: Latencies } {
  const journal: JournalEvidence = {
    subagents: new Map(),
    peakLive: 0,
    repeated: [],
    toolCalls: 0,
    restarts: 0,
    unsandboxed: false,
    repliedTokens: 0,
    reportedTokens: 0,
  };
  const [subagent, queue, request, tool] = [createHistogram(), createHistogram(), createHistogram(), createHistogram()];
  const time = (histogram: RecordableHistogram, ms: number) => histogram.record(Math.max(1, Math.round(ms * 1000)));
  const open = new Map<string, Open>();
  const live = new Map<string, number>();
  const once = (agent: string, what: string): void => {
    const done = open.get(agent)?.done;
    if (done?.has(what)) journal.repeated.push(`${agent}: ${what}`);
    done?.add(what);
  };

  for (const event of events) {
    // What follows only repeats every report.
    if (event.type === "turn_ended") break;
    if (!("agent" in event) || !event.agent || event.agent === LEAD) continue;
    const { agent, at } = event;
    const recorded = journal.subagents.get(agent) as Recorded;
    switch (event.type) {
      case "agent_queued":
        journal.subagents.set(agent, { index: indexIn(event.delegation.task), reports: 0, replies: 0 });
        open.set(agent, { queuedAt: at, done: new Set() });
        break;
      case "agent_started":
        if (live.has(agent)) break;
        time(queue, at - (open.get(agent)?.queuedAt ?? at));
        journal.peakLive = Math.max(journal.peakLive, live.set(agent, at).size);
        break;
      case "reply":
        recorded.replies++;
        journal.repliedTokens += totalTokens(event.usage);
        time(request, event.ms);
        if (/^Turn \d+\.$/.test(event.message.text)) once(agent, event.message.text);
        break;
      case "summarised":
        journal.repliedTokens += totalTokens(event.usage);
        break;
      case "tool_ended":
        journal.toolCalls++;
        journal.unsandboxed ||= event.facts?.command?.unsandboxed === true;
        time(tool, event.ms);
        once(agent, `call ${event.call}`);
        break;
      case "agent_restarted":
        journal.restarts++;
        break;
      case "agent_ended": {
        const { outcome, reason, text, workedMs, usage } = event.report;
        recorded.reports++;
        Object.assign(recorded, { outcome, reason, workedMs, hasOwnAnswer: text === answerOf(recorded.index) });
        journal.reportedTokens += totalTokens(usage);
        if (live.has(agent)) time(subagent, at - (live.get(agent) ?? at));
        live.delete(agent);
        open.delete(agent);
      }
    }
  }
  return { journal, latencies: { subagent, queue, request, tool } };
}
