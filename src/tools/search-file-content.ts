import * as z from "zod/mini";
import { shownPath } from "../base/paths.js";
import type { Scope } from "../policy/scope.js";
import type { FileRead } from "../protocol/calls.js";
import { optionalCount, pageBytes, systemText } from "./arguments.js";
import { ResultPage } from "./files/result-page.js";
import { selectGlob, selectPath, walk } from "./files/selection.js";
import { defineTool } from "./tool.js";

const MAX_HITS = 200;

const FLAGS = ["--crlf", "--engine=auto", "--max-columns=400", "--max-columns-preview"];

const select = ({ path, include }: { path?: string; include?: string }, scope: Scope) =>
  include ? selectGlob(scope, path || ".", include) : selectPath(scope, path || ".");

export const searchFileContent = defineTool({
  name: "search_file_content",
  description: "Search files by regex (ripgrep; (?i) ignores case). include: a glob.",
  input: z.object({
    pattern: systemText,
    path: z.optional(systemText),
    include: z.optional(systemText),
    offset: optionalCount,
  }),
  key: "read",
  sideEffects: false,
  access: (args, { scope }) => select(args, scope).access,
  async run(args, context) {
    const { scope } = context.caller;
    const listing = new ResultPage(args.offset ?? 0, MAX_HITS, pageBytes(context.caller));
    const read = new Map<string, FileRead>();
    for await (const { path, hit = "" } of walk(select(args, scope), context, [...FLAGS, `--regexp=${args.pattern}`])) {
      const outcome = listing.add(`${shownPath(scope.cwd, path)}:${hit.replace(/\r$/, "")}`);
      if (outcome === "full") break;
      if (outcome === "skipped") continue;
      const line = Number.parseInt(hit, 10);
      if (!read.has(path)) read.set(path, { path: shownPath(scope.root, path), lines: [] });
      read.get(path)?.lines.push([line, line]);
    }
    if (read.size > 0) context.observe({ read: [...read.values()] });
    const spansLines = /\n|(?<![\\^])\\n/.test(args.pattern);
    const caveat = spansLines ? "A pattern matches within one line." : "Git-ignored and binary files are skipped.";
    return listing.text(`No matches. ${caveat}`);
  },
});
