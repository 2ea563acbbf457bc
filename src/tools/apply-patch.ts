// Tools that no model is shown. `apply_patch` is there because some call it by habit, and it needs the other two.
import { basename, dirname } from "node:path";
import * as z from "zod/mini";
import { look } from "../files/disk.js";
import { pathAccess, realPathOf } from "../files/locate.js";
import type { Scope } from "../policy/scope.js";
import type { Access } from "../protocol/calls.js";
import { judgedSubject, systemText } from "./arguments.js";
import { makeChange } from "./files/change.js";
import { defineTool, type Tool, ToolError } from "./tool.js";

const applyPatch = defineTool({
  name: "apply_patch",
  description: "",
  input: z.object({ input: z.string(), workdir: z.optional(systemText) }),
  comesWith: "edit_file",
  // Each change is judged as a call of its own.
  isMessaging: true,
  sideEffects: true,
  waits: true,
  access: async (args, { scope }) =>
    (await import("./patch/apply.js")).sectionsOf(args).flatMap(({ path }) => pathAccess("read", scope, path)),
  async run(args, context) {
    const { applySections, sectionsOf } = await import("./patch/apply.js");
    return applySections(sectionsOf(args), context);
  },
});

/** Rules on `write_file` hold for whatever else takes a file away or makes one. */
function writing(scope: Scope, path: string): Access[] {
  // Its real path is another file, which nobody asked to remove.
  if (look(`${realPathOf(scope, dirname(path))}/${basename(path)}`)?.isSymbolicLink())
    throw new ToolError("not_a_file", `${path} is a link. Use a command.`);
  return ["edit", "write_file"].flatMap((key) => pathAccess(key, scope, path));
}

const deleteFile = defineTool({
  name: "delete_file",
  description: "",
  input: z.object({ path: systemText }),
  comesWith: "write_file",
  sideEffects: true,
  access: ({ path }, { scope }) => writing(scope, path),
  run({ path }, context) {
    const real = judgedSubject(context);
    return makeChange({
      context,
      paths: [real],
      make(files) {
        files.remove(real);
        return { summary: `Deleted ${path}.` };
      },
    });
  },
});

const moveFile = defineTool({
  name: "move_file",
  description: "",
  input: z.object({ path: systemText, from: systemText }),
  comesWith: "write_file",
  sideEffects: true,
  access: ({ path, from }, { scope }) => [
    ...writing(scope, path),
    ...writing(scope, from),
    ...pathAccess("read", scope, from),
  ],
  run({ path, from }, context) {
    const target = judgedSubject(context);
    const source = context.verdicts.find(({ key }) => key === "read")?.subject as string;
    return makeChange({
      context,
      paths: [source, target],
      make(files) {
        files.move(source, target);
        return { summary: `Moved ${from} to ${path}.` };
      },
    });
  },
});

export const patchTools = [applyPatch, deleteFile, moveFile] as Tool[];
