import type { Dirent } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import * as z from "zod/mini";
import { shownPath } from "../base/paths.js";
import { TimeSlice } from "../files/disk.js";
import { realPathOf } from "../files/locate.js";
import { optionalCount, pageBytes, systemText } from "./arguments.js";
import { openPath } from "./files/open.js";
import type { Pinned } from "./files/pinned.js";
import { ResultPage } from "./files/result-page.js";
import { confirm, isVisible, selectPath } from "./files/selection.js";
import { defineTool, type ToolContext } from "./tool.js";

const MAX_ENTRIES = 500;

/** Folders end in `/`, and links name their target. */
function rowOf(entry: Dirent, folder: string, context: ToolContext): string | undefined {
  const { scope } = context.caller;
  const path = join(folder, entry.name);
  if (entry.name === ".git" || !isVisible(path, context)) return undefined;
  if (!entry.isSymbolicLink()) return entry.isDirectory() ? `${entry.name}/` : entry.name;
  const target = realPathOf(scope, path);
  return isVisible(target, context) ? `${entry.name} -> ${shownPath(scope.cwd, target)}` : undefined;
}

async function* rowsIn(folder: Pinned, context: ToolContext): AsyncGenerator<string> {
  const slice = new TimeSlice();
  const entries = await readdir(folder.handle, { withFileTypes: true });
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    if (slice.isDue) await slice.pause();
    const row = rowOf(entry, folder.path, context);
    if (row) yield row;
  }
}

async function* rowsOf(path: string, context: ToolContext): AsyncGenerator<string> {
  const selection = selectPath(context.caller.scope, path);
  await confirm(selection, context);
  for (const start of selection.starts) {
    const target = openPath(context.caller.scope, start);
    try {
      const isFile = target.stats.isFile();
      // An agent with `reads` sees those paths in place of the folder's own entries.
      if (start !== selection.base) yield shownPath(selection.base, start) + (isFile ? "" : "/");
      else if (isFile) yield shownPath(context.caller.scope.cwd, start);
      else yield* rowsIn(target, context);
    } finally {
      target.close();
    }
  }
}

export const listDirectory = defineTool({
  name: "list_directory",
  description: "List a folder.",
  input: z.object({ path: z.optional(systemText), offset: optionalCount }),
  key: "read",
  sideEffects: false,
  access: ({ path }, { scope }) => selectPath(scope, path || ".").access,
  async run({ path, offset = 0 }, context) {
    const listing = new ResultPage(offset, MAX_ENTRIES, pageBytes(context.caller));
    for await (const row of rowsOf(path || ".", context)) {
      if (listing.add(row) === "full") break;
    }
    return listing.text("The folder has nothing to show.");
  },
});
