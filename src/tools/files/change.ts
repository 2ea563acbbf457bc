// The one way that file tools change a file.
import { lstatSync, type Stats } from "node:fs";
import { shownPath } from "../../base/paths.js";
import { realPathOf } from "../../files/locate.js";
import { judgedSubject } from "../arguments.js";
import { type Caller, type ToolContext, ToolError } from "../tool.js";
import { explained, openFile, refuseTooLarge } from "./open.js";
import { save } from "./save.js";
import { howMuchSeen, markSeen, type Seen, versionOf } from "./versions.js";

const DIFF_TIME_LIMIT_MS = 300;

export interface EditTarget {
  path: string;
  shown: string;
  /** Absent when there is no file yet. */
  old?: { bytes: Buffer; stats: Stats };
  /** What the agent knows of the file as it is now. */
  seen: Seen;
}

/** Works out a file's new bytes and what to tell the model, or throws a `ToolError`. */
export type EditPlan = (target: EditTarget) => {
  bytes: Buffer;
  summary: string;
  /** For a diff, whatever the file's encoding. */
  asUtf8: [before: Buffer, after: Buffer];
};

export function targetOf(path: string, caller: Caller): EditTarget {
  const shown = shownPath(caller.scope.cwd, path);
  if (!lstatSync(path, { throwIfNoEntry: false })) return { path, shown, seen: "whole" };
  const file = openFile(caller.scope, path);
  try {
    const { stats } = file;
    refuseTooLarge(stats.size, shown);
    const bytes = file.read(0, stats.size);
    const seen =
      bytes.length === 0 ? "whole" : howMuchSeen(caller, path, versionOf(caller, stats, bytes), bytes.length);
    return { path, shown, old: { bytes, stats }, seen };
  } finally {
    file.close();
  }
}

/** Reads, plans and saves with no pause between, so that parallel edits each build on the one before. */
function apply(path: string, plan: EditPlan, context: ToolContext): string {
  const { caller, signal, observe } = context;
  signal.throwIfAborted();
  const target = targetOf(path, caller);
  const { bytes, summary } = plan(target);
  if (target.old?.bytes.equals(bytes)) return `${target.shown} already has this content.`;
  refuseTooLarge(bytes.length, target.shown);
  const stats = save(path, bytes, target.old?.stats);
  // An edit on top of someone else's change does not show the agent that change.
  if (target.seen === "whole")
    markSeen(context, path, { version: versionOf(caller, stats, bytes), start: 0, end: bytes.length });
  observe({ changed: [shownPath(caller.scope.root, path)] });
  return summary;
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
export async function changeFile(newText: string, plan: EditPlan, context: ToolContext): Promise<string> {
  const { caller } = context;
  const path = judgedSubject(context);
  refuseRedacted(newText, caller);
  try {
    return await caller.workspace.changes.write(caller, path, () => apply(path, plan, context));
  } catch (error) {
    throw explained(error, caller.scope, path);
  }
}

export async function previewChange(written: string, plan: EditPlan, caller: Caller): Promise<string> {
  const { createTwoFilesPatch, FILE_HEADERS_ONLY } = await import("diff");
  const target = targetOf(realPathOf(caller.scope, written), caller);
  const [before, after] = plan(target).asUtf8.map(String) as [string, string];
  const names = [target.old ? `a/${target.shown}` : "/dev/null", `b/${target.shown}`] as const;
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
