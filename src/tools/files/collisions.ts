// A command cannot be held to what its agent has read, as write_file is. So its changes are checked afterwards.
import { basename, resolve } from "node:path";
import { lacksChange } from "../../changes/collisions.js";
import { isIgnored } from "../../changes/ignored.js";
import { mergeContent } from "../../changes/merge.js";
import type { PastChange, Tracker } from "../../changes/tracker.js";
import { type Change, type Content, isUnsaved } from "../../changes/versions.js";
import { isSameOwner } from "../../policy/scope.js";
import { LEAD, type RunEvent } from "../../protocol/events.js";
import type { Caller, ToolContext } from "../tool.js";
import { seenContent } from "./versions.js";

const MOST_COMPARED_BYTES = 4 * 2 ** 20;

export interface EndedCommand {
  startedAt: number;
  gitWrite: boolean;
  /** Relative to the root. */
  changed: string[];
}

/** When an agent last learned what a file holds, and which version if a file tool showed it. */
function knowledgeOf(events: RunEvent[], name: string): { at: number; version?: string } | undefined {
  for (const event of events.toReversed()) {
    if (event.type !== "tool_ended" || !event.facts) continue;
    const seen = event.facts.seen?.findLast(({ path }) => path === name);
    if (seen) return { at: event.at, version: seen.version };
    if (event.facts.command?.command.includes(basename(name))) return { at: event.at - event.ms };
  }
}

/** Others' changes to a file that the agent cannot have known of, oldest first. */
function unknownChanges(
  caller: Caller,
  tracker: Tracker,
  events: RunEvent[],
  name: string,
  past: PastChange[],
  own: PastChange,
) {
  const known = knowledgeOf(events, name);
  // The lead hands out all the work, so it collides only by writing from a stale reading.
  const since = known?.at ?? (caller.id === LEAD ? Number.POSITIVE_INFINITY : (events[0]?.at ?? 0));
  const later = past.filter(({ at }) => at > since);
  const seen = known?.version === undefined ? undefined : seenContent(caller, known.version);
  if (seen && later.length === 0 && own.before) {
    // The change is older than the index, or fell within one tick of the clock.
    const before = { id: tracker.checkpoints.store.keep(seen), mode: own.before.mode };
    return before.id === own.before.id
      ? []
      : [{ before, after: own.before, by: past.at(-1)?.by, byCommand: past.at(-1)?.byCommand }];
  }
  // What one build wrote, the next may replace.
  return later.filter(({ by, isSideEffect }) => !isSameOwner(caller.owner, by) && !(isSideEffect && own.isSideEffect));
}

/** Finds the changes of others that a command wiped out. Merges them back where it can, and returns what to tell the agent. */
export async function settleCollisions(
  tracker: Tracker,
  command: EndedCommand,
  context: ToolContext,
): Promise<string[]> {
  const { caller, observe } = context;
  const { workspace, scope, owner } = caller;
  const { store } = tracker.checkpoints;
  const isLead = caller.id === LEAD;
  if (isLead && command.gitWrite) return [];
  const contentOf = (side: Change["before"]): Content | undefined => side && store.contentOf(side, MOST_COMPARED_BYTES);
  const notes: string[] = [];
  let events: RunEvent[] | undefined;
  for (const name of command.changed) {
    const path = resolve(scope.root, name);
    const all = tracker.pastOf(path);
    const first = all.findLastIndex(({ by, foundAt }) => foundAt < command.startedAt || !isSameOwner(owner, by)) + 1;
    const [own, last] = [all[first], all.at(-1)];
    if (!own?.before || (isLead && !last?.after)) continue;
    events ??= caller.transcript();
    const others = unknownChanges(caller, tracker, events, name, all.slice(0, first), own);
    if (others.length === 0) continue;
    const sides = [own.before, last?.after, ...others.flatMap(({ before, after }) => [before, after])];
    await store.fetch(sides.flatMap((side) => side?.id ?? []));
    if (sides.some((side) => isUnsaved(side) || (side && !contentOf(side)))) continue;
    const [before, after] = [contentOf(own.before), contentOf(last?.after)];
    const lost = others.find((other) => {
      const [from, to] = [contentOf(other.before), contentOf(other.after)];
      return lacksChange(from, to, after) && !lacksChange(from, to, before);
    });
    if (!lost) continue;
    const ignored = await isIgnored(workspace.git, scope.root, path);
    // Logs and build output are there to be replaced.
    if (ignored && (lost.byCommand || own.isSideEffect)) continue;
    const base = others[0]?.before;
    const isRevert = base?.id === last?.after?.id;
    if (isRevert && isLead) continue;

    const whose = lost.by && !isSameOwner(owner, lost.by) ? `${lost.by.agent}'s` : "someone else's";
    const problem = `This command wiped out ${whose} change to ${name}, which you had not seen`;
    const mayMerge = !isRevert && !command.gitWrite && !own.isSideEffect;
    const to = mayMerge ? mergeContent(contentOf(base), before, after) : "conflict";
    const merging = to === "conflict" ? undefined : workspace.changes.apply(caller, [{ path, from: after, to }]);
    if ((await merging?.catch(() => undefined))?.conflicts.length === 0) {
      notes.push(`${problem}. Retinue merged it back in, so the file now has both. Read it before you write it again.`);
      continue;
    }
    if (!ignored) {
      const turn = tracker.runs.get(owner.run)?.turn() ?? 0;
      tracker.checkpoints.log(owner.run, {
        type: "collision",
        turn,
        name,
        lost: { before: lost.before, after: lost.after },
      });
      observe({ collisions: [name] });
    }
    const change = await patchOf(contentOf(lost.before), contentOf(lost.after));
    notes.push(`${problem}. Put it back with edit_file, or say in your answer that it is lost. It was:\n${change}`);
  }
  return notes;
}

const MOST_PATCH_LENGTH = 800;

async function patchOf(before: Content | undefined, after: Content | undefined): Promise<string> {
  const { structuredPatch } = await import("diff");
  const texts = [before, after].map((side) => `${side?.bytes ?? ""}`) as [string, string];
  const patch = structuredPatch("", "", ...texts, undefined, undefined, { context: 1, timeout: 500 });
  const text = patch?.hunks.flatMap(({ lines }) => lines).join("\n") ?? "too large to show";
  return text.length > MOST_PATCH_LENGTH ? `${text.slice(0, MOST_PATCH_LENGTH)}…` : text;
}
