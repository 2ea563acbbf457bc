import { PassThrough } from "node:stream";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { onTestFinished } from "vitest";
import { serveMcp } from "../../../src/index.js";
import { making } from "../../mcp/support.js";
import { harness } from "../../support/harness.js";

export const asks = (agent_name, task = "Go.", limits = {}) => ({
  name: "delegate_to_agent",
  arguments: { agent_name, task, ...limits },
});
export const textOf = ({ content }) => content[0].text;
export const WRITES = making(["write_file", { path: "a.txt", content: "new" }]);

/** The SDK's client, talking to the server in this process. `elicit` answers what the server asks. */
export async function connected(scripts, { elicit, ...options } = {}) {
  const rig = await harness(scripts, options);
  const [input, output] = [new PassThrough(), new PassThrough()];
  const served = serveMcp(rig.supervisor, { input, output, onEvent: (event) => rig.events.push(event) });
  const client = new Client({ name: "test", version: "1" }, { capabilities: elicit ? { elicitation: {} } : {} });
  if (elicit) client.setRequestHandler(ElicitRequestSchema, ({ params }) => elicit(params));
  await client.connect(new StdioServerTransport(output, input));
  onTestFinished(() => input.end() && served);
  return { ...rig, client };
}
