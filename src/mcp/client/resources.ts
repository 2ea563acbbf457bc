// A server's resources are one more of its tools, so the same grants, rules and limits hold for them.
import type { CallToolResult, Client, RequestOptions, Tool as ServerTool } from "@modelcontextprotocol/client";
import { oneLine } from "../../base/text.js";

export const READ_RESOURCE: ServerTool = {
  name: "read_resource",
  description: "Read a resource of this server. Without a uri, list them, or those that hold query.",
  inputSchema: { type: "object", properties: { uri: { type: "string" }, query: { type: "string" } } },
  annotations: { readOnlyHint: true },
};

export async function readResource(
  client: Client,
  { uri, query = "" }: Record<string, unknown>,
  options: RequestOptions,
): Promise<CallToolResult> {
  if (uri) {
    const { contents } = await client.readResource({ uri: String(uri) }, options);
    return { content: contents.map((resource) => ({ type: "resource", resource })) };
  }
  const [{ resources }, { resourceTemplates }] = await Promise.all([
    client.listResources(undefined, options),
    // Many servers with resources do not answer this.
    client.listResourceTemplates(undefined, options).catch(() => ({ resourceTemplates: [] })),
  ]);
  const lines = [...resources, ...resourceTemplates.map((template) => ({ ...template, uri: template.uriTemplate }))]
    .map(({ uri, name, description }) => `${uri} ${oneLine(description ? `${name}: ${description}` : name, 200)}`)
    .filter((line) => line.toLowerCase().includes(String(query).toLowerCase()));
  return { content: [{ type: "text", text: lines.join("\n") || "No resources were found." }] };
}
