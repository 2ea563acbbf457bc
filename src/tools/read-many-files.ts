import * as z from "zod/mini";
import { shownPath } from "../base/paths.js";
import { oneLine } from "../base/text.js";
import { optionalCount, pageBytes, systemText } from "./arguments.js";
import { readPage } from "./files/page.js";
import { selectPathOrGlob, walk } from "./files/selection.js";
import { encodingName } from "./files/text.js";
import { defineTool, type ToolContext, ToolError } from "./tool.js";

const MAX_PATHS = 200;

/** For a file's heading, and its note or error. */
const FRAME_BYTES = 200;

/** Less than this is not worth starting a file for. */
const LEAST_BYTES = 500;

type Entry = { path: string } | { written: string; problem: string };

function problemOf(error: unknown): string {
  if (error instanceof ToolError) return `[Not read: ${oneLine(error.message, 400)}]`;
  throw error;
}

/** Each file once, in the order asked for. One bad path does not spoil the rest. */
async function* entriesOf(paths: string[], context: ToolContext): AsyncGenerator<Entry> {
  const seen = new Set<string>();
  for (const written of paths) {
    let matched = false;
    try {
      for await (const { path } of walk(selectPathOrGlob(context.caller.scope, written), context)) {
        matched = true;
        if (!seen.has(path)) yield { path };
        seen.add(path);
      }
      if (!matched) yield { written, problem: "[No files match.]" };
    } catch (error) {
      if (error instanceof ToolError && error.code === "refused") {
        context.observe({ refusal: { tool: "read_many_files", subject: written, reason: error.message } });
      }
      yield { written, problem: problemOf(error) };
    }
  }
}

export const readManyFiles = defineTool({
  name: "read_many_files",
  description: "Read several files: paths or globs.",
  input: z.object({
    paths: z
      .array(systemText)
      .check(z.refine(({ length }) => length > 0 && length <= MAX_PATHS, `must hold 1 to ${MAX_PATHS} paths`)),
    offset: optionalCount,
    encoding: encodingName,
  }),
  unlisted: ["encoding"],
  key: "read",
  sideEffects: false,
  access({ paths }, { scope }) {
    const all = paths.map((path) => selectPathOrGlob(scope, path).access);
    // The denied ones are refused one by one as the call runs, unless nothing else is left.
    const open = all.filter((access) =>
      access.every(({ subject }) => scope.policy.decide("read_many_files", subject).action !== "deny"),
    );
    return (open.length > 0 ? open : all).flat();
  },
  async run({ paths, offset = 0, encoding }, context) {
    const sections: string[] = [];
    let [room, seen] = [pageBytes(context.caller), 0];
    for await (const entry of entriesOf(paths, context)) {
      if (seen++ < offset) continue;
      const heading = `==> ${"path" in entry ? shownPath(context.caller.scope.cwd, entry.path) : entry.written} <==`;
      const left = room - Buffer.byteLength(heading) - FRAME_BYTES;
      if (left < LEAST_BYTES && sections.length > 0) {
        sections.push(`[There are more files. Repeat the call with offset=${seen - 1}.]`);
        break;
      }
      const body =
        "path" in entry
          ? await readPage(entry.path, { encoding }, Math.max(left, 100), context).catch(problemOf)
          : entry.problem;
      sections.push(`${heading}\n${body}`);
      room -= Buffer.byteLength(heading) + Buffer.byteLength(body) + 2;
    }
    return sections.join("\n") || `offset ${offset} is past the last file.`;
  },
});
