// The one way that file tools change files.
import { shownPath } from "../../base/paths.js";
import { realPathOf } from "../../files/locate.js";
import { judgedSubject } from "../arguments.js";
import { type Caller, type ToolContext, ToolError } from "../tool.js";
import { explained } from "./open.js";
import { type EditTarget, PendingFiles } from "./pending.js";
import { Saver } from "./save.js";
import { markSeen, versionOf } from "./versions.js";

const DIFF_TIME_LIMIT_MS = 300;

/** Works out a file's new bytes and what to tell the model, or throws a `ToolError`. */
export type EditPlan = (target: EditTarget) => {
  bytes: Buffer;
  summary: string;
  /** For a diff, whatever the file's encoding. */
  asUtf8: [before: Buffer, after: Buffer];
};

/** What one call does to the files at `paths`. */
export interface FileChange {
  context: ToolContext;
  paths: string[];
  make(files: PendingFiles): { summary: string; isIdle?: boolean };
}

/** Calls whose changes are made together, as those of a patch are. */
export interface ChangeSet {
  caller: Caller;
  changes: FileChange[];
  /** The call that is to join them. It is given its summary once all are made. */
  next?: { key: string; join(change: FileChange): Promise<string> };
}

export const openSets = new Set<ChangeSet>();

const setsOf = (caller: Caller): ChangeSet[] => [...openSets].filter((set) => set.caller === caller);

/** Makes all of the changes or none. Nothing comes between reading and saving, so parallel edits build on each other. */
export async function makeChanges(changes: FileChange[], { caller, signal }: ToolContext): Promise<string[]> {
  const paths = [...new Set(changes.flatMap(({ paths }) => paths))];
  const saver = new Saver();
  let [path = ""] = paths;
  const makeAll = (): string[] => {
    signal.throwIfAborted();
    const files = new PendingFiles(caller);
    const made = changes.map((change) => {
      [path = ""] = change.paths;
      return { ...change, ...change.make(files) };
    });
    const stats = saver.save([...files.written.values()], [...files.removed]);
    for (const { context, paths } of made.filter(({ isIdle }) => !isIdle)) {
      for (const path of paths) {
        const [written, saved] = [files.written.get(path), stats.get(path)];
        // An edit on top of someone else's change does not show the agent that change.
        if (saved && written?.seen === "whole")
          markSeen(context, path, { version: versionOf(caller, saved, written.bytes), start: 0, end: saved.size });
      }
      context.observe({ changed: paths.map((path) => shownPath(caller.scope.root, path)) });
    }
    return made.map(({ summary }) => summary);
  };
  try {
    return await caller.workspace.changes.write(caller, paths, makeAll);
  } catch (error) {
    throw explained(error, caller.scope, saver.path || path);
  }
}

/** Resolves with what to tell the model. */
export async function makeChange(change: FileChange): Promise<string> {
  const { context } = change;
  const set = setsOf(context.caller).find(({ next }) => next?.key === context.key);
  return set?.next?.join(change) ?? (await makeChanges([change], context)).join();
}

export function refuseRedacted(newText: string, caller: Caller): void {
  if (caller.workspace.secrets.holdsRedaction(newText)) {
    const remedy = "Use edit_file on the text around it, and leave that value alone.";
    throw new ToolError(
      "refused",
      `The new text holds a redaction mark, which would replace the real secret. ${remedy}`,
    );
  }
}

/** `newText` is what the model wrote for the file. */
export function changeFile(newText: string, plan: EditPlan, context: ToolContext): Promise<string> {
  const path = judgedSubject(context);
  refuseRedacted(newText, context.caller);
  return makeChange({
    context,
    paths: [path],
    make(files) {
      const target = files.target(path);
      const { bytes, summary } = plan(target);
      if (target.bytes?.equals(bytes)) return { summary: `${target.shown} already has this content.`, isIdle: true };
      files.write(target, bytes);
      return { summary };
    },
  });
}

export async function previewChange(written: string, plan: EditPlan, caller: Caller): Promise<string> {
  const { createTwoFilesPatch, FILE_HEADERS_ONLY } = await import("diff");
  const files = new PendingFiles(caller);
  for (const earlier of setsOf(caller)[0]?.changes ?? []) earlier.make(files);
  const target = files.target(realPathOf(caller.scope, written));
  const [before, after] = plan(target).asUtf8.map(String) as [string, string];
  const names = [target.bytes ? `a/${target.shown}` : "/dev/null", `b/${target.shown}`] as const;
  const options = { context: 3, headerOptions: FILE_HEADERS_ONLY, timeout: DIFF_TIME_LIMIT_MS };
  return createTwoFilesPatch(...names, before, after, undefined, undefined, options) ?? wholeDiff(names, before, after);
}

/** All old lines out and all new lines in, for a rewrite whose shortest diff takes too long to find. */
function wholeDiff([from, to]: readonly [string, string], before: string, after: string): string {
  const marked = (text: string, mark: string) =>
    (text ? text.replace(/\n$/, "").split("\n") : []).map((line) => mark + line);
  const [removed, added] = [marked(before, "-"), marked(after, "+")];
  const range = ({ length }: string[]) => `${Math.min(1, length)},${length}`;
  return [`--- ${from}`, `+++ ${to}`, `@@ -${range(removed)} +${range(added)} @@`, ...removed, ...added, ""].join("\n");
}
