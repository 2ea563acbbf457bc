import type { Project, Supervisor } from "../api/types.js";
import type { McpServerSettings } from "../config/settings.js";
import type { McpLoginOptions, McpServerCheck, McpServerOptions } from "./options.js";

export type { McpLoginOptions, McpServerCheck, McpServerOptions };

/** Offers a project's agents to one MCP client. Resolves once the client has gone and the agents are stopped. */
export const serveMcp = async (supervisor: Supervisor, options: McpServerOptions): Promise<void> =>
  (await import("../frontends/mcp/serve.js")).serve(supervisor, options);

const manage = () => import("./manage.js");

/** Adds a server to the user's config, and resolves with that file's path. */
export const addMcpServer = async (project: Project, name: string, settings: McpServerSettings): Promise<string> =>
  (await manage()).add(project, name, settings);

/** Takes a server out of the user's config, and forgets its login. One that another file defines is turned off there. */
export const removeMcpServer = async (project: Project, name: string): Promise<"removed" | "turned off"> =>
  (await manage()).remove(project, name);

/** Connects to each of a project's servers once. */
export const checkMcpServers = async (project: Project): Promise<McpServerCheck[]> => (await manage()).check(project);

/** Logs in by OAuth, and stores the tokens for supervisors that have `userConfig`. */
export const logInToMcpServer = async (project: Project, name: string, options: McpLoginOptions): Promise<void> =>
  (await manage()).logIn(project, name, options);
