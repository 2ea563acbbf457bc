import { isUtf8 } from "node:buffer";
import * as z from "zod/mini";
import { pathAccess } from "../files/locate.js";
import { systemText } from "./arguments.js";
import { changeFile, type EditPlan, previewChange } from "./files/change.js";
import { withLineEnds } from "./files/line-ends.js";
import { encodingFor, encodingName, NAME_IT, TextFile } from "./files/text.js";
import { type Caller, defineTool, ToolError } from "./tool.js";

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
  ({ content, encoding }: { content: string; encoding?: string }, caller: Caller): EditPlan =>
  ({ path, shown, bytes: old, seen }) => {
    const file = new TextFile(old ?? Buffer.alloc(0), encodingFor(caller, path, encoding), shown);
    if (!old) return { ...file.changedTo(Buffer.from(content)), summary: `Created ${shown}.${file.remark}` };
    if (seen !== "whole") throw new ToolError("stale", `${shown} ${UNSEEN[seen]}, or use edit_file.`);
    if (!isUtf8(file.utf8)) {
      throw new ToolError("not_utf8", `${shown} is not UTF-8, and writing it whole would lose characters. ${NAME_IT}`);
    }
    return {
      ...file.changedTo(Buffer.from(inStyleOf(file.utf8.toString(), content))),
      summary: `Wrote ${shown}.${file.remark}`,
    };
  };

export const writeFile = defineTool({
  name: "write_file",
  description: "Create a file and its folders, or replace one that you have read whole.",
  input: z.object({
    path: systemText.check(z.refine((path) => !path.endsWith("/"), "must name a file; its folders are made for it")),
    content: z.string(),
    encoding: encodingName,
  }),
  key: "edit",
  sideEffects: true,
  access: ({ path }, { scope }) => pathAccess("edit", scope, path),
  preview: (args, caller) => previewChange(args.path, writing(args, caller), caller),
  run: (args, context) => changeFile(args.content, writing(args, context.caller), context),
});
