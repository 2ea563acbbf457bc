import { isTable } from "./files.js";
import { presetNames } from "./providers.js";
import type { McpServerSettings, Settings } from "./settings.js";
import { invalid, type SettingsSource } from "./sources.js";

export function overlay<Value>(under: Value, over: Value): Value {
  if (!isTable(under) || !isTable(over)) return over;
  const entries = Object.entries(over).map(([key, value]) => [key, overlay(under[key], value)]);
  return { ...under, ...Object.fromEntries(entries) };
}

/** An entry without `command` and `url` only adjusts a server that is defined elsewhere. */
export const isDefinition = (server?: McpServerSettings): boolean => Boolean(server?.command ?? server?.url);

/** A server that is defined again is a new one, so it gets none of the old one's variables or headers. */
function mergeServers(under: Record<string, McpServerSettings>, over: typeof under): typeof under {
  const entries = Object.entries(over).map(([name, server]) => {
    const old = under[name];
    if (isDefinition(server) && isDefinition(old)) return [name, server];
    const disabled = [old?.disabled_tools ?? [], server.disabled_tools ?? []].flat();
    return [name, { ...old, ...server, ...(disabled.length > 0 && { disabled_tools: disabled }) }];
  });
  return { ...under, ...Object.fromEntries(entries) };
}

/** Lays a source over the settings so far. Rules are not merged: each source's make a layer of their own. */
export function merge(base: Settings, source: SettingsSource): Settings {
  const {
    permission: _,
    hooks: __,
    plugins: ___,
    mcp_servers = {},
    web_search = base.web_search,
    ...rest
  } = source.settings;
  const merged = { ...overlay(base, rest), web_search, mcp_servers: mergeServers(base.mcp_servers ?? {}, mcp_servers) };
  const problems = [
    ...Object.keys(rest.providers ?? {})
      .filter((name) => !merged.providers?.[name]?.base_url && !presetNames().includes(name))
      .map((name) => ({ path: ["providers", name], message: "needs a base_url, since it is not a preset." })),
    ...(web_search?.engine === "searxng" && !web_search.base_url
      ? [{ path: ["web_search"], message: "needs the base_url of a SearXNG server." }]
      : []),
  ];
  if (problems.length > 0) throw invalid(source, problems);
  return merged;
}
