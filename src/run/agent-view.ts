import type { AgentView } from "../api/types.js";
import type { Ledger } from "../journal/ledger.js";
import { now } from "../journal/recorder.js";
import type { Agent } from "../team/agent.js";

function stateOf({ queued, report, requests, asking, calls, isRunning }: Ledger): AgentView["state"] {
  if (requests.length > 0) return "asking";
  if (asking && !asking.waiting) return "model";
  if (calls.length > 0) return "tools";
  if (report) return "ended";
  if (isRunning) return "waiting";
  // The lead is never queued: between turns, it has ended.
  return queued ? "queued" : "ended";
}

export function viewOf({ id, name, ledger, activity }: Agent): AgentView {
  const { queued, report, model, usage } = ledger;
  return {
    id,
    name,
    nickname: queued?.nickname,
    task: queued?.delegation.task ?? "",
    model,
    state: stateOf(ledger),
    activity,
    workedMs: ledger.workedMs(now()),
    usage,
    report,
  };
}
