import { join, relative } from "node:path";
import { RetinueError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { literalPattern } from "../policy/path-rules.js";
import { liftingAllows } from "../policy/policy.js";
import { type Layer, type Place, rulesOf } from "../policy/rules.js";
import type { Notice } from "../protocol/events.js";
import { AGENT_DEFAULTS, TOOL_DEFAULTS } from "./limits.js";
import { isDefinition, merge } from "./merge.js";
import { otherToolSources } from "./other-tools.js";
import { foldersUp, realPath, userConfigOf } from "./place.js";
import { providersOf } from "./providers.js";
import { dotted, isAddress } from "./schema.js";
import type { Config, Environment, Settings, WebSearchSettings } from "./settings.js";
import { givenSource, ownSource, type SettingsSource } from "./sources.js";
import { type ProjectTrust, trustOf } from "./trust.js";
import { splitWidening } from "./widening.js";

export interface LoadOptions {
  place: Place;
  env: Environment;
  /** Whether to read the home folders: the user's config and trust, and other tools' settings there. */
  userFiles: boolean;
  /** From flags or a host program. They beat every file. */
  settings?: Settings;
}

export interface LoadedConfig {
  config: Config;
  notices: Notice[];
  trust: ProjectTrust;
}

async function userSources(place: Place, env: Environment, notices: Notice[]) {
  const folders = { folder: place.home, codex: env.CODEX_HOME, claude: env.CLAUDE_CONFIG_DIR };
  const own = await ownSource(userConfigOf(place));
  return { others: await otherToolSources(folders, notices), own: own ? [own] : [] };
}

/** From the root down to the current folder. Where that passes the home folder, the files are the user's. */
async function projectSources(place: Place, notices: Notice[]) {
  const sources = { others: [] as SettingsSource[], own: [] as SettingsSource[] };
  for (const folder of foldersUp(place.cwd, place.root).reverse()) {
    if (folder === place.home) continue;
    const base = `./${literalPattern(relative(place.root, folder))}`.replace(/\/$/, "");
    sources.others.push(...(await otherToolSources({ folder, base }, notices)));
    const ownFolder = join(folder, ".retinue");
    const own = realPath(ownFolder) !== place.retinueHome && (await ownSource(join(ownFolder, "config.toml")));
    if (own) sources.own.push(own);
  }
  return sources;
}

/** Another tool's settings, less those that Retinue's own files speak of. */
function whereSilent(source: SettingsSource, own: SettingsSource[]): SettingsSource {
  const agents = Object.entries(source.settings.agents ?? {}).filter(
    ([key]) => !own.some(({ settings }) => Object.hasOwn(settings.agents ?? {}, key)),
  );
  const servers = Object.entries(source.settings.mcp_servers ?? {}).filter(
    ([name]) => !own.some(({ settings }) => isDefinition(settings.mcp_servers?.[name])),
  );
  return { ...source, settings: { agents: Object.fromEntries(agents), mcp_servers: Object.fromEntries(servers) } };
}

/** The widening keys that are missed without trust. An allow that lifts no default works as it is. */
function missedKeys(wide: string[], { name, settings }: SettingsSource, place: Place): string[] {
  const rules = rulesOf(settings.permission ?? {});
  const allows = liftingAllows({ source: name, rules }, place);
  return [
    ...wide.filter((key) => !key.startsWith("permission.")),
    ...allows.map(({ key, pattern }) => dotted(["permission", key, pattern])),
  ];
}

function heldBack(path: string, keys: string[], userFiles: boolean): Notice {
  const listed = keys.slice(0, 5).map((key) => oneLine(key, 60));
  const more = keys.length > listed.length ? ` and ${keys.length - listed.length} more` : "";
  const remedy = `Run \`retinue trust\` to accept ${keys.length > 1 ? "them" : "it"}${userFiles ? "" : ", and set userConfig"}`;
  return { path, message: `Ignored until this project is trusted: ${listed.join(", ")}${more}. ${remedy}.` };
}

/** An entry that only takes away may be meant for a server that another project defines. */
function unfinishedServers({ name: path, settings }: SettingsSource, config: Config): Notice[] {
  return Object.entries(settings.mcp_servers ?? {})
    .filter(([name, { enabled, disabled_tools }]) => !config.mcp_servers[name] && enabled !== false && !disabled_tools)
    .map(([name]) => ({ path, message: `The MCP server "${oneLine(name)}" is ignored: it has no command or url.` }));
}

function webSearchOf(search: NonNullable<Settings["web_search"]>): WebSearchSettings {
  const brave = { base_url: "https://api.search.brave.com/res/v1", api_key_env: "BRAVE_API_KEY" };
  return { ...(search.engine === "brave" && brave), ...search } as WebSearchSettings;
}

function configOf(settings: Settings, sources: SettingsSource[], layers: Layer[], env: Environment): Config {
  const { web_search, providers = {}, mcp_servers = {}, ...rest } = settings;
  const servers = Object.entries(mcp_servers).filter(([, server]) => isDefinition(server));
  return {
    ...(rest as Pick<Config, "sandbox" | "agents" | "tools" | "models">),
    writtenAgents: Object.assign({}, ...sources.map((source) => source.settings.agents)),
    providers: providersOf(providers, env),
    mcp_servers: Object.fromEntries(servers),
    ...(web_search && { web_search: webSearchOf(web_search) }),
    layers,
    hookBlocks: [],
  };
}

export async function loadConfig({ place, env, userFiles, settings = {} }: LoadOptions): Promise<LoadedConfig> {
  const address = env.OPENAI_BASE_URL?.trim();
  if (address && !isAddress(address)) {
    throw new RetinueError("invalid_config", "OPENAI_BASE_URL must be an address such as http://127.0.0.1:8080/v1.");
  }
  const notices: Notice[] = [];
  const trust = trustOf(place, userFiles, notices);
  const user = userFiles ? await userSources(place, env, notices) : { others: [], own: [] };
  const project = await projectSources(place, notices);

  let merged: Settings = {
    sandbox: "workspace-write",
    agents: { ...AGENT_DEFAULTS },
    tools: { ...TOOL_DEFAULTS },
    models: {},
  };
  const layers: Layer[] = [];
  const applied: SettingsSource[] = [];
  const apply = (source: SettingsSource, liftsDefaults = true) => {
    applied.push(source);
    merged = merge(merged, source);
    const rules = source.rules ?? rulesOf(source.settings.permission ?? {});
    if (rules.length > 0) layers.push({ source: source.name, rules, liftsDefaults });
  };

  for (const source of [...user.others, ...user.own]) apply(source);
  // Each file is held against the user's settings alone, so that accepting one never changes what another asks for.
  const ceiling = merged;
  const others = project.others.map((source) => whereSilent(source, [...user.own, ...project.own]));
  for (const source of [...others, ...project.own]) {
    const { narrow, wide } = splitWidening(source.settings, ceiling);
    const widens = Object.keys(wide).length > 0;
    const isTrusted = widens && trust.accepts(source.name, wide);
    const missed = widens && !isTrusted ? missedKeys(Object.keys(wide), source, place) : [];
    if (missed.length > 0) notices.push(heldBack(source.name, missed, userFiles));
    apply(isTrusted ? source : { ...source, settings: narrow }, isTrusted);
  }
  const model = env.RETINUE_MODEL?.trim();
  if (model) apply({ name: "RETINUE_MODEL", settings: { model } });
  apply(givenSource("the given settings", settings));
  const config = configOf(merged, applied, layers, env);
  return { config, notices: [...notices, ...applied.flatMap((source) => unfinishedServers(source, config))], trust };
}
