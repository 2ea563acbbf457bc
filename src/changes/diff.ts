import { shownPath } from "../base/paths.js";
import type { ChangeLog, FileStep } from "./change-log.js";
import { stretchesOf } from "./undo.js";
import type { VersionStore } from "./version-store.js";
import { type Change, isLink, type Version } from "./versions.js";

const DIFF_TIMEOUT_MS = 2000;

const gitMode = ({ mode }: Version): string => (isLink(mode) ? "120000" : mode & 0o100 ? "100755" : "100644");

/** Git quotes a name as JSON does, for the characters that would break a line of a patch. */
const quoted = (name: string): string => (/["\\\p{Cc}]/u.test(name) ? JSON.stringify(name) : name);

function modeLines({ before, after }: Change): string[] {
  if (!before) return after ? [`new file mode ${gitMode(after)}`] : [];
  if (!after) return [`deleted file mode ${gitMode(before)}`];
  return gitMode(before) === gitMode(after) ? [] : [`old mode ${gitMode(before)}`, `new mode ${gitMode(after)}`];
}

/** All that a run's agents changed and that has not been undone, as a unified diff. */
export async function diff(root: string, turns: ChangeLog, store: VersionStore): Promise<string> {
  const { structuredPatch } = await import("diff");
  const steps = new Map<string, FileStep[]>();
  for (const turn of turns.standing)
    for (const [path, more] of turn) steps.set(path, [...(steps.get(path) ?? []), ...more]);
  const changes = [...steps.keys()]
    .sort()
    .flatMap((path) => stretchesOf(steps.get(path) ?? []).map((change) => ({ ...change, path })));
  const contents = await store.read(changes.flatMap(({ before, after }) => [before?.id ?? [], after?.id ?? []].flat()));

  const lines = changes.flatMap((change) => {
    const { before, after } = change;
    const [a, b] = ["a", "b"].map((side) => quoted(`${side}/${shownPath(root, change.path)}`));
    const head = [`diff --git ${a} ${b}`, ...modeLines(change)];
    if (before?.id === after?.id) return head;
    const [from, to] = [before ? a : "/dev/null", after ? b : "/dev/null"];
    const [old, now] = [before, after].map((version) => (version ? contents.get(version.id) : Buffer.alloc(0)));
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
  });
  return lines.map((line) => `${line}\n`).join("");
}
