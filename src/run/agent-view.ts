import type { AgentView } from "../api/types.js";
import { now } from "../base/clock.js";
import type { AgentRecord } from "../journal/agent-record.js";
import type { Agent } from "../team/agent.js";

function stateOf({ queued, report, requests, asking, calls, isRunning }: AgentRecord): AgentView["state"] {
  if (requests.length > 0) return "asking";
  if (asking && !asking.waiting) return "model";
  if (calls.length > 0) return "tools";
  if (report) return "ended";
  if (isRunning) return "waiting";
  // The lead is never queued: between turns, it has ended.
  return queued ? "queued" : "ended";
}

export function viewOf({ id, name, record }: Agent): AgentView {
  const { queued, report, model, usage, activity } = record;
  return {
    id,
    name,
    nickname: queued?.nickname,
    task: queued?.delegation.task ?? "",
    model,
    state: stateOf(record),
    activity,
    workedMs: record.workedMs(now()),
    usage,
    report,
  };
}
