import { isUtf8 } from "node:buffer";
import * as z from "zod/mini";
import { pathAccess } from "../files/locate.js";
import { systemText } from "./arguments.js";
import { changeFile, type EditPlan, previewChange } from "./files/change.js";
import { withLineEnds } from "./files/line-ends.js";
import { defineTool, ToolError } from "./tool.js";

const BOM = "\ufeff";

const UNSEEN = {
  never: "exists and you have not read it. Read it first",
  part: "has text that you have not read. Read the rest first",
  unknown_version: "may have changed since you saw it, before this run was resumed. Read it again",
  stale: "has changed since you read it, so this write is stale. Read it again",
};

function inStyleOf(before: string, content: string): string {
  const marked = before.startsWith(BOM) && !content.startsWith(BOM) ? BOM + content : content;
  return before.includes("\n") ? withLineEnds(marked, before, "\n") : marked;
}

const writing =
  (content: string): EditPlan =>
  ({ shown, old, seen }) => {
    if (!old) return { bytes: Buffer.from(content), summary: `Created ${shown}.` };
    if (seen !== "whole") throw new ToolError("stale", `${shown} ${UNSEEN[seen]}, or use edit_file.`);
    if (!isUtf8(old.bytes)) {
      throw new ToolError(
        "not_utf8",
        `${shown} is not UTF-8, and writing it whole would lose characters. Use edit_file.`,
      );
    }
    return { bytes: Buffer.from(inStyleOf(old.bytes.toString(), content)), summary: `Wrote ${shown}.` };
  };

export const writeFile = defineTool({
  name: "write_file",
  description: "Create a file, or replace one you have read.",
  input: z.object({
    path: systemText.check(z.refine((path) => !path.endsWith("/"), "must name a file; its folders are made for it")),
    content: z.string(),
  }),
  key: "edit",
  sideEffects: true,
  access: ({ path }, { scope }) => pathAccess("edit", scope, path),
  preview: ({ path, content }, caller) => previewChange(path, writing(content), caller),
  run: ({ content }, context) => changeFile(content, writing(content), context),
});
