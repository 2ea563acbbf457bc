// What keeps a command that writes from destroying anything for good.
import { basename } from "node:path";
import { shownPath } from "../../base/paths.js";
import type { Tracker } from "../../changes/tracker.js";
import { foldersAround } from "../../changes/versions.js";
import { onlyReads } from "../../sandbox/only-reads.js";
import type { Caller, ToolContext } from "../tool.js";

interface Command {
  line: string;
  gitWrite: boolean;
  isConfined: boolean;
}

interface Outcome {
  changed: string[];
  changedMeanwhile: string[];
  notes: { note: string }[];
}

const MOST_NAMED = 5;

/** For each agent, the unsaved files that it has been told of. */
const told = new WeakMap<Caller, Set<string>>();

function listOf(files: [path: string, reason: string][], root: string): string {
  const named = files.slice(0, MOST_NAMED).map(([path, reason]) => `${shownPath(root, path)} (${reason})`);
  return named.join(", ") + (files.length > MOST_NAMED ? ` and ${files.length - MOST_NAMED} more` : "");
}

/** Asks the person before a line may write files that undo could not bring back. Returns what to tell the agent. */
async function askAboutUnsaved(
  tracker: Tracker,
  { line, isConfined }: Command,
  context: ToolContext,
): Promise<string[]> {
  const { caller } = context;
  const { root } = caller.scope;
  const unsaved = [...(await tracker.unsaved(caller))];
  if (unsaved.length === 0) return [];
  const words = new Set(line.split(/[\s/"'=;&|<>()]+/));
  // With no sandbox to hold it back, a line may reach a file without naming it.
  const reachesAll = !isConfined && /\*|\b(clean|find)\b/.test(line);
  const named = unsaved.filter(
    ([path]) =>
      reachesAll ||
      line.includes(basename(path)) ||
      foldersAround(root, path).some((folder) => words.has(basename(folder))),
  );
  const list = listOf(unsaved, root);
  tracker.runs
    .get(caller.owner.run)
    ?.notice(`Undo cannot bring back ${list}. Commands may change these only if you agree.`);
  if (named[0]) {
    const needsPerson = `It may change ${listOf(named, root)}, which undo could not bring back.`;
    try {
      await context.permit({ key: "edit", subject: named[0][0], needsPerson });
      for (const [path] of named) tracker.writableUnsaved.add(path);
      return [];
    } catch (error) {
      // In the sandbox the files are read-only, and the line may only want to read them.
      if (!isConfined) throw error;
    }
  }
  const known = told.get(caller) ?? new Set();
  const isNews = named.length > 0 || unsaved.some(([path]) => !known.has(path));
  told.set(caller, new Set(unsaved.map(([path]) => path)));
  return isNews && isConfined
    ? [`Read-only, since undo has no copy: ${list}. A line that names one asks the person.`]
    : [];
}

/** Runs a command, with the question that must come before it and the check for collisions after it. */
export async function safeguarded<Result extends Outcome>(
  command: Command,
  context: ToolContext,
  run: () => Promise<Result>,
): Promise<Result> {
  const { scope, workspace } = context.caller;
  const cannotWrite = command.isConfined && !command.gitWrite && onlyReads(command.line, scope);
  if (scope.sandbox === "read-only" || scope.checkout || cannotWrite) return run();
  const tracker = await workspace.tracker();
  // The search for masks comes next anyway, and here it fills the first index's wait for git.
  const masks = command.isConfined && workspace.deniedPaths(scope);
  const [notes] = await Promise.all([askAboutUnsaved(tracker, command, context), masks]);
  const startedAt = performance.now();
  const result = await run();
  const changed = [...result.changed, ...result.changedMeanwhile];
  const { settleCollisions } = await import("./collisions.js");
  notes.push(...(await settleCollisions(tracker, { startedAt, gitWrite: command.gitWrite, changed }, context)));
  return { ...result, notes: [...result.notes, ...notes.map((note) => ({ note }))] };
}
