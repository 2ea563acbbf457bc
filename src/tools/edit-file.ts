import * as z from "zod/mini";
import { pathAccess } from "../files/locate.js";
import { optionalCount, systemText } from "./arguments.js";
import { changeFile, type EditPlan, previewChange } from "./files/change.js";
import { notFound } from "./files/open.js";
import { type Edit, replaceIn } from "./files/replace.js";
import { encodingFor, encodingName, TextFile } from "./files/text.js";
import { type Caller, defineTool, ToolError } from "./tool.js";

const MOST_EDITS = 500;

const edit = z.object({
  old_string: z.string(),
  new_string: z.string(),
  replace_all: z.optional(z.boolean()),
  expected_replacements: optionalCount,
});

const input = z
  .object({
    path: systemText,
    ...z.partial(edit).shape,
    edits: z.optional(
      z.array(edit).check(z.refine(({ length }) => length <= MOST_EDITS, `must be at most ${MOST_EDITS}`)),
    ),
    encoding: encodingName,
  })
  .check(
    z.refine(
      (args) => editsOf(args).every(({ old_string }) => old_string),
      "old_string must be given, and must not be empty; write_file creates files",
    ),
    z.refine((args) => editsOf(args).every(({ new_string }) => new_string !== undefined), "new_string must be given"),
  );

type Args = Partial<Edit> & { path: string; edits?: Edit[]; encoding?: string };

/** An edit at the top comes first. Some models fill it with empty strings beside `edits`. */
function editsOf({ edits = [], ...top }: Args): Edit[] {
  if (top.old_string || top.new_string || edits.length === 0) return [top as Edit, ...edits];
  const { replace_all, expected_replacements } = top;
  return edits.map((each) => ({ replace_all, expected_replacements, ...each }));
}

const editing =
  (args: Args, caller: Caller): EditPlan =>
  ({ path, shown, bytes: old }) => {
    if (!old) throw notFound(caller.scope, path);
    const file = new TextFile(old, encodingFor(caller, path, args.encoding), shown);
    const edits = editsOf(args);
    let text = file.utf8;
    const places = edits.map((each, index) => {
      try {
        const { bytes, where } = replaceIn(text, each, shown);
        text = bytes;
        return where;
      } catch (error) {
        if (edits.length === 1 || !(error instanceof ToolError)) throw error;
        throw new ToolError(
          error.code,
          `Edit ${index + 1} of ${edits.length} failed, so none was made: ${error.message}`,
        );
      }
    });
    return { ...file.changedTo(text), summary: `Edited ${shown} ${places.join("; ")}.${file.remark}` };
  };

export const editFile = defineTool<Args>({
  name: "edit_file",
  description:
    "Replace exact text in a file. It must occur once, unless replace_all. edits: several, in order, all or none.",
  input,
  unlisted: ["expected_replacements"],
  key: "edit",
  sideEffects: true,
  access({ path }, { scope }) {
    const edits = pathAccess("edit", scope, path);
    // Whether an edit matches tells what the file holds, so it is a read too.
    return [...edits, ...edits.map(({ subject }) => ({ key: "read", subject }))];
  },
  preview: (args, caller) => previewChange(args.path, editing(args, caller), caller),
  run(args, context) {
    const newText = editsOf(args).map(({ new_string }) => new_string);
    return changeFile(newText.join("\n"), editing(args, context.caller), context);
  },
});
