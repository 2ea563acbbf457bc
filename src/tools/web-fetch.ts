import * as z from "zod/mini";
import { oneLine } from "../base/text.js";
import { filledText, judgedSubject, optionalCount, pageBytes } from "./arguments.js";
import { defineTool, ToolError } from "./tool.js";

/** The text from a character on, within `room` bytes and ending on a whole line where one is near. */
function pageOf(text: string, offset: number, room: number): string {
  if (offset > 0 && offset >= text.length) {
    throw new ToolError("out_of_range", `offset ${offset} is past the end: the text has ${text.length} characters.`);
  }
  const { read } = new TextEncoder().encodeInto(text.slice(offset), new Uint8Array(room));
  const part = text.slice(offset, offset + read);
  if (offset + read === text.length) return part;
  const lineEnd = part.lastIndexOf("\n") + 1;
  const length = lineEnd > read / 2 ? lineEnd : read;
  const note = `[The text has ${text.length} characters. For more, repeat the call with offset=${offset + length}.]`;
  return `${part.slice(0, length)}\n${note}`;
}

export const webFetch = defineTool({
  name: "web_fetch",
  description: "Fetch a URL as text.",
  input: z.object({ url: filledText, offset: optionalCount }),
  key: "webfetch",
  sideEffects: false,
  async access({ url }, { jobs }) {
    await Promise.all(jobs?.live.map((job) => job.findPorts()) ?? []);
    const { accessTo, webUrl } = await import("./web/follow.js");
    return [accessTo(webUrl(url))];
  },
  async run({ offset = 0 }, context) {
    const [{ follow }, { readableText }] = await Promise.all([import("./web/follow.js"), import("./web/readable.js")]);
    const asked = new URL(judgedSubject(context));
    const { url, ...fetched } = await follow(asked, context);
    const readable = readableText(fetched, url, context.signal);
    if (fetched.status >= 300) {
      const body = oneLine(await readable.catch(() => ""), 500);
      throw new ToolError("http_error", `${url.href} answered with status ${fetched.status}. ${body}`.trim());
    }
    const moved = url.href === asked.href ? "" : `[Redirected to ${url.href}]\n`;
    const cut = fetched.cut ? `[Only the first ${fetched.body.length} bytes were fetched.]\n` : "";
    const room = Math.max(100, pageBytes(context.caller) - moved.length - cut.length);
    return moved + cut + (pageOf(await readable, offset, room) || "[The response holds no text.]");
  },
});
