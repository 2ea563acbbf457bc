import type { DiffFilter } from "../changes/diff.js";
import type { History } from "../changes/history.js";
import { stateDirOf } from "../config/place.js";
import type { Environment } from "../config/settings.js";
import type { RunStore } from "../journal/store.js";
import type { Scope } from "../policy/scope.js";
import { LEAD } from "../protocol/events.js";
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
  read: (history: History, filter: DiffFilter) => Promise<T>,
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
    );
  } finally {
    workspace.close();
  }
}
