import type { FileDiff } from "../protocol/changes.js";
import { gitFolderOf, type StandingStep, type Stretch, stretchesOf } from "./change-log.js";
import type { VersionStore } from "./version-store.js";
import { type Change, isFileChange, isFolder, isLink, type Version } from "./versions.js";

const DIFF_TIMEOUT_MS = 2000;
const MOST_COMPARED_BYTES = 32 * 2 ** 20;

const gitMode = ({ mode }: Version): string => (isLink(mode) ? "120000" : mode & 0o100 ? "100755" : "100644");

/** Git quotes a name as JSON does, for the characters that would break a line of a patch. */
export const quoted = (name: string): string => (/["\\\p{Cc}\p{Cs}]/u.test(name) ? JSON.stringify(name) : name);

const fileIn = (side: Version | undefined) => (isFolder(side) ? undefined : side);

function modeLines({ before, after }: Change): string[] {
  if (!before) return after ? [`new file mode ${gitMode(after)}`] : [];
  if (!after) return [`deleted file mode ${gitMode(before)}`];
  return gitMode(before) === gitMode(after) ? [] : [`old mode ${gitMode(before)}`, `new mode ${gitMode(after)}`];
}

async function linesOf(store: VersionStore, name: string, stretch: Stretch, isHidden: boolean): Promise<string[]> {
  const { structuredPatch } = await import("diff");
  const [before, after] = [fileIn(stretch.before), fileIn(stretch.after)];
  const [a, b] = ["a", "b"].map((side) => quoted(`${side}/${name}`));
  const head = [`diff --git ${a} ${b}`, ...modeLines({ before, after })];
  if (before?.id === after?.id) return head;
  const [from, to] = [before ? a : "/dev/null", after ? b : "/dev/null"];
  if (isHidden) return [...head, `Files ${from} and ${to} differ, and hold secrets`];
  const [old, now] = [before, after].map((side) =>
    side ? store.contentOf(side, MOST_COMPARED_BYTES)?.bytes : Buffer.alloc(0),
  );
  if (old?.includes(0) || now?.includes(0)) return [...head, `Binary files ${from} and ${to} differ`];
  const options = { context: 3, timeout: DIFF_TIMEOUT_MS };
  const patch = old && now && structuredPatch("", "", `${old}`, `${now}`, undefined, undefined, options);
  if (!patch) return [...head, `Files ${from} and ${to} differ, and are too large to compare`];
  const range = (start: number, count: number) => `${count === 0 ? start - 1 : start},${count}`;
  const hunks = patch.hunks.flatMap((hunk) => [
    `@@ -${range(hunk.oldStart, hunk.oldLines)} +${range(hunk.newStart, hunk.newLines)} @@`,
    ...hunk.lines,
  ]);
  return hunks.length > 0 ? [...head, `--- ${from}`, `+++ ${to}`, ...hunks] : head;
}

/** Keeps secrets out of a diff. */
export interface DiffFilter {
  /** Whether a file's lines must not be shown at all. */
  hides(name: string): boolean;
  redact(text: string): string | Promise<string>;
}

/** A unified diff for each file that these steps changed. */
export async function diffsOf(store: VersionStore, steps: StandingStep[], filter: DiffFilter): Promise<FileDiff[]> {
  const files = stretchesOf(steps);
  const turns = new Map(steps.flatMap(({ files, turn }) => [...files.keys()].map((name) => [name, turn] as const)));
  await store.fetch(
    [...files.values()].flat().flatMap(({ before, after }) => [before?.id ?? [], after?.id ?? []].flat()),
  );
  // The filter learns these files' old secrets first, since a command may have copied one elsewhere.
  for (const [path, stretches] of files) {
    for (const stretch of filter.hides(path) ? stretches.filter(isFileChange) : []) {
      await filter.redact((await linesOf(store, path, stretch, false)).join("\n"));
    }
  }
  const diffs: FileDiff[] = [];
  for (const path of [...files.keys()].sort()) {
    const stretches = files.get(path)?.filter(isFileChange) ?? [];
    if (stretches.length === 0 || gitFolderOf(path)) continue;
    let text = "";
    for (const stretch of stretches)
      text += `${(await linesOf(store, path, stretch, filter.hides(path))).join("\n")}\n`;
    const status = !fileIn(stretches.at(-1)?.after) ? "deleted" : fileIn(stretches[0]?.before) ? "modified" : "added";
    diffs.push({ path, turn: turns.get(path) ?? 0, status, diff: await filter.redact(text) });
  }
  return diffs;
}
