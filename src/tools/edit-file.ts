import * as z from "zod/mini";
import { pathAccess } from "../files/locate.js";
import type { Scope } from "../policy/scope.js";
import { systemText } from "./arguments.js";
import { changeFile, type EditPlan, previewChange } from "./files/change.js";
import { notFound } from "./files/open.js";
import { type Edit, replaceIn } from "./files/replace.js";
import { defineTool } from "./tool.js";

const editing =
  (edit: Edit, scope: Scope): EditPlan =>
  ({ path, shown, old }) => {
    if (!old) throw notFound(scope, path);
    const { bytes, where } = replaceIn(old.bytes, edit, shown);
    return { bytes, summary: `Edited ${shown} ${where}.` };
  };

export const editFile = defineTool({
  name: "edit_file",
  description: "Replace exact text in a file. It must occur once, unless replace_all.",
  input: z.object({
    path: systemText,
    old_string: z.string().check(z.refine((text) => text !== "", "must not be empty; write_file creates files")),
    new_string: z.string(),
    replace_all: z.optional(z.boolean()),
  }),
  key: "edit",
  sideEffects: true,
  access({ path }, { scope }) {
    const edits = pathAccess("edit", scope, path);
    // Whether an edit matches tells what the file holds, so it is a read too.
    return [...edits, ...edits.map(({ subject }) => ({ key: "read", subject }))];
  },
  preview: (edit, caller) => previewChange(edit.path, editing(edit, caller.scope), caller),
  run: (edit, context) => changeFile(edit.new_string, editing(edit, context.caller.scope), context),
});
