// Which servers a role gets. No other is started for it.

import { fits } from "../../agents/definition.js";
import { nameKey } from "../../agents/find.js";
import type { RoleContext } from "../../api/extension.js";
import { closest, oneLine } from "../../base/text.js";
import type { McpServerSettings } from "../../config/settings.js";
import { LEAD } from "../../protocol/events.js";
import { prefixesOf, prefixOf } from "./names.js";

export interface ServerGrant {
  server: string;
  settings: McpServerSettings;
  /** What the names of its tools begin with. */
  prefix: string;
}

/** Whether some name that begins with `prefix` could fit `pattern`. */
function reaches(pattern: string, prefix: string): boolean {
  const [start = "", rest] = pattern.split("*");
  return start.startsWith(prefix) || (rest !== undefined && prefix.startsWith(start));
}

/** Whether the role's tool lists, rules and limits leave room for any of a server's tools. */
function couldUse({ definition, scope }: RoleContext, { server, settings, prefix }: ServerGrant): boolean {
  const prefixes = [prefix, prefixOf(server)];
  const reachesIt = (pattern: string): boolean => prefixes.some((each) => reaches(pattern, each));
  const coversIt = (pattern: string): boolean => pattern.endsWith("*") && prefixes.some((each) => fits(pattern, each));
  const hasException = (): boolean =>
    scope.policy.layers.some(({ rules }) =>
      rules.some(({ key, action }) => action !== "deny" && reachesIt(key) && !coversIt(key)),
    );
  return (
    !(scope.offline && !settings.command) &&
    settings.enabled_tools?.length !== 0 &&
    (definition.tools?.some(reachesIt) ?? true) &&
    !definition.withoutTools?.some(coversIt) &&
    (prefixes.every((each) => scope.policy.offers(`${each}*`)) || hasException())
  );
}

/** A project often lists `retinue mcp` for its other tools. */
export const isRetinue = ({ command, args = [] }: McpServerSettings): boolean =>
  /(^|[ /])retinue mcp( |$)/.test([command, ...args].join(" "));

/** Those that are turned on. */
export const serversOf = (all: Record<string, McpServerSettings>): ServerGrant[] =>
  [...prefixesOf(Object.keys(all))]
    .map(([server, prefix]) => ({ server, prefix, settings: all[server] as McpServerSettings }))
    .filter(({ settings }) => settings.enabled !== false && !isRetinue(settings));

export function grantsOf(role: RoleContext): ServerGrant[] {
  const { definition, isLead } = role;
  const { only, without, own = {} } = definition.mcp ?? {};
  const all = { ...role.run.project.config.mcp_servers, ...own };
  const names = Object.keys(all);
  for (const missing of only?.filter((server) => !names.includes(server)) ?? []) {
    const meant = closest(missing, names);
    const remedy = meant ? `Did you mean ${meant}?` : "Add it under [mcp_servers].";
    role.notice({ path: definition.path, message: `No MCP server "${oneLine(missing)}" is configured. ${remedy}` });
  }
  const keys = [definition.name, ...(definition.aliases ?? []), ...(isLead ? [LEAD] : [])].map(nameKey);
  const isGranted = ({ server, settings }: ServerGrant): boolean =>
    !without?.includes(server) &&
    (only?.includes(server) ?? true) &&
    (settings.agents?.some((agent) => keys.includes(nameKey(agent))) ?? true);
  return serversOf(all).filter((grant) => isGranted(grant) && couldUse(role, grant));
}
