// What carries over from other tools and plugins, with trust settled.
import { existsSync } from "node:fs";
import { dirname, isAbsolute, resolve } from "node:path";
import { isInside, withHome } from "../../base/paths.js";
import { oneLine } from "../../base/text.js";
import type { Layer } from "../../policy/rules.js";
import type { Notice } from "../../protocol/events.js";
import { isDefinition } from "../merge.js";
import { realPath } from "../place.js";
import { dotted } from "../schema.js";
import type { Config } from "../settings.js";
import type { SettingsSource } from "../sources.js";
import { type Author, type Gate, WAITING } from "./gate.js";
import type { Plugin } from "./location.js";
import type { Locations } from "./locations.js";
import { installedAt, loadPlugin } from "./plugins.js";
import { type ImportedFile, readImports } from "./read.js";

/** One of Retinue's own sources, which can name plugins and hold hooks. */
export interface OwnSource extends SettingsSource {
  author: Author;
}

export interface Setup extends Pick<Config, "hookBlocks" | "plugins" | "imported"> {
  /** Settings and rules, the weakest first. The user's hold only the servers that have been accepted. */
  user: SettingsSource[];
  project: SettingsSource[];
  /** Those of the user's servers that are for this project alone. They beat the project's. */
  local: SettingsSource[];
  ignoreLayers: Layer[];
  /** The files that ask for a mode in which nothing is written, each with its key. */
  readOnly: { path: string; key: string }[];
}

type AuthoredFile = ImportedFile & { author: Author };

interface Context {
  locations: Locations;
  gate: Gate;
  notices: Notice[];
}

/** The plugins that are switched on. Turning off one of the user's would drop its guards, so a project needs trust for that. */
function enabledPlugins(files: AuthoredFile[], gate: Gate): Map<string, AuthoredFile> {
  const enabled = new Map<string, AuthoredFile>();
  for (const file of files) {
    for (const [id, value] of Object.entries(file.plugins ?? {})) {
      const before = enabled.get(id);
      if (String(value) !== "false") enabled.set(id, before ?? file);
      else if (before?.author !== "user" || file.author === "user" || turnsOff(file, id, gate)) {
        enabled.delete(id);
        gate.status.push({ kind: "plugin", name: id, path: file.path, notLoaded: "it is turned off" });
      }
    }
  }
  return enabled;
}

const turnsOff = ({ path }: AuthoredFile, id: string, gate: Gate): boolean =>
  gate.lets("project", path, { [dotted(["plugins", id])]: false });

async function pluginsOf(files: AuthoredFile[], own: OwnSource[], { locations, gate, notices }: Context) {
  const { place } = locations.options;
  const plugins: Plugin[] = [];
  const pluginFiles: AuthoredFile[] = [];
  const add = async (folder: string, author: Author, origin: Plugin["origin"], name?: string, isHeld = false) => {
    // A project's plugin takes the place of none, or it could drop the guards of the user's by taking its name.
    const replaces = (plugin: Plugin) => plugin.origin === "user" && plugin.name === name;
    if (plugins.some((plugin) => replaces(plugin) || plugin.root === realPath(folder))) return;
    const { plugin, files, unsupported } = await loadPlugin(folder, { origin, name }, locations, notices);
    // Its guards count even while it is held back.
    plugins.push(isHeld ? { ...plugin, agents: [], skills: [], commands: [] } : plugin);
    pluginFiles.push(...files.map((file) => ({ ...file, author })));
    const detail = unsupported.length > 0 ? `without its ${unsupported.join(", ")}` : undefined;
    gate.status.push({
      kind: "plugin",
      name: plugin.name,
      path: plugin.root,
      detail,
      notLoaded: isHeld ? WAITING.project : undefined,
    });
  };

  for (const { name: path, settings, author } of own) {
    for (const written of settings.plugins ?? []) {
      // A project's config names a folder from the one that holds `.retinue`.
      const from = !isAbsolute(path) ? place.cwd : author === "project" ? dirname(dirname(path)) : dirname(path);
      const folder = realPath(resolve(from, withHome(written, place.home)));
      const isOfProject = author === "project" && isInside(place.root, folder);
      if (!isOfProject && !gate.lets(author, path, { [dotted(["plugins", written])]: folder })) continue;
      if (existsSync(folder)) await add(folder, author, isOfProject ? "project" : "user");
      else notices.push({ path, message: `The plugin ${oneLine(written)} is not loaded: ${folder} does not exist.` });
    }
  }
  for (const [id, { path, tool, author }] of enabledPlugins(files, gate)) {
    const folder = await installedAt(id, tool, locations, notices);
    const isHeld =
      folder !== undefined && author === "project" && !gate.lets(author, path, { [dotted(["plugins", id])]: true });
    if (folder) await add(folder, author, "user", id.split("@")[0], isHeld);
    else
      gate.status.push({
        kind: "plugin",
        name: id,
        path,
        notLoaded: "it is not installed; install it in its own tool",
      });
  }
  return { plugins, pluginFiles };
}

function hookBlocksOf(files: AuthoredFile[], own: OwnSource[], gate: Gate): Config["hookBlocks"] {
  // A project that turned hooks off could drop the user's guards.
  const switches = files.filter(({ disablesHooks }) => disablesHooks);
  const isOff = (file: AuthoredFile): boolean =>
    switches.some(
      ({ tool, path, author }) =>
        tool === file.tool &&
        file.author !== "own" &&
        (author === "user" || gate.lets(author, path, { disableAllHooks: true }, () => [])),
    );
  const written = [
    ...files.flatMap((file) => (file.hooks ? { ...file, ...file.hooks, isOff: isOff(file) } : [])),
    ...own.flatMap(({ name: path, text, author, settings: { hooks } }) =>
      hooks ? { tool: "retinue" as const, path, text, author, hooks, plugin: undefined, isOff: false } : [],
    ),
  ];
  return written.flatMap(({ tool, path, text, author, hooks, plugin, isOff }) => {
    if (isOff) {
      const name = Object.keys(hooks as object).join(", ");
      gate.status.push({ kind: "hook", name, path, notLoaded: "its tool's hooks are turned off" });
      return [];
    }
    const trusted = gate.lets(author, path, { hooks });
    return { tool, path, text, scope: author === "project" ? author : "user", hooks, plugin, trusted };
  });
}

function sourceOf({ path, text, author, agents, mcp_servers = {}, layers = [] }: AuthoredFile, gate: Gate) {
  const servers = Object.entries(mcp_servers).filter(([name, server]) => {
    if (author !== "user" || !isDefinition(server) || server.enabled === false) return true;
    if (gate.lets(author, path, { [dotted(["mcp_servers", name])]: server })) return true;
    gate.status.push({ kind: "mcp", name, path, notLoaded: WAITING.user });
    return false;
  });
  const restricting = layers.filter(({ rules }) => rules.some(({ action }) => action !== "allow"));
  return {
    name: path,
    text,
    settings: { agents: agents ?? {}, mcp_servers: Object.fromEntries(servers) },
    layers: restricting.map((layer) => ({ ...layer, source: path })),
  };
}

async function ignoreLayersOf(settingsFiles: ImportedFile[], { locations, notices }: Context): Promise<Layer[]> {
  const files = [
    ...locations.levels.flatMap((level) => locations.inFolder(level, "ignores")),
    ...settingsFiles.flatMap(({ level, ignoreFiles = [] }) =>
      ignoreFiles.map((written) => ({ path: resolve(level, written), level })),
    ),
  ];
  return files.length > 0 ? (await import("./ignore-files.js")).ignoreLayers(files, notices) : [];
}

export async function loadSetup(own: OwnSource[], context: Context): Promise<Setup> {
  const { locations, gate, notices } = context;
  const { place } = locations.options;
  // Where the way to the root passes the home folder, the files are the user's.
  const levels = locations.levels.filter((level) => level !== place.home).reverse();
  const settingsFiles: AuthoredFile[] = [];
  for (const found of [
    locations.personal("settings"),
    ...levels.map((level) => locations.inFolder(level, "settings")),
  ]) {
    for (const file of await readImports(found, place, notices)) {
      settingsFiles.push({ ...file, author: file.origin });
      const detail =
        file.unusedKeys.length > 0 ? `no effect here: ${oneLine(file.unusedKeys.join(", "), 300)}` : undefined;
      gate.status.push({ kind: "settings", name: file.tool, path: file.path, detail });
    }
  }
  const { plugins, pluginFiles } = await pluginsOf(settingsFiles, own, context);
  const files = [...pluginFiles, ...settingsFiles];
  const sourcesOf = (isOfProject: boolean) =>
    files.filter(({ author }) => (author === "project") === isOfProject).map((file) => sourceOf(file, gate));
  // Accepted or not, so that accepting one does not change what the project asks for.
  const local = settingsFiles.map(({ path, mcp_servers = {}, localServers = [] }) => {
    const servers = Object.entries(mcp_servers).filter(([name]) => localServers.includes(name));
    return { name: path, settings: { mcp_servers: Object.fromEntries(servers) } };
  });
  return {
    user: sourcesOf(false),
    local,
    project: sourcesOf(true),
    ignoreLayers: await ignoreLayersOf(settingsFiles, context),
    readOnly: files.flatMap(({ path, readOnly: key }) => (key ? { path, key } : [])),
    hookBlocks: hookBlocksOf(files, own, gate),
    plugins,
    imported: settingsFiles.map(({ path, tool, origin, level, instructionNames, instructionFiles, commands }) => ({
      location: { path, tool, origin, level },
      instructionNames,
      instructionFiles,
      commands,
    })),
  };
}
