import type { Supervisor } from "../api/types.js";
import type { McpServerOptions } from "./options.js";

export type { McpServerOptions };

/** Offers a project's agents to one MCP client. Resolves once the client has gone and the agents are stopped. */
export const serveMcp = async (supervisor: Supervisor, options: McpServerOptions): Promise<void> =>
  (await import("../frontends/mcp/serve.js")).serve(supervisor, options);
