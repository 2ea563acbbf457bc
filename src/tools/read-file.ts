import * as z from "zod/mini";
import { pathAccess } from "../files/locate.js";
import { judgedSubject, optionalCount, pageBytes, systemText } from "./arguments.js";
import { readPage } from "./files/page.js";
import { encodingName } from "./files/text.js";
import { defineTool } from "./tool.js";

export const readFile = defineTool({
  name: "read_file",
  description: "Read a text file as numbered lines, a page at a time. offset: first line, from 1; limit: line count.",
  input: z.object({
    path: systemText,
    offset: optionalCount,
    limit: optionalCount,
    column: optionalCount,
    encoding: encodingName,
  }),
  key: "read",
  sideEffects: false,
  whenCut: "Read fewer lines, with offset and limit.",
  access: ({ path }, { scope }) => pathAccess("read", scope, path),
  run: (request, context) => readPage(judgedSubject(context), request, pageBytes(context.caller), context),
});
