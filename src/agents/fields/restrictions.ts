// The fields that limit an agent, other than its tool lists.

import { isTable } from "../../config/files.js";
import type { Rule } from "../../policy/rules.js";
import { type Field, keyFor, lineOf, partsOf, textFor, writtenKey } from "../source.js";
import { type AgentDraft, type FieldReader, flagOf, quoted } from "./draft.js";
import { actionOf, readRulesFor } from "./permission.js";
import { entriesOf, readTools, restrictEntries } from "./tool-lists.js";

const wordOf = ({ value }: Field): string =>
  typeof value === "object" ? "" : keyFor(String(value).trim().replace(/^:/, ""));

function askFirst(field: Field, draft: AgentDraft): void {
  const reason = `The agent's file sets ${writtenKey(field)} to ${field.value}.`;
  draft.restrict(
    field,
    ["edit", "bash"].map((key): Rule => ({ key, pattern: "*", action: "ask", reason })),
  );
}

/** Sandbox modes, permission modes, Codex's profiles (`:workspace`) and approval policies. Their words do not clash, and people mix them up. */
export const readMode: FieldReader = (field, draft) => {
  const word = wordOf(field);
  if (field.value === null || /^(inherit|ignore|auto|acceptedits|autoedit|onrequest|onfailure|true)$/.test(word))
    return;
  if (/^(readonly|plan)$/.test(word)) draft.agent.sandbox = "read-only";
  else if (/^workspace(write)?$/.test(word)) draft.agent.sandbox ??= "workspace-write";
  else if (/^(default|manual|ask|bubble|untrusted)$/.test(word)) askFirst(field, draft);
  else if (/^(dangerfullaccess|dangernosandbox|bypasspermissions|yolo|dontask|never|false)$/.test(word)) {
    draft.note(field, `${quoted(field.value)} has no effect. The run's sandbox and approvals apply.`);
  } else draft.confine(field, `${quoted(field.value)} is not a known mode`);
};

export const readReadOnly: FieldReader = (field, draft) => {
  if (flagOf(field.value) !== false && field.value !== null) draft.agent.sandbox = "read-only";
};

export const readWebSearch: FieldReader = (field, draft) => {
  if (isTable(field.value) || actionOf(field.value)) readRulesFor("websearch", field, draft);
  else if (!/^(live|cached|enabled)$/.test(wordOf(field))) draft.takeAway(["web_search"]);
};

/** OpenCode 2 writes rules as a list of `{ action, resource, effect }`, where `action` is the tool. */
export const isRuleList = (value: unknown): value is unknown[] =>
  Array.isArray(value) && value.some((rule) => isTable(rule) && "effect" in rule);

function readListedRule(field: Field, draft: AgentDraft): void {
  const parts = partsOf(field);
  const tool = textFor(parts, "action");
  const value = { [textFor(parts, "resource") ?? "*"]: textFor(parts, "effect") };
  if (tool) readRulesFor(tool, { ...field, value }, draft);
  else draft.confine(field, "has a rule that names no action");
}

export const readPermission: FieldReader = (field, draft) => {
  if (field.value === null) return draft.warn(field, "has no value. Indent its rules below it.");
  if (isRuleList(field.value)) {
    for (const value of field.value) readListedRule({ ...field, value }, draft);
    return;
  }
  if (Array.isArray(field.value)) return readTools(field, draft);
  if (!isTable(field.value)) return actionOf(field.value) ? readRulesFor("*", field, draft) : readMode(field, draft);
  for (const part of partsOf(field)) {
    // The shape of Claude's settings: { deny: ["Bash(git push:*)"] }.
    if (part.key === "deny" || part.key === "ask") restrictEntries(part, draft, part.key);
    else if (part.key === "allow") draft.note(part, "has no effect. Write allow rules under a tool's name.");
    else if (part.key === "mode" || part.key === "defaultmode") readMode(part, draft);
    else readRulesFor(writtenKey(part).trim() || "*", part, draft);
  }
};

/** Copilot's list of the agents that this one may call. */
export const readCallableAgents: FieldReader = (field, draft) => {
  const names = entriesOf(field.value);
  if (names) draft.allowOnly(field, "task", names);
  else draft.ignore(field);
};

export const readHooks: FieldReader = (field, draft) => {
  const { file, value: hooks } = field;
  const { agent, access, dialect } = draft;
  if (hooks === null) return;
  if (!isTable(hooks)) return draft.confine(field, "must list hooks under the names of their events");
  const tool = dialect.name === "codex" || dialect.name === "gemini" ? dialect.name : "claude";
  const trusted = access.mayRunHooks(file, `the hooks of ${agent.name}`, hooks, lineOf(field));
  agent.hooks = { tool, path: file.path, text: file.text, scope: file.origin, hooks, trusted };
};
