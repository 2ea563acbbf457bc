// The dialects that are Markdown with front matter, and how to tell them apart.

import { isTable } from "../../config/files.js";
import type { SourceTool } from "../../config/imports/location.js";
import { isRuleList } from "../fields/restrictions.js";
import { type Field, type SourceFile, textFor } from "../source.js";
import { type Dialect, openTables } from "./dialect.js";
import { opencode } from "./opencode.js";
import { gemini } from "./toml.js";

const claude: Dialect = { name: "claude", requires: ["description", "prompt"] };

const cursor: Dialect = { name: "cursor", requires: ["prompt"] };

const codearts: Dialect = { name: "codearts", requires: ["description", "prompt"], mode: "subagent" };

/** A model may be written `authType:id`. */
const QWEN_AUTH_TYPE = /^(openai|anthropic|gemini|qwen-oauth|vertex-ai):/;

const qwen: Dialect = {
  name: "qwen",
  requires: ["description", "prompt"],
  emptyListIsAll: true,
  adapt: (fields) =>
    openTables(fields, ["modelconfig", "runconfig"])
      .map((field) =>
        field.key === "model" && typeof field.value === "string"
          ? { ...field, value: field.value.replace(QWEN_AUTH_TYPE, "") }
          : field,
      )
      // A top-level field beats the same one in a table.
      .sort((a, b) => b.trail.length - a.trail.length),
};

const copilot: Dialect = { name: "copilot", requires: ["description"] };

const BY_TOOL: Partial<Record<SourceTool, Dialect>> = { codearts, opencode, gemini, qwen, copilot, cursor };

/** Keys that only one dialect has. */
const TELLTALES = new Map([
  ["approvalmode", qwen],
  ["modelconfig", qwen],
  ["runconfig", qwen],
  ["timeoutmins", gemini],
  ["handoffs", copilot],
  ["userinvocable", copilot],
  ["isbackground", cursor],
]);

/**
 * A tool's own folder decides, since there the file has been running by that tool's rules.
 * Retinue's, Codely's and Claude's folders collect files from everywhere, so there the content does.
 */
export function markdownDialect(tool: SourceTool, file: SourceFile, fields: Field[]): Dialect {
  const own = BY_TOOL[tool];
  if (own) return own;
  if (/\.agent\.md$/i.test(file.path)) return copilot;
  for (const { key, value } of fields) {
    const told = TELLTALES.get(key);
    if (told) return told;
    if (key === "permissions" && isRuleList(value)) return opencode;
    // OpenCode or CodeArts. Read in CodeArts' way, a rule is never cancelled by a more general one after it.
    if (key === "permission" || (key === "tools" && isTable(value))) return { ...codearts, mode: "all" };
  }
  return /^(sub|primary)/i.test(textFor(fields, "mode") ?? "") ? codearts : claude;
}
