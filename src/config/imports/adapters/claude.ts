import { isTable, type Table } from "../../files.js";
import { fromClaudeRule } from "../../foreign.js";
import type { Adapter, SettingsFile } from "../settings-file.js";
import { hooksIn, layersOf, listedRules, serverList, servers } from "./shared.js";

const tableOf = (value: unknown): Table => (isTable(value) ? value : {});

/** `~/.claude.json` has the user's servers, and under `projects` those for one project. */
const stateFile: Adapter = (file) => {
  const { root, cwd } = file.place;
  const projects = [root, cwd].map((folder) => tableOf(tableOf(file.get("projects"))[folder]));
  const local: Table = Object.assign({}, ...projects.map(({ mcpServers }) => tableOf(mcpServers)));
  const listed = { ...tableOf(file.get("mcpServers")), ...local };
  const off = projects.flatMap((project) => [project.disabledMcpServers, project.disabledMcpjsonServers].flat());
  return {
    localServers: Object.keys(local),
    mcp_servers: servers(
      file,
      listed,
      off.filter((name) => typeof name === "string"),
    ),
  };
};

/** In the sandbox's lists, unlike in rules, one slash starts an absolute path. */
function sandboxRules(file: SettingsFile) {
  const denied = (key: string, tool: string) =>
    file.texts(key).flatMap((path) => fromClaudeRule(`${tool}(${path.replace(/^\/+/, "//")})`, "deny", file.base));
  return [...denied("sandbox.filesystem.denyRead", "Read"), ...denied("sandbox.filesystem.denyWrite", "Edit")];
}

export const claude: Adapter = (file) => {
  if (file.name === ".claude.json") return stateFile(file);
  if (file.name === ".mcp.json") return serverList(file);
  file.table("permissions");
  return {
    layers: layersOf([
      ...listedRules(file, "permissions.deny", "deny"),
      ...listedRules(file, "permissions.ask", "ask"),
      ...sandboxRules(file),
    ]),
    readOnly: file.readOnlyKey("permissions.defaultMode", "defaultMode"),
    hooks: hooksIn(file, "claude"),
    disablesHooks: file.get("disableAllHooks") === true,
    mcp_servers: servers(file, undefined, file.texts("disabledMcpjsonServers")),
    plugins: tableOf(file.get("enabledPlugins")),
  };
};
