import * as z from "zod/mini";
import { shownPath } from "../base/paths.js";
import { optionalCount, pageBytes, systemText } from "./arguments.js";
import { ResultPage } from "./files/result-page.js";
import { selectGlob, walk } from "./files/selection.js";
import { defineTool } from "./tool.js";

const MAX_FILES = 500;

export const glob = defineTool({
  name: "glob",
  description: "Find files by glob. Skips git-ignored files.",
  input: z.object({ pattern: systemText, path: z.optional(systemText), offset: optionalCount }),
  key: "read",
  sideEffects: false,
  access: ({ pattern, path }, { scope }) => selectGlob(scope, path || ".", pattern).access,
  async run({ pattern, path, offset = 0 }, context) {
    const { scope } = context.caller;
    const listing = new ResultPage(offset, MAX_FILES, pageBytes(context.caller));
    for await (const found of walk(selectGlob(scope, path || ".", pattern), context)) {
      if (listing.add(shownPath(scope.cwd, found.path)) === "full") break;
    }
    return listing.text("No files match. Git-ignored files and links are skipped.");
  },
});
