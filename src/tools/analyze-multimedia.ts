import * as z from "zod/mini";
import { shownPath } from "../base/paths.js";
import { pathAccess } from "../files/locate.js";
import { judgedSubject, systemText } from "./arguments.js";
import { openFile } from "./files/open.js";
import { mediaOf } from "./media.js";
import { defineTool } from "./tool.js";

export const analyzeMultimedia = defineTool({
  name: "analyze_multimedia",
  description: "See or hear an image, audio or video file.",
  input: z.object({ path: systemText }),
  key: "read",
  sideEffects: false,
  access: ({ path }, { scope }) => pathAccess("read", scope, path),
  async run(_, context) {
    const { scope } = context.caller;
    const file = openFile(scope, judgedSubject(context));
    try {
      const { summary, attachments } = await mediaOf(file, context.signal);
      context.observe({ read: [{ path: shownPath(scope.root, file.path), lines: [] }] });
      return { text: `${shownPath(scope.cwd, file.path)} is attached: ${summary}.`, attachments };
    } finally {
      file.close();
    }
  },
});
