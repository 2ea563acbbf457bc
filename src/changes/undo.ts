// Plans an undo or a redo. Both take changes back, and merge around what has been changed since.
import { resolve } from "node:path";
import { shownPath } from "../base/paths.js";
import type { UndoOptions, UndoPlan } from "../protocol/changes.js";
import { captureAt, dropBlocked, type Edits } from "./apply.js";
import { type ChangeLog, gitFolderOf, type StandingStep, type Stretch, stretchesOf } from "./change-log.js";
import { mergeContent } from "./merge.js";
import type { VersionStore } from "./version-store.js";
import { foldersAround, isFileChange, isFolder, isUnsaved, sameVersion, type Version } from "./versions.js";

export interface UndoTarget extends UndoOptions {
  /** This turn and all after it. */
  since?: number;
}

const MOST_MERGED_BYTES = 32 * 2 ** 20;
const CHANGED_SINCE = "the same part has been changed again since";
const NOT_SAVED = "no copy of it could be saved";

/** By default, those of the latest turn that changed anything. */
export function stepsToUndo(log: ChangeLog, { agent, since, force }: UndoTarget): StandingStep[] {
  if (since !== undefined) return log.steps.filter(({ turn }) => turn >= since);
  if (agent !== undefined) return log.steps.filter((step) => step.agent === agent);
  const open = log.steps.filter(({ isPassed }) => force || !isPassed);
  for (const turn of [...new Set(open.map(({ turn }) => turn))].sort((a, b) => b - a)) {
    const steps = open.filter((step) => step.turn === turn);
    if (stretchesOf(steps).size > 0) return steps;
  }
  return [];
}

/** What a path is to hold once its stretches are taken back, or why they cannot be. */
function takeBack(store: VersionStore, now: Version | undefined, stretches: Stretch[]): Version | undefined | string {
  let version = now;
  for (const { before, after, doubt } of stretches.toReversed()) {
    if (doubt) return doubt;
    if (sameVersion(version, before)) continue;
    const sides = [after, version, before];
    // A file that was moved here, and that cannot be put back where it was, is the only copy.
    if (sides.some(isUnsaved)) return NOT_SAVED;
    const isStillFolder = isFolder(version) && isFolder(after);
    if (version && before && isStillFolder && isFolder(before) && version.id !== after?.id) {
      // The attributes that somebody has set since stay.
      if (before.mode !== after?.mode) version = { id: version.id, mode: before.mode };
    } else if (sameVersion(version, after) || isStillFolder) version = before;
    // A folder that somebody has made again will do, and one that they have removed stays so.
    else if (!isFileChange({ before, after }) && (!version || isFolder(version))) continue;
    else {
      const [base, ours, theirs] = sides.map((side) => side && store.contentOf(side, MOST_MERGED_BYTES));
      const canMerge = [base, ours, theirs].every((content, index) => !content === !sides[index]);
      const merged = canMerge ? mergeContent(base, ours, theirs) : "conflict";
      if (merged === "conflict") return CHANGED_SINCE;
      version = store.keepContent(merged);
    }
  }
  return version;
}

export interface Reversal {
  edits: Edits;
  /** The names whose changes are gone once the edits are made. */
  taken: string[];
  plan: UndoPlan;
}

/** `unsure` names files that are only to be listed as kept. */
export async function planReversal(
  { root, store }: { root: string; store: VersionStore },
  files: Map<string, Stretch[]>,
  { force = false, unsure = [] as string[] } = {},
): Promise<Reversal> {
  await store.fetch(
    [...files.values()].flat().flatMap(({ before, after }) => [before?.id ?? [], after?.id ?? []].flat()),
  );
  const edits: Edits = new Map();
  const reasons = new Map<string, string>();
  for (const [name, stretches] of files) {
    const path = resolve(root, name);
    const now = await captureAt(store, root, path);
    let goal = takeBack(store, now, stretches);
    if (typeof goal === "string" && force && !isUnsaved(now)) goal = stretches[0]?.before;
    if (typeof goal === "object" && !isFolder(goal) && !sameVersion(goal, now) && !store.has(goal.id)) goal = NOT_SAVED;
    if (typeof goal === "string") reasons.set(name, goal);
    else if (!sameVersion(now, goal)) edits.set(path, { before: now, after: goal });
  }
  for (const path of dropBlocked(root, edits)) reasons.set(shownPath(root, path), "something else is in its place");

  const listed: UndoPlan["files"] = [];
  const isFile = (name: string) => files.get(name)?.some(isFileChange);
  const implied = new Set([...files.keys()].flatMap((name) => foldersAround(root, resolve(root, name))));
  for (const [name, stretches] of files) {
    const path = resolve(root, name);
    const [edit, reason] = [edits.get(path), reasons.get(name)];
    if (gitFolderOf(name) || (!isFile(name) && (!edit || (implied.has(path) && !name.endsWith("/.git"))))) continue;
    const isMerged = edit && !sameVersion(edit.after, stretches[0]?.before);
    listed.push({
      path: isFile(name) ? name : `${name}/`,
      action: reason ? "keep" : isMerged ? "merge" : stretches[0]?.before ? "restore" : "delete",
      duringCommand: stretches.some(({ byCommand }) => byCommand),
      ...(reason && { reason }),
    });
  }
  for (const path of unsure) {
    if (files.has(path)) continue;
    const reason = "it changed while other agents' commands or jobs ran too";
    listed.push({ path, action: "keep", duringCommand: true, reason });
  }
  listed.sort((a, b) => (a.path < b.path ? -1 : 1));
  const paths = (isKept: boolean) =>
    listed.filter(({ action }) => (action === "keep") === isKept).map(({ path }) => path);
  const taken = [...files.keys()].filter((name) => !reasons.has(name));
  return { edits, taken, plan: { restored: paths(false), kept: paths(true), files: listed } };
}
