import * as z from "zod/mini";
import type { Scope } from "../policy/scope.js";
import { optionalCount, systemText } from "./arguments.js";
import { selectGlob, selectPath } from "./files/selection.js";
import { encodingName } from "./files/text.js";
import { defineTool } from "./tool.js";

const flag = z.optional(z.boolean());

const input = z.object({
  pattern: systemText,
  path: z.optional(systemText),
  include: z.optional(systemText),
  context: optionalCount,
  files_only: flag,
  ignore_case: flag,
  offset: optionalCount,
  encoding: encodingName,
  before: optionalCount,
  after: optionalCount,
  limit: optionalCount,
  count: flag,
  literal: flag,
  multiline: flag,
  type: z.optional(systemText),
});

const select = ({ path, include }: { path?: string; include?: string }, scope: Scope) =>
  include ? selectGlob(scope, path || ".", include) : selectPath(scope, path || ".");

export const searchFileContent = defineTool({
  name: "search_file_content",
  description:
    "Search files by regex (ripgrep), 200 hits a page. Skips git-ignored files. include: a glob; context: lines.",
  input,
  unlisted: ["before", "after", "limit", "count", "literal", "multiline", "type"],
  key: "read",
  sideEffects: false,
  access: (args, { scope }) => select(args, scope).access,
  run: async (args, context) =>
    (await import("./files/search.js")).search(select(args, context.caller.scope), args, context),
});
