import type { FileDiff } from "../protocol/changes.js";
import { type DiffFilter, quoted } from "./diff.js";
import type { Checkout, Worktree } from "./worktree-state.js";
import { findWork } from "./worktree-store.js";
import { patchOf } from "./worktrees.js";

/** A worktree's work, file by file. */
export async function worktreeDiffs(
  workspace: Checkout,
  run: string,
  worktree: Worktree,
  filter: DiffFilter,
): Promise<Pick<FileDiff, "path" | "status" | "diff">[]> {
  const work = await findWork(workspace, run, worktree);
  const hidden = work.files.flatMap(({ name }) => (filter.hides(name) ? name : []));
  const patch = await filter.redact(await patchOf(workspace.git, work, ["--patch"], hidden));
  // A file that became a link has two parts under one heading.
  const parts = new Map<string, string>();
  for (const part of patch.split(/(?<=\n)(?=diff --git )/)) {
    const heading = part.slice(0, part.indexOf("\n"));
    parts.set(heading, (parts.get(heading) ?? "") + part);
  }
  return work.files.map(({ name, before, after }) => ({
    path: name,
    status: !after.mode ? "deleted" : before.mode ? "modified" : "added",
    diff: parts.get(`diff --git ${quoted(`a/${name}`)} ${quoted(`b/${name}`)}`) ?? "",
  }));
}
