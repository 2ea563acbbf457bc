import type { Rule } from "../../../policy/rules.js";
import { isTable, lineAt, SyntaxFault } from "../../files.js";
import { dotted } from "../../schema.js";
import type { Adapter } from "../settings-file.js";
import { permissionProfile } from "./codex-profiles.js";
import { agentSettings, hooksIn, layersOf, servers } from "./shared.js";

const AGENT_KEYS = {
  enabled: "enabled",
  max_threads: "max_threads",
  max_concurrent_threads_per_session: "max_threads",
  max_depth: "max_depth",
  job_max_runtime_seconds: "job_max_runtime_seconds",
  default_subagent_model: "default_subagent_model",
  default_subagent_reasoning_effort: "default_subagent_reasoning_effort",
};

const STRING = String.raw`"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'`;
const STRING_OR_COMMENT = new RegExp(`(${STRING})|#.*`, "g");
const PATTERN = new RegExp(String.raw`\bpattern\s*=\s*\[((?:${STRING}|\[(?:${STRING}|[\s,])*\]|[\s,])+)\]`);
const WORD_OR_CHOICE = new RegExp(String.raw`${STRING}|\[(?:${STRING}|[\s,])*\]`, "g");
const MOST_PREFIXES = 1000;
const DECISIONS: Record<string, Rule["action"]> = { forbidden: "deny", prompt: "ask" };

const wordsIn = (text: string): string[] =>
  Array.from(text.matchAll(new RegExp(STRING, "g")), ([word]) => word.slice(1, -1).replace(/\\(.)/g, "$1"));

/** A `.rules` file is a program. Only calls of `prefix_rule` whose words are written out are understood. */
function prefixRules(text: string): Rule[] {
  const code = text.replace(STRING_OR_COMMENT, "$1");
  const starts = Array.from(code.matchAll(/\bprefix_rule\s*\(/g), ({ index }) => index);
  return starts.flatMap((start, at) => {
    const call = code.slice(start, starts[at + 1]);
    const decision = /\bdecision\s*=\s*["']?(\w*)/.exec(call)?.[1]?.toLowerCase() ?? "allow";
    if (decision === "allow") return [];
    const action = DECISIONS[decision];
    const choices = PATTERN.exec(call)?.[1]?.match(WORD_OR_CHOICE)?.map(wordsIn);
    if (!action || !choices || choices.reduce((count, words) => count * words.length, 1) > MOST_PREFIXES) {
      const expected = 'pattern = ["word", …] and decision = "allow", "prompt" or "forbidden"';
      throw new SyntaxFault(`this prefix_rule does not have ${expected}`, lineAt(code, start));
    }
    return choices
      .reduce((prefixes, words) => prefixes.flatMap((prefix) => words.map((word) => `${prefix}${word} `)), [""])
      .map((prefix) => ({ key: "bash", pattern: `${prefix}*`, action }));
  });
}

const NO_SEARCH: Rule = { key: "websearch", pattern: "*", action: "deny" };

const askFirst = (reason: string): Rule[] =>
  ["edit", "bash"].map((key) => ({ key, pattern: "*", action: "ask", reason }));

export const codex: Adapter = (file) => {
  if (file.name.endsWith(".rules")) return { layers: layersOf(prefixRules(file.text)) };
  const profile = dotted(["profiles", String(file.get("profile"))]);
  /** The chosen profile's value beats the one at the top. */
  const inForce = (key: string): string => (file.get(`${profile}.${key}`) === undefined ? key : `${profile}.${key}`);
  const asks = file.keySetTo("untrusted", inForce("approval_policy"));
  const permissionsKey = inForce("default_permissions");
  const { rules, isReadOnly } = permissionProfile(file, String(file.get(permissionsKey) ?? ":workspace"));
  const plugins = Object.entries(file.table("plugins") ?? {});
  return {
    agents: agentSettings(file, AGENT_KEYS),
    mcp_servers: servers(file, file.get("mcp_servers")),
    readOnly: file.readOnlyKey(inForce("sandbox_mode")) ?? (isReadOnly ? permissionsKey : undefined),
    layers: layersOf([
      ...(asks ? askFirst(`${file.location.path} sets ${asks} to "untrusted".`) : []),
      ...(file.keySetTo("disabled", inForce("web_search")) ? [NO_SEARCH] : []),
    ]).concat({ rules }),
    hooks: hooksIn(file, "codex"),
    plugins: Object.fromEntries(plugins.map(([id, plugin]) => [id, isTable(plugin) && plugin.enabled !== false])),
    instructionNames: file.texts("project_doc_fallback_filenames"),
  };
};
