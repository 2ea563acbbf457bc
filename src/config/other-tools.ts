// The settings of Codex, Codely and Claude Code that carry over.
import { join } from "node:path";
import { messageOf } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import type { Rule } from "../policy/rules.js";
import type { Notice } from "../protocol/events.js";
import { isTable, parseJson, parseToml, SyntaxFault, type Table } from "./files.js";
import { CLAUDE_RULE, fromClaudeRule, mcpServerOf } from "./foreign.js";
import { AGENT_RANGES, type Range } from "./limits.js";
import { checkSettings } from "./schema.js";
import type { Settings } from "./settings.js";
import { lineOfKey, readSettingsFile, type SettingsSource, unreadable } from "./sources.js";

type ReportProblem = (path: string[], message: string) => void;
type SettingsReader = (data: Table, report: ReportProblem) => Settings;

/** Each value stands or falls alone. `keys` gives Retinue's name for each of the tool's. */
function agentSettings({ agents }: Table, keys: Record<string, string>, report: ReportProblem): Settings["agents"] {
  const kept = {};
  for (const [theirs, ours] of Object.entries(keys)) {
    let value = isTable(agents) ? agents[theirs] : undefined;
    if (value === undefined) continue;
    const range = (AGENT_RANGES as Record<string, Range>)[ours];
    if (range && typeof value === "number" && (value < range.min || value > range.max)) {
      const clamped = value > range.max ? range.max : Math.ceil(range.min);
      report(["agents", theirs], `agents.${theirs} is ${value}, which is out of range here, so ${clamped} is used.`);
      value = clamped;
    }
    const { settings, problems } = checkSettings({ agents: { [ours]: value } });
    if (problems[0]) report(["agents", theirs], `agents.${theirs} is ignored: it ${problems[0].message}`);
    Object.assign(kept, settings.agents);
  }
  return kept;
}

function servers(table: unknown, report: ReportProblem): Settings["mcp_servers"] {
  const entries = Object.entries(isTable(table) ? table : {}).flatMap(([name, raw]) => {
    const server = mcpServerOf(raw);
    const [problem] = checkSettings({ mcp_servers: { server } }).problems;
    const isEmpty = Object.keys(server).length === 0;
    if (!problem && !isEmpty) return [[name, server]];
    const reason = problem ? `${problem.path.at(-1)} ${problem.message}` : "it has no command or url.";
    report([name], `The MCP server "${oneLine(name)}" is ignored: ${reason}`);
    return [];
  });
  return Object.fromEntries(entries);
}

const CODEX_KEYS = {
  enabled: "enabled",
  max_threads: "max_threads",
  max_concurrent_threads_per_session: "max_threads",
  max_depth: "max_depth",
  job_max_runtime_seconds: "job_max_runtime_seconds",
  default_subagent_model: "default_subagent_model",
  default_subagent_reasoning_effort: "default_subagent_reasoning_effort",
};

const codex: SettingsReader = (data, report) => ({
  agents: agentSettings(data, CODEX_KEYS, report),
  mcp_servers: servers(data.mcp_servers, report),
});
const codely: SettingsReader = (data, report) => ({
  agents: agentSettings(data, { enabled: "enabled", enableBuiltin: "builtin" }, report),
});
const mcpJson: SettingsReader = (data, report) => ({
  mcp_servers: servers(data.mcpServers ?? data.servers ?? data, report),
});

async function tableIn(path: string, text: string): Promise<Table> {
  const data = (await (path.endsWith(".toml") ? parseToml(text) : parseJson(text))) ?? {};
  if (!isTable(data)) throw new SyntaxFault("not a JSON object");
  return data;
}

function noticeOf(path: string, error: unknown): Notice {
  const line = error instanceof SyntaxFault ? error.line : undefined;
  return { path, line, message: `This file is ignored: ${messageOf(error)}.` };
}

async function settingsSource(path: string, read: SettingsReader, notices: Notice[]): Promise<SettingsSource[]> {
  try {
    const text = readSettingsFile(path);
    if (text === undefined) return [];
    const report: ReportProblem = (key, message) => notices.push({ path, line: lineOfKey(text, key), message });
    return [{ name: path, text, settings: read(await tableIn(path, text), report) }];
  } catch (error) {
    notices.push(noticeOf(path, error));
    return [];
  }
}

/** No agent here can call these, so a rule that denies one holds as it is. */
const CLAUDE_ONLY_TOOL = /^(Notebook\w+|PowerShell|(Enter|Exit)(PlanMode|Worktree)|Cron\w+|SlashCommand|KillShell)\b/;

function denyRules({ permissions }: Table, folder: string | undefined, report: ReportProblem): Rule[] {
  const denied = isTable(permissions) ? permissions.deny : undefined;
  return [denied ?? []].flat().flatMap((rule) => {
    if (typeof rule !== "string" || !CLAUDE_RULE.test(rule.trim())) {
      throw new SyntaxFault(`the deny rule ${oneLine(JSON.stringify(rule))} is not of the form Tool or Tool(pattern)`);
    }
    const rules = fromClaudeRule(rule, "deny", folder);
    if (rules.length === 0 && !CLAUDE_ONLY_TOOL.test(rule.trim())) {
      report(["deny"], `The deny rule "${oneLine(rule)}" names no tool that Retinue has.`);
    }
    return rules;
  });
}

/** Going on without deny rules would allow what their author forbade, so here a broken file can stop the start. */
async function claudeSource(path: string, folder: string | undefined, notices: Notice[]): Promise<SettingsSource[]> {
  let text: string | undefined;
  try {
    text = readSettingsFile(path);
    if (text === undefined) return [];
    const report: ReportProblem = (key, message) => notices.push({ path, line: lineOfKey(text ?? "", key), message });
    return [{ name: path, settings: {}, rules: denyRules(await tableIn(path, text), folder, report) }];
  } catch (error) {
    if (text === undefined || /deny/i.test(text)) {
      throw unreadable(path, error, "Its deny rules would be lost, so correct the file or remove it.");
    }
    notices.push(noticeOf(path, error));
    return [];
  }
}

export interface Folders {
  /** A home folder, or a folder of the project. */
  folder: string;
  codex?: string;
  claude?: string;
  /** The pattern at which relative paths in rules start, when that is not the workspace's root. */
  base?: string;
}

/** Later sources beat earlier ones. */
export async function otherToolSources(folders: Folders, notices: Notice[]): Promise<SettingsSource[]> {
  const { folder, base } = folders;
  const claude = folders.claude || join(folder, ".claude");
  return [
    ...(await settingsSource(join(folder, ".codely-cli/settings.json"), codely, notices)),
    ...(await settingsSource(join(folders.codex || join(folder, ".codex"), "config.toml"), codex, notices)),
    ...(await settingsSource(join(folder, ".mcp.json"), mcpJson, notices)),
    ...(await claudeSource(join(claude, "settings.json"), base, notices)),
    ...(await claudeSource(join(claude, "settings.local.json"), base, notices)),
  ];
}
