// What `retinue mcp add`, `list`, `login` and `remove` do.
import type { Project } from "../api/types.js";
import { onAbort, unlessAborted } from "../base/async.js";
import { messageOf, RetinueError } from "../base/errors.js";
import { closest, oneLine } from "../base/text.js";
import { isDefinition } from "../config/merge.js";
import { userConfigOf } from "../config/place.js";
import { removeServer, saveServer } from "../config/save.js";
import { isAddress } from "../config/schema.js";
import type { McpServerSettings } from "../config/settings.js";
import { listenForRedirect } from "./client/browser.js";
import { isRetinue } from "./client/grants.js";
import { launchOf, type ServerLaunch } from "./client/launch.js";
import { forgetLogin } from "./client/logins.js";
import { SharedServer, STARTUP_SECONDS } from "./client/shared-server.js";
import type { McpLoginOptions, McpServerCheck } from "./options.js";

const LOGIN_SECONDS = 600;

const launchFor = (project: Project, settings: McpServerSettings, env = process.env): ServerLaunch =>
  launchOf(settings, project, { env, userFiles: true });

function settingsOf({ config }: Project, name: string): McpServerSettings {
  if (Object.hasOwn(config.mcp_servers, name)) return config.mcp_servers[name] as McpServerSettings;
  const meant = closest(name, Object.keys(config.mcp_servers));
  const remedy = meant ? `Did you mean ${meant}?` : "See: retinue mcp list";
  throw new RetinueError("invalid_usage", `No MCP server "${oneLine(name)}" is configured. ${remedy}`);
}

async function using<T>(server: SharedServer, use: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  server.users.add({ warn() {}, toolsChanged() {} });
  const stopListening = onAbort(signal, () => void server.stop());
  try {
    return await use();
  } finally {
    stopListening();
    await server.stop();
  }
}

export async function add(project: Project, name: string, settings: McpServerSettings): Promise<string> {
  if (!/^[\w.-]+$/.test(name))
    throw new RetinueError("invalid_usage", "A server's name is made of letters, digits, dots, _ and -.");
  if (!isDefinition(settings) || (settings.url && !isAddress(settings.url) && !settings.url.includes("${")))
    throw new RetinueError("invalid_usage", "Give a command, or an address that starts with http:// or https://.");
  await saveServer(project.place, name, settings);
  return userConfigOf(project.place);
}

export async function remove(project: Project, name: string): Promise<"removed" | "turned off"> {
  const settings = settingsOf(project, name);
  const outcome = await removeServer(project.place, name);
  try {
    const launch = launchFor(project, settings);
    if ("url" in launch && launch.loginFile) forgetLogin(launch.loginFile);
  } catch {
    // Its address needs a variable that is not set, so its login cannot be told from the others.
  }
  return outcome;
}

export function check(project: Project): Promise<McpServerCheck[]> {
  const checks = Object.entries(project.config.mcp_servers).map(async ([name, settings]): Promise<McpServerCheck> => {
    // Arguments and queries may hold keys.
    const known = { name, target: settings.command ?? settings.url?.replace(/(?<=\/\/)[^/]*@|[?#].*/g, "") ?? "" };
    if (settings.enabled === false || isRetinue(settings)) return { ...known, state: "off" };
    let server: SharedServer | undefined;
    try {
      const started = new SharedServer(
        name,
        launchFor(project, settings),
        settings.startup_timeout_seconds ?? STARTUP_SECONDS,
      );
      server = started;
      const { tools, hasResources = false, hasPrompts = false } = await using(started, () => started.list());
      return { ...known, state: "connected", tools: tools.map((tool) => tool.name), hasResources, hasPrompts };
    } catch (error) {
      return { ...known, state: "failed", reason: server?.describe(error) ?? `It is left out: ${messageOf(error)}.` };
    }
  });
  return Promise.all(checks);
}

export async function logIn(project: Project, name: string, { open, env, signal }: McpLoginOptions): Promise<void> {
  const settings = settingsOf(project, name);
  let launch: ServerLaunch;
  try {
    launch = launchFor(project, settings, env);
  } catch (error) {
    throw new RetinueError("invalid_config", `Cannot log in to ${name}: ${messageOf(error)}.`);
  }
  if (!("url" in launch))
    throw new RetinueError("invalid_usage", `${name} is a program, which has no login. Give it its keys in env.`);
  const browser = await listenForRedirect(launch.oauth.callback_port ?? 0, open);
  const server = new SharedServer(name, launch, LOGIN_SECONDS, browser);
  try {
    const { credentials } = server;
    if (!credentials) throw new Error("its settings give it a token, so remove that to log in");
    const work = async (): Promise<void> => {
      await server.list();
      // Some servers ask for a token only when a tool is called.
      if (!credentials.hasRenewed)
        await unlessAborted(
          credentials.renew({}),
          AbortSignal.any([signal ?? [], AbortSignal.timeout(LOGIN_SECONDS * 1000)].flat()),
        );
    };
    await using(server, work, signal);
  } catch (error) {
    throw new RetinueError("login_failed", server.describe(error));
  } finally {
    browser.close();
  }
}
