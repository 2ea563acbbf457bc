import { mkdirSync, mkdtempSync, readdirSync, rmSync, unlinkSync } from "node:fs";
import { join } from "node:path";
import { shownPath } from "../base/paths.js";
import type { ChangeLog, FileStep, Turn } from "./change-log.js";
import type { VersionStore } from "./version-store.js";
import { copy, isPlainWay, prune, put, sameVersion, versionAt } from "./versions.js";

export interface Undone {
  restored: string[];
  /** Left as they are: changed by someone else too, or too large to have been saved. */
  kept: string[];
}

/** Joins each run of steps that nobody else came between, and drops those that came to nothing. */
export function stretchesOf(steps: readonly FileStep[]): FileStep[] {
  const stretches: FileStep[] = [];
  for (const step of steps) {
    const last = stretches.at(-1);
    if (!last || !sameVersion(last.after, step.before)) stretches.push({ ...step });
    else Object.assign(last, { after: step.after, isDoubtful: last.isDoubtful || step.isDoubtful });
  }
  return stretches.filter(({ before, after }) => !sameVersion(before, after));
}

function lastChanging(turns: ChangeLog): Turn | undefined {
  return turns.undoable.findLast((turn) => [...turn.values()].some((steps) => stretchesOf(steps).length > 0));
}

const KEPT_RESCUES = 20;

/** A new folder for what an undo replaces: an edit that the person saved during a command looks like the command's. */
function rescueFolder(parent: string): string {
  mkdirSync(parent, { recursive: true, mode: 0o700 });
  for (const name of readdirSync(parent)
    .sort()
    .reverse()
    .slice(KEPT_RESCUES - 1)) {
    rmSync(join(parent, name), { recursive: true, force: true });
  }
  return mkdtempSync(join(parent, `${new Date().toISOString().replaceAll(":", "-")}-`));
}

/** Takes back the last turn that changed anything. What it replaces is first copied to a folder in `rescues`. */
export async function undo(root: string, turns: ChangeLog, store: VersionStore, rescues: string): Promise<Undone> {
  const turn = lastChanging(turns);
  if (!turn) return { restored: [], kept: [] };
  const files = [...turn].flatMap(([path, steps]) => {
    const [first, ...later] = stretchesOf(steps);
    return first ? [{ ...first, path, isDoubtful: first.isDoubtful || later.length > 0 }] : [];
  });
  const wanted = files.flatMap(({ before }) => before?.id ?? []);
  const contents = await store.read(wanted);
  const unsaved = new Set(wanted.filter((id) => !contents.has(id)));
  const rescue = rescueFolder(rescues);

  const restore = ({ path, before, after, isDoubtful }: FileStep & { path: string }): boolean => {
    if (isDoubtful || !isPlainWay(root, path)) return false;
    const now = versionAt(path);
    if (sameVersion(now, before)) return true;
    // A file that was moved here, and that cannot be put back where it was, is the only copy.
    if (!sameVersion(now, after) || [before, after].some((side) => side && unsaved.has(side.id))) return false;
    try {
      if (now) copy(path, join(rescue, shownPath(root, path)));
      const bytes = before && contents.get(before.id);
      if (before && bytes) put(path, { bytes, mode: before.mode });
      else unlinkSync(path);
      return true;
    } catch {
      return false;
    }
  };

  // New files and their folders go first, since one may stand where a deleted file or its folder was.
  const removed = files.filter((file) => !file.before && restore(file));
  for (const { path, within = root } of removed) prune(within, path);
  const restored = [...removed, ...files.filter((file) => file.before && restore(file))];
  for (const { path } of restored) turn.delete(path);
  turns.takeBack(turn);
  const names = (list: { path: string }[]) => list.map(({ path }) => shownPath(root, path)).sort();
  return { restored: names(restored), kept: names(files.filter(({ path }) => turn.has(path))) };
}
