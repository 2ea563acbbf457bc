// Plugins of Claude Code and Codex: where an enabled one is installed, and what it brings.
import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { isInside, withHome } from "../../base/paths.js";
import { oneLine } from "../../base/text.js";
import type { Notice } from "../../protocol/events.js";
import { isTable, type Table } from "../files.js";
import { realPath } from "../place.js";
import { hooksIn, mapTexts, serverList, servers } from "./adapters/shared.js";
import { type Location, type Plugin, withPluginFolders } from "./location.js";
import type { Locations } from "./locations.js";
import type { ImportedFile } from "./read.js";
import { type Adapter, withSettingsFile } from "./settings-file.js";

const MANIFESTS = { claude: ".claude-plugin/plugin.json", codex: ".codex-plugin/plugin.json" };
const UNSUPPORTED = [".lsp.json", ".app.json", "bin", "monitors", "workflows", "output-styles"];

export interface LoadedPlugin {
  plugin: Plugin;
  /** Its hooks and servers. */
  files: ImportedFile[];
  /** Its parts that have no effect here. */
  unsupported: string[];
}

/** The folder of a plugin that its tool has installed, by `PLUGIN@MARKET`. */
export async function installedAt(
  id: string,
  tool: Location["tool"],
  locations: Locations,
  notices: Notice[],
): Promise<string | undefined> {
  const { place, userFiles } = locations.options;
  if (!userFiles) return undefined;
  const folder = join(locations.ownFolderOf(tool) as string, "plugins");
  const [name = "", market = ""] = id.split("@").map((part) => basename(part));
  const record: Location = { path: join(folder, "installed_plugins.json"), tool, origin: "user", level: place.root };
  const installs = await withSettingsFile(record, place, notices, (file) => [file.table("plugins")?.[id]].flat());
  if (installs) {
    const isForHere = ({ projectPath }: Table) => typeof projectPath === "string" && isInside(projectPath, place.cwd);
    const known = installs.filter(isTable);
    const { installPath } = known.find(isForHere) ?? known.find(({ projectPath }) => !projectPath) ?? known[0] ?? {};
    const path = typeof installPath === "string" ? withHome(installPath, place.home) : "";
    return existsSync(path) ? path : undefined;
  }
  const versions = locations.listing
    .find(folder, `cache/${market}/${name}/*`)
    .filter((path) => !/\/\.[^/]*$/.test(path));
  return versions.sort((a, b) => a.localeCompare(b, "en", { numeric: true })).at(-1);
}

/** Reads the plugin in `folder`. `name` is the one that it was installed under. */
export async function loadPlugin(
  folder: string,
  { origin, name: installedName }: { origin: Plugin["origin"]; name?: string },
  locations: Locations,
  notices: Notice[],
): Promise<LoadedPlugin> {
  const { place } = locations.options;
  const root = realPath(folder);
  const tool =
    existsSync(join(root, MANIFESTS.codex)) && !existsSync(join(root, MANIFESTS.claude)) ? "codex" : "claude";
  const at = (path: string): Location => ({ path, tool, origin, level: place.root });
  const manifestPath = join(root, MANIFESTS[tool]);
  const manifest = await withSettingsFile(at(manifestPath), place, notices, (file) => file);
  const name = oneLine(manifest?.texts("name")[0]?.trim() || installedName || basename(root), 64).replaceAll(" ", "-");

  const listed = (key: string): string[] =>
    (manifest?.texts(key) ?? []).flatMap((written) => {
      const path = resolve(root, written.replace(/^\$\{(CLAUDE_)?PLUGIN_ROOT\}/, "."));
      if (existsSync(path) && isInside(root, path)) return path;
      manifest?.report([key], `${key} names ${oneLine(written)}, which is not in the plugin's folder.`);
      return [];
    });
  const usual = (path: string): string[] => locations.listing.find(root, path);
  const replacing = (key: string): string[] => (manifest?.texts(key).length ? listed(key) : usual(key));
  const data = join(place.retinueHome, "plugin-data", name.replace(/[^\w-]/g, "_"));
  const plugin: Plugin = {
    name,
    root,
    data,
    origin,
    agents: replacing("agents"),
    commands: replacing("commands"),
    skills: [...new Set([...usual("skills"), ...usual("SKILL.md"), ...listed("skills")])],
  };

  const files: ImportedFile[] = [];
  const add = async (paths: string[], adapter: Adapter): Promise<void> => {
    for (const path of new Set(paths)) {
      const read = await withSettingsFile(at(path), place, notices, (file) => ({ ...adapter(file), text: file.text }));
      if (!read) continue;
      const named = Object.entries(mapTexts(read.mcp_servers ?? {}, (text) => withPluginFolders(text, plugin)));
      const mcp_servers = Object.fromEntries(named.map(([server, settings]) => [`plugin_${name}_${server}`, settings]));
      files.push({ ...at(path), ...read, mcp_servers, plugin, unusedKeys: [] });
    }
  };
  await add([...usual("hooks/hooks.json"), ...usual("hooks.json"), ...listed("hooks")], (file) => ({
    hooks: hooksIn(file, tool),
  }));
  await add([...usual(".mcp.json"), ...listed("mcpServers")], serverList);
  // The manifest may hold either of them itself.
  await add(manifest ? [manifestPath] : [], (file) => {
    const hooks = file.list("hooks").find(isTable);
    return {
      hooks: hooks && { tool, hooks: hooks.hooks ?? hooks },
      mcp_servers: servers(file, file.list("mcpServers").find(isTable)),
    };
  });
  return { plugin, files, unsupported: UNSUPPORTED.filter((part) => locations.listing.has(root, part)) };
}
