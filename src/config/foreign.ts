// Other tools' spellings of an MCP server and of a permission rule.
import type { Rule } from "../policy/rules.js";
import type { Action } from "../protocol/calls.js";
import { isTable } from "./files.js";
import type { McpServerSettings } from "./settings.js";

/** OpenCode's `{env:NAME}` and the editors' `${env:NAME}` become `${NAME}`. */
const spelled = (value: unknown): string => String(value).replace(/\$?\{env:(\w+)\}/g, "${$1}");
const text = (value: unknown) => (typeof value === "string" && value.trim() ? spelled(value.trim()) : undefined);
const list = (value: unknown) => (value === undefined || value === null ? undefined : [value].flat().map(spelled));
const seconds = (value: unknown, unit = 1) => (Number(value) > 0 ? Number(value) / unit : undefined);

function texts(...tables: unknown[]): Record<string, string> | undefined {
  const entries = tables.filter(isTable).flatMap(Object.entries);
  return entries.length > 0 ? Object.fromEntries(entries.map(([name, value]) => [name, spelled(value)])) : undefined;
}

const fromVariables = (pairs: unknown[][]) => Object.fromEntries(pairs.map(([key, name]) => [key, `\${${name}}`]));

function oauthOf({ oauth, scopes: outer }: Record<string, unknown>): McpServerSettings["oauth"] {
  const given = isTable(oauth) ? oauth : {};
  const entries = Object.entries({
    client_id: text(given.client_id ?? given.clientId),
    client_secret: text(given.client_secret ?? given.clientSecret),
    scopes: list(given.scopes ?? given.scope ?? outer),
    callback_port: Number(given.callback_port ?? given.callbackPort) || undefined,
  }).filter(([, value]) => value !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

export function mcpServerOf(raw: unknown): McpServerSettings {
  if (!isTable(raw)) return {};
  const [command, ...leadingArgs] = list(raw.command) ?? [];
  const args = [...leadingArgs, ...(list(raw.args) ?? [])];
  const only = list(
    raw.enabled_tools ?? raw.include_tools ?? raw.includeTools ?? (isTable(raw.tools) ? null : raw.tools),
  );
  const passedOn = fromVariables((list(raw.env_vars) ?? []).map((name) => [name, name]));
  const variableHeaders = fromVariables(Object.entries(texts(raw.env_http_headers) ?? {}));
  const isOff = String(raw.enabled) === "false" || String(raw.disabled) === "true";
  const server: McpServerSettings = {
    command: text(command),
    args: args.length > 0 ? args : undefined,
    env: texts(passedOn, raw.environment, raw.env),
    cwd: text(raw.cwd),
    url: text(raw.http_url ?? raw.httpUrl ?? raw.url ?? raw.serverUrl),
    headers: texts(variableHeaders, raw.http_headers, raw.headers),
    bearer_token_env_var: text(raw.bearer_token_env_var),
    transport: /^sse$/i.test(String(raw.type ?? raw.transport)) ? "sse" : undefined,
    oauth: oauthOf(raw),
    enabled: isOff ? false : raw.enabled === true || undefined,
    enabled_tools: only?.includes("*") ? undefined : only,
    disabled_tools: list(raw.disabled_tools ?? raw.exclude_tools ?? raw.excludeTools),
    startup_timeout_seconds:
      seconds(raw.startup_timeout_seconds ?? raw.startup_timeout_sec) ?? seconds(raw.startup_timeout_ms, 1000),
    tool_timeout_seconds: seconds(raw.tool_timeout_seconds ?? raw.tool_timeout_sec) ?? seconds(raw.timeout, 1000),
  };
  return Object.fromEntries(Object.entries(server).filter(([, value]) => value !== undefined));
}

/** Claude Code's paths follow gitignore; `//x` is absolute, and `/x` and `./x` start at `folder`. */
function pathPatterns(path: string, folder: string): string[] {
  if (path.startsWith("//")) return [path.slice(1)];
  if (path.startsWith("~") || path.startsWith("**/")) return [path];
  const isBareName = /^[^/]+\/?$/.test(path) && !/^(\.\.?|\*\*)\/?$/.test(path);
  return [isBareName ? `**/${path}` : `${folder}/${path.replace(/^\.?\//, "")}`];
}

const urlPatterns = (specifier: string) => [specifier.replace(/^domain:\s*/, "domain:")];
const commandPatterns = (command: string) => [command.replaceAll("\u00a0", " ").replace(/\s*:\*$/, " *")];
const namePatterns = (names: string) => names.split(",").map((name) => name.trim());
const agentPatterns = (names: string) =>
  namePatterns(names).map((name) => ({ Explore: "explorer", "general-purpose": "default" })[name] ?? name);

export const CLAUDE_RULE = /^([\w*.-]+)\s*(?:\((.*)\))?$/s;

type RuleMapping = [key: string, patterns?: typeof pathPatterns, whole?: string];

/** `whole` is the one tool that a name without a specifier stands for, where `key` would cover more. */
const CLAUDE_TOOLS = new Map<string, RuleMapping>([
  ["*", ["*"]],
  ["bash", ["bash", commandPatterns]],
  ["read", ["read", pathPatterns]],
  ["grep", ["read", pathPatterns, "search_file_content"]],
  ["glob", ["read", pathPatterns, "glob"]],
  ["ls", ["read", pathPatterns, "list_directory"]],
  ["edit", ["edit", pathPatterns]],
  ["multiedit", ["edit", pathPatterns]],
  ["write", ["edit", pathPatterns]],
  ["webfetch", ["webfetch", urlPatterns]],
  ["websearch", ["websearch"]],
  ["agent", ["task", agentPatterns]],
  ["task", ["task", agentPatterns]],
  ["skill", ["skill", namePatterns]],
  ["todowrite", ["todo_write"]],
  ["askuserquestion", ["ask_user"]],
  ["listmcpresourcestool", ["mcp__*__read_resource"]],
  ["readmcpresourcetool", ["mcp__*__read_resource"]],
]);

/**
 * A rule such as `Bash(git push:*)`. It gives no rules when it is malformed or names a tool that Retinue lacks.
 * Relative paths start at `folder`, which is itself a pattern.
 */
export function fromClaudeRule(rule: string, action: Action, folder = "."): Rule[] {
  const [, tool = "", inner = ""] = CLAUDE_RULE.exec(rule.trim()) ?? [];
  if (tool.startsWith("mcp__")) {
    const isServer = !tool.endsWith("*") && !tool.slice("mcp__".length).includes("__");
    return [{ key: isServer ? `${tool}__*` : tool, pattern: "*", action }];
  }
  const meaning = CLAUDE_TOOLS.get(tool.toLowerCase());
  if (!meaning) return [];
  const [key, patternsOf, whole = key] = meaning;
  const specifier = inner.trim();
  if (!patternsOf || specifier === "" || specifier === "*") return [{ key: whole, pattern: "*", action }];
  return patternsOf(specifier, folder).map((pattern) => ({ key, pattern, action }));
}
