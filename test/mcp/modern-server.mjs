// A server on the official SDK that gains a tool when `unlock` is called. With `reject` it speaks only the newest protocol.
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";

const said = (text) => ({ content: [{ type: "text", text }] });
const readOnly = { annotations: { readOnlyHint: true } };
const form = {
  type: "object",
  properties: { count: { type: "integer" }, colour: { type: "string", default: "red" } },
  required: ["count"],
};

serveStdio(
  ({ era }) => {
    const server = new McpServer({ name: "docs", version: "1" });
    server.registerTool("unlock", readOnly, () => {
      server.registerTool("later", readOnly, () => said("it works"));
      return said(era);
    });
    server.registerTool("form", readOnly, async () =>
      said(JSON.stringify(await server.server.elicitInput({ message: "Paint?", requestedSchema: form }))),
    );
    server.registerResource("guide", "docs://guide", { description: "How to start" }, ({ href }) => ({
      contents: [{ uri: href, text: "Begin here." }],
    }));
    const argsSchema = z.object({ file: z.string(), focus: z.string().optional() });
    server.registerPrompt("review", { description: "Review a file", argsSchema }, ({ file, focus }) => ({
      messages: [{ role: "user", content: { type: "text", text: `Review ${file} for ${focus}.` } }],
    }));
    return server;
  },
  { legacy: process.argv[2] },
);
