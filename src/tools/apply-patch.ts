// Tools that no model is shown. `apply_patch` is there because some call it by habit, and it needs the other two.
import { rmSync } from "node:fs";
import { basename, dirname } from "node:path";
import * as z from "zod/mini";
import { shownPath } from "../base/paths.js";
import { look } from "../files/disk.js";
import { pathAccess, realPathOf } from "../files/locate.js";
import type { Scope } from "../policy/scope.js";
import type { Access } from "../protocol/calls.js";
import { judgedSubject, systemText } from "./arguments.js";
import { explained, openFile, refuseTooLarge } from "./files/open.js";
import { Pinned } from "./files/pinned.js";
import { save } from "./files/save.js";
import { defineTool, type Tool, type ToolContext, ToolError } from "./tool.js";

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

function remove(path: string): void {
  const folder = new Pinned(dirname(path));
  try {
    rmSync(`${folder.handle}/${basename(path)}`);
  } finally {
    folder.close();
  }
}

/** Runs `change` on the open file at the first of `paths`, as one change to all of them. */
async function changing(paths: string[], { caller, observe }: ToolContext, change: (file: Pinned) => void) {
  const [path = ""] = paths;
  try {
    await caller.workspace.changes.write(caller, paths, () => {
      const file = openFile(caller.scope, path);
      try {
        change(file);
      } finally {
        file.close();
      }
    });
  } catch (error) {
    throw explained(error, caller.scope, path);
  }
  observe({ changed: paths.map((each) => shownPath(caller.scope.root, each)) });
}

const deleteFile = defineTool({
  name: "delete_file",
  description: "",
  input: z.object({ path: systemText }),
  comesWith: "write_file",
  sideEffects: true,
  access: ({ path }, { scope }) => writing(scope, path),
  async run({ path }, context) {
    await changing([judgedSubject(context)], context, (file) => remove(file.path));
    return `Deleted ${path}.`;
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
  async run({ path, from }, context) {
    const target = judgedSubject(context);
    const source = context.verdicts.find(({ key }) => key === "read")?.subject as string;
    await changing([source, target], context, (file) => {
      if (look(target)) throw new ToolError("exists", `${path} exists. Delete it first.`);
      refuseTooLarge(file.stats.size, from);
      save(target, file.read(0, file.stats.size), undefined, file.stats.mode);
      remove(source);
    });
    return `Moved ${from} to ${path}.`;
  },
});

export const patchTools = [applyPatch, deleteFile, moveFile] as Tool[];
