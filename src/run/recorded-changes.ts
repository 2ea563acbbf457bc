import type { DiffFilter } from "../changes/diff.js";
import type { History } from "../changes/history.js";
import { stateDirOf } from "../config/place.js";
import type { Environment } from "../config/settings.js";
import type { RunStore } from "../journal/store.js";
import type { Scope } from "../policy/scope.js";
import type { FileDiff } from "../protocol/changes.js";
import { LEAD, type RunEvent } from "../protocol/events.js";
import type { Report } from "../protocol/report.js";
import { Workspace } from "../workspace/workspace.js";
import { diffFilterOf, unknownAgent } from "./run-changes.js";

export interface RecordedRunQuery {
  runs: RunStore;
  run: string | undefined;
  agent: string | undefined;
  scope: Scope;
  env: Environment;
}

/** Reads the changes of a run that has ended, or that is live in another process. */
export async function readChanges<T>(
  { runs, run: named, agent, scope, env }: RecordedRunQuery,
  read: (history: History, filter: DiffFilter, workspace: Workspace) => Promise<T>,
): Promise<T> {
  const run = runs.find(named);
  if (agent !== undefined) {
    const ids = new Set([LEAD]);
    for (const event of runs.events(run)) if (event.type === "agent_queued") ids.add(event.agent);
    if (!ids.has(agent)) throw unknownAgent(agent, ids);
  }
  const workspace = new Workspace(scope.root, stateDirOf(scope), env);
  try {
    return await read(
      await workspace.history(run),
      diffFilterOf(workspace, { owner: { run, agent: LEAD }, scope }, env),
      workspace,
    );
  } finally {
    workspace.close();
  }
}

/** By agent, the worktrees whose work has not landed. A closed subagent's, such as a batch row's, has been handed over. */
function worktreesIn(events: Iterable<RunEvent>) {
  const found = new Map<string, Pick<Report, "worktree" | "fate"> & { turn: number }>();
  let turn = 0;
  for (const event of events) {
    if (event.type === "turn_started") turn = event.seq;
    if (event.type === "agent_closed") found.delete(event.agent);
    if (event.type !== "agent_started" && event.type !== "agent_ended" && event.type !== "work_settled") continue;
    const { worktree, fate }: Pick<Report, "worktree" | "fate"> = event.type === "agent_ended" ? event.report : event;
    if (worktree && fate !== "landed") found.set(event.agent, { worktree, fate, turn });
    else found.delete(event.agent);
  }
  return found;
}

/** What is in the checkout, then what was undone, then what never reached it. */
export function readAllChanges(query: RecordedRunQuery): Promise<FileDiff[]> {
  const { runs, agent: only } = query;
  const run = runs.find(query.run);
  return readChanges({ ...query, run }, async (history, filter, workspace) => {
    const { worktreeDiffs } = await import("../changes/worktree-diffs.js");
    const diffs = await history.diffs(filter, only);
    for (const diff of await history.diffs(filter, only, { undone: true })) diffs.push({ ...diff, absent: "undone" });
    for (const [agent, { worktree, fate, turn }] of worktreesIn(runs.events(run))) {
      if (!worktree || fate === "landed" || (only ?? agent) !== agent) continue;
      // The person may have removed the worktree since.
      const work = await worktreeDiffs(workspace, run, worktree, filter).catch(() => []);
      for (const diff of work) diffs.push({ ...diff, agent, turn, absent: fate ?? "unlanded" });
    }
    return diffs;
  });
}
