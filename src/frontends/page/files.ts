// The page's list of files: the record's diffs, and whatever else the journal says was changed.

import { LEAD } from "../../index.js";
import type { FileDiff } from "../../protocol/changes.js";
import type { AgentSummary } from "../state.js";
import type { Excerpt, FileView } from "./data.js";
import { NAME_BYTES, type Truncator } from "./size-budget.js";

const PATH_BYTES = 1000;
const DIFF_BYTES = 128 << 10;
const ALL_DIFFS_BYTES = 8 << 20;
/** What a diff still gets once the others have taken `ALL_DIFFS_BYTES`. */
const LATE_DIFF_BYTES = 1000;
const LIST_BYTES = ALL_DIFFS_BYTES + (4 << 20);

interface RunFacts {
  undone: Set<string>;
  changedBack: Set<string>;
  landed: Map<string, string[]>;
  isBatch: boolean;
}

type Listed = Omit<FileView, "added" | "removed">;

/** Those that were changed back, and all of a run whose checkpoints are gone. */
function withoutDiffs(diffs: FileDiff[], agents: AgentSummary[], { undone, landed, isBatch }: RunFacts): Listed[] {
  const paths = new Set(diffs.map(({ path }) => path));
  const known = new Set(diffs.map(({ agent, path }) => `${agent}\n${path}`));
  const listed: Listed[] = [];
  for (const { id, work, filesChanged, changedMeanwhile } of agents) {
    const inWorktree = work === "landed" ? undefined : work && isBatch ? "patch" : work;
    const add = (path: string, agent?: string): void => {
      // The lead's call that lands a subagent's work lists that work's files.
      const isLandedWork = agent === LEAD && paths.has(path);
      if (isLandedWork || known.has(`${agent}\n${path}`)) return;
      known.add(`${agent}\n${path}`);
      listed.push({ path, agent, absent: inWorktree ?? (undone.has(path) ? "undone" : undefined) });
    };
    // What it made and removed within its worktree never reached the checkout.
    for (const path of (work === "landed" && landed.get(id)) || filesChanged) add(path, id);
    for (const path of changedMeanwhile) if (!paths.has(path)) add(path);
  }
  return listed;
}

function countLines(diff: string): Pick<FileView, "added" | "removed"> {
  const counts = { added: 0, removed: 0 };
  let isInHunk = false;
  for (const line of diff.split("\n")) {
    if (line.startsWith("@@") || line.startsWith("diff ")) isInHunk = line[0] === "@";
    else if (isInHunk && line[0] === "+") counts.added++;
    else if (isInHunk && line[0] === "-") counts.removed++;
  }
  return counts;
}

export function filesOf(
  diffs: FileDiff[],
  agents: AgentSummary[],
  run: RunFacts,
  truncator: Truncator,
): Excerpt<FileView> {
  const all: Listed[] = [...diffs, ...withoutDiffs(diffs, agents, run)].map((file) =>
    !file.absent && run.changedBack.has(file.path) ? { ...file, absent: "reverted" } : file,
  );
  const list = truncator.list<FileView>(LIST_BYTES);
  let room = ALL_DIFFS_BYTES;
  for (const { path, agent, absent, status, diff } of all.sort(
    (a, b) => +!!a.absent - +!!b.absent || compare(a.path, b.path),
  )) {
    const shown = diff && truncator.diff(diff, room > 0 ? DIFF_BYTES : LATE_DIFF_BYTES);
    room -= Buffer.byteLength(shown ?? "");
    list.add({
      path: truncator.literal(path, PATH_BYTES),
      agent: agent && truncator.literal(agent, NAME_BYTES),
      absent,
      status,
      diff: shown,
      ...countLines(diff ?? ""),
    });
  }
  return list.excerpt;
}

const compare = (a: string, b: string): number => (a < b ? -1 : +(a > b));
