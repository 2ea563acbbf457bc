// Gemini CLI, and Qwen Code and Codely, which grew out of it.
import type { Rule } from "../../../policy/rules.js";
import { isTable } from "../../files.js";
import { CLAUDE_RULE, fromClaudeRule } from "../../foreign.js";
import type { Adapter, SettingsFile } from "../settings-file.js";
import { agentSettings, hooksIn, layersOf, listedRules, mapTexts, servers } from "./shared.js";

/** Claude Code's name for each tool, by its name here without `_` and `Tool`. */
const CLAUDE_NAMES = new Map(
  Object.entries({
    Bash: "runshellcommand shell",
    Read: "readfile readmanyfiles",
    Edit: "writefile replace edit",
    Grep: "searchfilecontent grepsearch grep",
    LS: "listdirectory ls",
    WebFetch: "webfetch",
    WebSearch: "googlewebsearch websearch",
    Skill: "activateskill",
  }).flatMap(([name, spellings]) => spellings.split(" ").map((spelling) => [spelling, name] as const)),
);

/** Here a command's specifier is a prefix. */
function inClaudeWords(name: string, specifier = ""): string[] {
  if (/^mcp_(?!_)/.test(name)) return [`mcp__${name.slice(4).replace("_", "*")}*`];
  const tool = CLAUDE_NAMES.get(name.toLowerCase().replace(/_|tool$/g, "")) ?? name;
  const isPrefix = tool === "Bash" && specifier !== "" && !specifier.endsWith("*");
  return [`${tool}(${isPrefix ? `${specifier.trim()} *` : specifier})`];
}

/** A list of the only tools. Those that change something or go out are denied unless it names them. */
function onlyTools(file: SettingsFile): Rule[] {
  const listed = file.texts("tools.core", "coreTools");
  if (listed.length === 0) return [];
  const allows = listed.flatMap((entry) => {
    const [, name = "", specifier] = CLAUDE_RULE.exec(entry.trim()) ?? [];
    return inClaudeWords(name, specifier).flatMap((rule) => fromClaudeRule(rule, "allow", file.base));
  });
  return ["bash", "edit", "webfetch", "websearch"].flatMap((key): Rule[] => {
    const own = allows.filter((rule) => rule.key === key);
    return own.some(({ pattern }) => pattern === "*") ? [] : [{ key, pattern: "*", action: "deny" }, ...own];
  });
}

/** `policies/*.toml`. A regular expression has no counterpart, so all that it might match asks. */
function policyRules(file: SettingsFile): Rule[] {
  return file
    .list("rule")
    .filter(isTable)
    .flatMap(({ decision, toolName, mcpName, commandPrefix, commandRegex, argsPattern, modes }) => {
      const isForOtherModes = Array.isArray(modes) && !modes.includes("default");
      if (String(decision).toLowerCase() === "allow" || isForOtherModes) return [];
      const isVague = (commandRegex ?? argsPattern) !== undefined;
      if (isVague)
        file.report(
          [commandRegex ? "commandRegex" : "argsPattern"],
          "Rules here cannot hold a regular expression, so every call of this tool asks.",
        );
      const action = String(decision).toLowerCase() === "deny" && !isVague ? "deny" : "ask";
      const tools = [toolName ?? ((commandPrefix ?? commandRegex) ? "shell" : "*")].flat().map(String);
      const prefixes = [commandPrefix ?? ""].flat().map(String);
      return tools
        .flatMap((tool) =>
          mcpName ? `mcp__${mcpName}__${tool}` : prefixes.flatMap((prefix) => inClaudeWords(tool, prefix)),
        )
        .flatMap((rule) => fromClaudeRule(rule, action));
    });
}

function serversOf(file: SettingsFile) {
  const table = file.get("mcpServers");
  const allowed = file.texts("mcp.allowed", "allowMCPServers");
  const unlisted = Object.keys(table ?? {}).filter((name) => allowed.length > 0 && !allowed.includes(name));
  // Here a variable needs no braces.
  const braced = table && mapTexts(table, (text) => text.replace(/\$([A-Z_][A-Z\d_]*)/g, "$${$1}"));
  return servers(file, braced, [...file.texts("mcp.excluded", "excludeMCPServers"), ...unlisted]);
}

export const gemini: Adapter = (file) => {
  if (file.name.endsWith(".toml")) return { layers: layersOf(policyRules(file)) };
  const { tool } = file.location;
  const denied = ["tools.exclude", "excludeTools", "permissions.deny"];
  const rules = [
    ...denied.flatMap((key) => listedRules(file, key, "deny", inClaudeWords)),
    ...listedRules(file, "permissions.ask", "ask", inClaudeWords),
  ];
  return {
    agents: tool === "codely" ? agentSettings(file, { enabled: "enabled", enableBuiltin: "builtin" }) : undefined,
    mcp_servers: serversOf(file),
    layers: [...layersOf(rules), { rules: onlyTools(file) }],
    readOnly: file.readOnlyKey("general.defaultApprovalMode", "tools.approvalMode", "approvalMode"),
    hooks: hooksIn(file, tool === "qwen" ? "claude" : "gemini"),
    disablesHooks: file.get("hooksConfig.enabled") === false || file.get("disableAllHooks") === true,
    instructionNames: file.texts("context.fileName", "contextFileName"),
    ignoreFiles: file.texts("context.fileFiltering.customIgnoreFilePaths", "context.fileFiltering.customIgnoreFiles"),
  };
};
