// OpenCode, and CodeArts, which is built on it.
import { oneLine } from "../../../base/text.js";
import type { Rule } from "../../../policy/rules.js";
import { isTable } from "../../files.js";
import { type Adapter, type SettingsFile, wordOf } from "../settings-file.js";
import { servers } from "./shared.js";

const KEYS = new Map([
  ...["*", "read", "edit", "bash", "webfetch", "websearch", "task", "skill", "glob"].map((key) => [key, key] as const),
  ["write", "edit"],
  ["patch", "edit"],
  ["shell", "bash"],
  ["grep", "search_file_content"],
  ["list", "list_directory"],
  ["todowrite", "todo_write"],
  ["question", "ask_user"],
]);

function actionOf(file: SettingsFile, tool: string, value: unknown): Rule["action"] {
  const word = wordOf(value);
  if (word === "allow" || word === "true") return "allow";
  if (!/^(ask|deny|false)$/.test(word))
    file.report([tool], `A rule for ${oneLine(tool)} is not allow, ask or deny, so it counts as deny.`);
  return word === "ask" ? word : "deny";
}

/** Each rule as its tool, pattern and action, in written order. */
function writtenRules(file: SettingsFile): [tool: string, pattern: string, action: unknown][] {
  return ["tools", "permission", "permissions"].flatMap((key) => {
    const value = file.get(key) ?? {};
    if (Array.isArray(value))
      return value.map((rule): [string, string, unknown] => {
        if (!isTable(rule)) throw file.fault(key, `${key} must be an object`);
        return [String(rule.action ?? "*"), String(rule.resource ?? "*"), rule.effect];
      });
    return Object.entries(isTable(value) ? value : { "*": value }).flatMap(([tool, rules]) =>
      Object.entries(isTable(rules) ? rules : { "*": rules }).map(([pattern, action]): [string, string, unknown] => [
        tool.toLowerCase(),
        pattern,
        action,
      ]),
    );
  });
}

/** `external_directory` speaks of all that lies outside the project. */
function outsideRules(rules: Omit<Rule, "key">[]): Rule[] {
  const inside = { pattern: "./**", action: "allow" } as const;
  return ["read", "edit"].flatMap((key) => [...rules, inside].map((rule) => ({ key, ...rule })));
}

export const opencode: Adapter = (file) => {
  const written = writtenRules(file).map(([tool, pattern, action]) => ({
    tool,
    pattern,
    action: actionOf(file, tool, action),
  }));
  const outside = written.filter(({ tool }) => tool === "external_directory").map(({ tool: _, ...rule }) => rule);
  const rules = written.flatMap(({ tool, ...rule }): Rule[] => {
    // Any other name with `_` or `*` is of an MCP server, whose own name runs into its tool's.
    const isOfServer = /[_*]/.test(tool) && tool !== "external_directory" && tool !== "doom_loop";
    const key = KEYS.get(tool) ?? (isOfServer && `mcp__${tool.replace("_", "*_")}`);
    // There a search's rule is tested on what is searched for, and here on where.
    if (/^(grep|glob)$/.test(tool) && rule.pattern !== "*") {
      if (rule.action === "allow") return [];
      file.report([tool], `Rules here cannot test what ${tool} looks for, so every call of it asks.`);
      return [{ key: key as string, pattern: "*", action: "ask" }];
    }
    return key ? [{ key, ...rule }] : [];
  });
  const mergedInto = file.location.tool === "opencode" ? "opencode" : undefined;
  // Its agents are read with the agent files.
  file.get("agent");
  return {
    mcp_servers: servers(file, file.get("mcp.servers") ?? file.get("mcp")),
    layers: [rules, outsideRules(outside)].map((layer) => ({ rules: layer, lastMatchWins: true, mergedInto })),
    readOnly: file.keySetTo("plan", "default_agent"),
    instructionFiles: file.texts("instructions"),
    commands: file.table("command"),
  };
};
