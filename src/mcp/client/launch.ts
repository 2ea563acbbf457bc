// A server's settings, with their variables filled in.
import { resolve } from "node:path";
import type { Project } from "../../api/types.js";
import type { Environment, McpOAuthSettings, McpServerSettings } from "../../config/settings.js";
import { commandEnvironment } from "../../exec/environment.js";
import { type Secret, secretsOfVariable } from "../../secrets/values.js";
import { loginFileOf } from "./logins.js";

export interface StdioLaunch {
  command: string;
  args: string[];
  cwd: string;
  env: Environment;
}

export interface HttpLaunch {
  url: string;
  headers: Record<string, string>;
  overSse: boolean;
  oauth: McpOAuthSettings;
  /** Absent where the user's own files may not be read. */
  loginFile?: string;
  /** For its proxy settings. */
  env: Environment;
}

/** Runs whose launches are equal share one server. */
export type ServerLaunch = StdioLaunch | HttpLaunch;

export interface LaunchSource {
  env: Environment;
  userFiles: boolean;
}

const VARIABLE = /\$\{(\w+)(?::-([^}]*))?\}/g;

/** Throws if the settings need a variable that is not set. */
export function launchOf(
  settings: McpServerSettings,
  { place, config }: Project,
  { env, userFiles }: LaunchSource,
): ServerLaunch {
  const variables: Environment = { workspaceFolder: place.root, CLAUDE_PROJECT_DIR: place.root, ...env };
  const filled = (text: string): string =>
    text.replace(VARIABLE, (_, name: string, fallback?: string) => {
      const value = variables[name] || (fallback ?? variables[name]);
      if (value === undefined) throw new Error(`its settings need the variable ${name}, which is not set`);
      return value;
    });
  const path = (text: string): string => filled(text).replace(/^~(?=\/|$)/, () => place.home);
  // An entry that only passes a variable on is left out when there is none to pass.
  const table = (entries: Record<string, string> = {}): Record<string, string> =>
    Object.fromEntries(
      Object.entries(entries)
        .filter(([, value]) => !/^\$\{\w+\}$/.test(value) || variables[value.slice(2, -1)] !== undefined)
        .map(([name, value]) => [name, filled(value)]),
    );

  const { command, url = "", bearer_token_env_var: token } = settings;
  if (command) {
    return {
      command: path(command),
      args: settings.args?.map(path) ?? [],
      cwd: resolve(place.root, path(settings.cwd ?? ".")),
      // Rootless containers need the runtime folder, which only the sandbox hides.
      env: { ...commandEnvironment(env, config, true), XDG_RUNTIME_DIR: env.XDG_RUNTIME_DIR, ...table(settings.env) },
    };
  }
  const address = filled(url);
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address)) throw new Error("its url is not an HTTP address");
  const headers = table({ ...settings.headers, ...(token && { authorization: `Bearer \${${token}}` }) });
  const oauth = Object.fromEntries(
    Object.entries(settings.oauth ?? {}).map(([key, value]) => [
      key,
      typeof value === "string" ? filled(value) : value,
    ]),
  );
  const loginFile = userFiles ? loginFileOf(place.retinueHome, address) : undefined;
  return { url: address, headers, overSse: settings.transport === "sse", oauth, loginFile, env };
}

/** The keys and passwords that a server is given, and could repeat. */
export function secretsOf(launch: ServerLaunch): Secret[] {
  const settings =
    "url" in launch
      ? [["url", launch.url], ["client_secret", launch.oauth.client_secret], ...Object.entries(launch.headers)]
      : launch.args.map((arg, at) => /^--?([\w-]+)=(.*)/.exec(arg)?.slice(1) ?? [flagIn(launch.args[at - 1]), arg]);
  return [...Object.entries(launch.env), ...settings].flatMap(([name = "", value = ""]) =>
    /^authorization$/i.test(name)
      ? secretsOfVariable("token", value.replace(/^\w+ /, ""))
      : secretsOfVariable(name, value),
  );
}

const flagIn = (arg = ""): string => /^--?([\w-]+)$/.exec(arg)?.[1] ?? "argument";
