// What several tools write alike.
import { oneLine } from "../../../base/text.js";
import type { Rule } from "../../../policy/rules.js";
import { isTable } from "../../files.js";
import { CLAUDE_RULE, fromClaudeRule, mcpServerOf } from "../../foreign.js";
import type { HookBlock } from "../../hook-blocks.js";
import { AGENT_RANGES, type Range } from "../../limits.js";
import { checkSettings } from "../../schema.js";
import type { McpServerSettings, Settings } from "../../settings.js";
import type { Imported, SettingsFile } from "../settings-file.js";

/** Each value stands or falls alone. `keys` gives Retinue's name for each of the tool's. */
export function agentSettings(file: SettingsFile, keys: Record<string, string>): Settings["agents"] {
  const kept = {};
  for (const [theirs, ours] of Object.entries(keys)) {
    const report = (message: string) => file.report(["agents", theirs], `agents.${theirs} ${message}`);
    let value = file.get(`agents.${theirs}`);
    if (value === undefined) continue;
    const range = (AGENT_RANGES as Record<string, Range>)[ours];
    if (range && typeof value === "number" && (value < range.min || value > range.max)) {
      const clamped = value > range.max ? range.max : Math.ceil(range.min);
      report(`is ${value}, which is out of range here, so ${clamped} is used.`);
      value = clamped;
    }
    const { settings, problems } = checkSettings({ agents: { [ours]: value } });
    if (problems[0]) report(`is ignored: it ${problems[0].message}`);
    Object.assign(kept, settings.agents);
  }
  return kept;
}

/** Changes each text in `value`, at any depth. */
export const mapTexts = <Value>(value: Value, change: (text: string) => string): Value =>
  JSON.parse(JSON.stringify(value), (_, it) => (typeof it === "string" ? change(it) : it));

function faultIn(server: McpServerSettings): string | undefined {
  const [problem] = checkSettings({ mcp_servers: { server } }).problems;
  if (problem) return `${problem.path.at(-1)} ${problem.message}`;
  if (Object.keys(server).length === 0) return "it has no command or url.";
  if (JSON.stringify(server).includes("${input:")) return "its inputs are not asked for. Use ${env:NAME}.";
}

/** The servers of a list. Those named in `off` are turned off, wherever they are defined. */
export function servers(file: SettingsFile, table: unknown, off: string[] = []): Settings["mcp_servers"] {
  const { place, location } = file;
  const withFolders = (text: string): string =>
    text
      .replace(/\$\{(workspaceFolder|CLAUDE_PROJECT_DIR)\}/g, () => location.level)
      .replaceAll("${userHome}", () => place.home);
  if (table != null && !isTable(table)) file.report([], "Its MCP servers are ignored: they must be listed by name.");
  const entries = Object.entries(isTable(table) ? table : {}).flatMap(([name, raw]) => {
    const server = mapTexts(mcpServerOf(raw), withFolders);
    const reason = faultIn(server);
    if (!reason) return [[name, server]];
    file.report([name], `The MCP server "${oneLine(name)}" is ignored: ${reason}`);
    return [];
  });
  const listed = Object.fromEntries(entries);
  return { ...listed, ...Object.fromEntries(off.map((name) => [name, { ...listed[name], enabled: false }])) };
}

/** A file that holds nothing but servers, with or without a key above them. */
export function serverList(file: SettingsFile): Imported {
  const table = file.get("mcpServers") ?? file.get("servers");
  const bare = () => Object.keys(file.data).flatMap((key) => (isTable(file.get(key)) ? [[key, file.data[key]]] : []));
  return { mcp_servers: servers(file, table ?? Object.fromEntries(bare())) };
}

/** A file of hooks may leave out the key above them. */
export function hooksIn(file: SettingsFile, tool: HookBlock["tool"]): Imported["hooks"] {
  const bare = () =>
    Object.keys(file.data).flatMap((key) => (Array.isArray(file.get(key)) ? [[key, file.data[key]]] : []));
  // Under `state`, Codex records which hooks it trusts.
  const { state: _, ...hooks } =
    file.table("hooks") ?? (/hooks\.json$/.test(file.name) ? Object.fromEntries(bare()) : {});
  return Object.keys(hooks).length > 0 ? { tool, hooks } : undefined;
}

/** No agent here can call these, so a rule against one holds as it is. */
const CLAUDE_ONLY_TOOL = /^(Notebook\w+|PowerShell|(Enter|Exit)(PlanMode|Worktree)|Cron\w+|SlashCommand|KillShell)\b/;

/** The rules in a list such as `["Bash(git push:*)"]`. `translate` gives Claude Code's spelling of another tool's entry. */
export function listedRules(
  file: SettingsFile,
  key: string,
  action: "ask" | "deny",
  translate: (name: string, specifier?: string) => string[] = (name, specifier = "") => [`${name}(${specifier})`],
): Rule[] {
  return file.list(key).flatMap((entry) => {
    const [, name, specifier] = (typeof entry === "string" && CLAUDE_RULE.exec(entry.trim())) || [];
    const shown = oneLine(JSON.stringify(entry));
    if (!name) throw file.fault(key, `the ${action} rule ${shown} is not of the form Tool or Tool(pattern)`);
    const rules = translate(name, specifier).flatMap((rule) => fromClaudeRule(rule, action, file.base));
    if (rules.length === 0 && !CLAUDE_ONLY_TOOL.test(name))
      file.report(key.split("."), `The ${action} rule ${shown} names no tool that Retinue has.`);
    return rules;
  });
}

/** Within one layer the narrower rule wins. In these tools a deny always does, so asks get a layer of their own. */
export const layersOf = (rules: Rule[]): { rules: Rule[] }[] =>
  ["deny", "ask"].map((action) => ({ rules: rules.filter((rule) => rule.action === action) }));
