import { join } from "node:path";
import { RetinueError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { toolchainLayers, wholeHomeLayers } from "../policy/home.js";
import { liftingAllows } from "../policy/policy.js";
import { type Layer, type Place, rulesOf } from "../policy/rules.js";
import type { Notice } from "../protocol/events.js";
import type { StatusEntry } from "../protocol/status.js";
import { addedFolderLayers } from "./added-folders.js";
import { Gate, WAITING } from "./imports/gate.js";
import { Listing } from "./imports/listing.js";
import { Locations } from "./imports/locations.js";
import type { OwnSource, Setup } from "./imports/setup.js";
import { AGENT_DEFAULTS, TOOL_DEFAULTS } from "./limits.js";
import { isDefinition, merge } from "./merge.js";
import { foldersUp, realPath, userConfigOf } from "./place.js";
import { ADDRESS_VARIABLES, providersOf } from "./providers.js";
import { dotted, isAddress } from "./schema.js";
import type { Config, Environment, Settings, WebSearchSettings } from "./settings.js";
import { givenSource, isFatal, ownSource, type SettingsSource } from "./sources.js";
import { type ProjectTrust, trustOf } from "./trust.js";
import { splitWidening } from "./widening.js";

export interface LoadOptions {
  place: Place;
  env: Environment;
  /** Whether to read the home folders: the user's config and trust, and other tools' settings there. */
  userFiles: boolean;
  /** From flags or a host program. They beat every file. */
  settings?: Settings;
  /** A broken file that may hold a restriction is then listed in `status`, and throws no error. Never for a run. */
  listFaults?: boolean;
}

export interface LoadedConfig {
  config: Config;
  notices: Notice[];
  trust: ProjectTrust;
  locations: Locations;
  /** The settings files, modes, hooks, servers and plugins that were found. */
  status: StatusEntry[];
}

const NO_SETUP: Setup = {
  user: [],
  project: [],
  local: [],
  ignoreLayers: [],
  readOnly: [],
  hookBlocks: [],
  plugins: [],
  imported: [],
};

/** From the root down to the current folder. Where that passes the home folder, the file is the user's. */
async function projectSources(place: Place, listing: Listing): Promise<OwnSource[]> {
  const sources: OwnSource[] = [];
  for (const folder of foldersUp(place.cwd, place.root).reverse()) {
    const ownFolder = join(folder, ".retinue");
    if (folder === place.home || !listing.has(folder, ".retinue") || realPath(ownFolder) === place.retinueHome)
      continue;
    const source = await ownSource(join(ownFolder, "config.toml"));
    if (source) sources.push({ ...source, author: "project" });
  }
  return sources;
}

/** Turning imports off drops other tools' restrictions too, so a project needs trust to turn them either way. */
function importsAreOn(own: OwnSource[], gate: Gate): boolean {
  let isOn = true;
  for (const { name: path, author, settings } of own) {
    const imports: boolean = settings.imports ?? isOn;
    if (imports === isOn || !gate.lets(author, path, { imports })) continue;
    isOn = imports;
    const notLoaded = "imports = false";
    if (!isOn) gate.status.push({ kind: "settings", name: "every other tool's files", path, notLoaded });
  }
  return isOn;
}

/** Another tool's settings, less those that stronger sources speak of. */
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

/** Another tool's read-only mode holds unless a flag or the user's own config names a mode. */
function importedMode({ readOnly }: Setup, chosenBy: SettingsSource | undefined, gate: Gate, notices: Notice[]) {
  const notLoaded = chosenBy && `sandbox in ${chosenBy.name} beats it`;
  for (const { path, key } of readOnly)
    gate.status.push({ kind: "restriction", name: `read-only, by ${key}`, path, notLoaded });
  const [first] = readOnly;
  if (!first || chosenBy) return undefined;
  const remedy = "To let them write, give --sandbox workspace-write, or set sandbox in Retinue's user config.";
  notices.push({ path: first.path, message: `Agents are read-only, as ${first.key} asks. ${remedy}` });
  return { name: first.path, settings: { sandbox: "read-only" as const } };
}

/** Each definition of a server: the one in force, those that it replaces, and those held back. */
function serverStatus(written: SettingsSource[], applied: SettingsSource[], config: Config): StatusEntry[] {
  return written.flatMap(({ name: path, settings }) =>
    Object.entries(settings.mcp_servers ?? {})
      .filter(([, server]) => isDefinition(server))
      .map(([name, server]): StatusEntry => {
        const winner = applied.findLast((source) => isDefinition(source.settings.mcp_servers?.[name]));
        let notLoaded: string | undefined;
        if (winner && winner.name !== path) notLoaded = `the one in ${winner.name} is used`;
        else if ((config.mcp_servers[name] ?? server).enabled === false) notLoaded = "it is turned off";
        else if (!winner) notLoaded = WAITING.project;
        return { kind: "mcp", name, path, notLoaded };
      }),
  );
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

function configOf(settings: Settings, sources: SettingsSource[], env: Environment) {
  const { web_search, providers = {}, mcp_servers = {}, ...rest } = settings;
  const servers = Object.entries(mcp_servers).filter(([, server]) => isDefinition(server));
  return {
    ...(rest as Pick<Config, "sandbox" | "agents" | "tools" | "models">),
    writtenAgents: Object.assign({}, ...sources.map((source) => source.settings.agents)),
    providers: providersOf(providers, env),
    mcp_servers: Object.fromEntries(servers),
    ...(web_search && { web_search: webSearchOf(web_search) }),
  };
}

export async function loadConfig(options: LoadOptions): Promise<LoadedConfig> {
  const { place, env, userFiles, settings = {} } = options;
  for (const [variable, path] of Object.values(ADDRESS_VARIABLES)) {
    const address = env[variable]?.trim();
    if (address && !isAddress(address)) {
      const example = `http://127.0.0.1:8080${path ? "" : "/v1"}`;
      throw new RetinueError("invalid_config", `${variable} must be an address such as ${example}.`);
    }
  }
  const notices: Notice[] = [];
  const trust = trustOf(place, userFiles, notices);
  const gate = new Gate(trust, userFiles);
  const listing = new Listing();
  const userSource = userFiles ? await ownSource(userConfigOf(place)) : undefined;
  const ofUser: OwnSource[] = userSource ? [{ ...userSource, author: "own" }] : [];
  const ofProject = await projectSources(place, listing);
  const given: OwnSource = { ...givenSource("the given settings", settings), author: "own" };
  const own = [...ofUser, ...ofProject, given];
  for (const { name } of [...ofUser, ...ofProject]) gate.status.push({ kind: "settings", name: "retinue", path: name });

  const imports = importsAreOn(own, gate);
  const locations = new Locations({ place, env, userFiles, imports }, listing);
  const hasSetup =
    locations.has("settings") ||
    locations.has("ignores") ||
    own.some(({ settings }) => settings.hooks ?? settings.plugins);
  const setup = hasSetup
    ? await (await import("./imports/setup.js")).loadSetup(own, { locations, gate, notices })
    : NO_SETUP;
  for (const { path, line, message, error } of notices.filter(isFatal)) {
    if (!options.listFaults) throw error;
    gate.status.push({ kind: "settings", name: "file", path, line, notLoaded: message, stopsRuns: true });
  }

  let merged: Settings = {
    sandbox: "workspace-write",
    agents: { ...AGENT_DEFAULTS },
    tools: { ...TOOL_DEFAULTS },
    models: {},
  };
  // First, so that a verdict on what they list names them.
  const layers: Layer[] = [...setup.ignoreLayers];
  const applied: SettingsSource[] = [];
  const apply = (source: SettingsSource, liftsDefaults = true) => {
    applied.push(source);
    merged = merge(merged, source);
    layers.push(...(source.layers ?? []));
    const rules = rulesOf(source.settings.permission ?? {});
    if (rules.length > 0) layers.push({ source: source.name, rules, liftsDefaults });
  };

  for (const source of [...setup.user, ...ofUser]) apply(source);
  // Each file is held against the user's settings alone, so that accepting one never changes what another asks for.
  const ceiling = merged;
  const others = setup.project.map((source) => whereSilent(source, [...ofUser, ...ofProject, ...setup.local]));
  for (const source of [...others, ...ofProject]) {
    const { narrow, wide } = splitWidening(source.settings, ceiling);
    const widens = Object.keys(wide).length > 0;
    const missed = () => missedKeys(Object.keys(wide), source, place);
    const isTrusted = widens && gate.lets("project", source.name, wide, missed);
    apply(isTrusted ? source : { ...source, settings: narrow }, isTrusted);
  }
  const chosenBy = [given, ...ofUser].find(({ settings }) => settings.sandbox);
  const mode = importedMode(setup, chosenBy, gate, notices);
  if (mode) apply(mode);
  const model = env.RETINUE_MODEL?.trim();
  if (model) apply({ name: "RETINUE_MODEL", settings: { model } });
  apply(given);
  layers.push(...addedFolderLayers(applied, place), ...toolchainLayers(env, place.home));
  if (!chosenBy) layers.push(...wholeHomeLayers(place));

  const { hookBlocks, plugins, imported } = setup;
  if (hookBlocks.length > 0) layers.push(...(await import("./guard-scripts.js")).guardScriptLayers(hookBlocks, place));
  const config: Config = { ...configOf(merged, applied, env), layers, imports, hookBlocks, plugins, imported };
  return {
    config,
    notices: [
      ...notices.filter((notice) => !isFatal(notice)),
      ...gate.notices(),
      ...applied.flatMap((source) => unfinishedServers(source, config)),
    ],
    trust,
    locations: new Locations({ ...locations.options, plugins }, listing),
    status: [...gate.status, ...serverStatus([...setup.user, ...setup.project, ...own], applied, config)],
  };
}
