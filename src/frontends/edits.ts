// What a call to a file tool changes, from what the model wrote. It holds none of the file's own text, so no secret.
import { argumentsOf, type CallSummary } from "./state.js";

export interface TextEdit {
  path: string;
  /** Absent when the whole file is written. */
  before?: string;
  after: string;
}

/** The hunks of a patch, unified or as `apply_patch` has it. `path` stands until the patch names a file. */
export function editsInPatch(patch: string, path: string): TextEdit[] {
  const edits: TextEdit[] = [];
  let hunk: Required<TextEdit> | undefined;
  let isInBody = false;
  for (const line of patch.split(/\r?\n/)) {
    const named = /^\*\*\* (?:Add|Update) File: (.+)/.exec(line)?.[1];
    if (named || line.startsWith("@@")) [path, hunk, isInBody] = [named ?? path, undefined, true];
    else if (isInBody && /^[ +-]/.test(line)) {
      if (!hunk) {
        hunk = { path, before: "", after: "" };
        edits.push(hunk);
      }
      if (line[0] !== "+") hunk.before += `${line.slice(1)}\n`;
      if (line[0] !== "-") hunk.after += `${line.slice(1)}\n`;
    }
  }
  return edits;
}

export function editsOf(call: CallSummary): TextEdit[] {
  const { subject: path, tool } = call;
  if (!/^(?:edit_file|write_file|apply_patch)$/.test(tool)) return [];
  const args = argumentsOf(call);
  if (typeof args.content === "string") return [{ path, after: args.content }];
  const patch = Object.values(args).find((value) => tool === "apply_patch" && typeof value === "string");
  if (patch) return editsInPatch(patch as string, path);
  return [args, ...(Array.isArray(args.edits) ? args.edits : [])]
    .filter((edit) => edit?.old_string && typeof edit.old_string === "string" && typeof edit.new_string === "string")
    .map((edit) => ({ path, before: edit.old_string, after: edit.new_string }));
}
