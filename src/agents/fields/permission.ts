// `permission`: OpenCode's and CodeArts' rules.

import { isTable } from "../../config/files.js";
import { liftingAllows } from "../../policy/policy.js";
import { keyOf, type Layer, type Rule } from "../../policy/rules.js";
import type { Action } from "../../protocol/calls.js";
import { type Field, keyFor, partsOf, writtenKey } from "../source.js";
import { type AgentDraft, flagOf, quoted } from "./draft.js";
import { meantTool, toolsMatching, toolsNamed } from "./tool-names.js";

/** Tools with rules of their own elsewhere. Here they are judged with `read`, by path. */
const SEARCHING = ["search_file_content", "glob", "list_directory"];

/** Permission keys that are no tool's name. */
const TOOLLESS_KEYS = ["*", "network", "outside_sandbox"];

const coversAll = ({ pattern }: Rule): boolean => /^(\*{1,2}|\*\*\/\*)$/.test(pattern);

export function actionOf(value: unknown): Action | undefined {
  const word = typeof value === "string" ? value.trim().toLowerCase() : "";
  if (word === "allow" || word === "ask" || word === "deny") return word;
  const on = flagOf(value);
  return on === undefined ? undefined : on ? "allow" : "deny";
}

function patternsOf(field: Field, draft: AgentDraft): Omit<Rule, "key">[] {
  const parts = isTable(field.value) ? partsOf(field) : [field];
  return parts.map((part) => {
    const action = actionOf(part.value);
    if (!action) draft.warn(part, `${quoted(part.value)} is not allow, ask or deny, so it counts as deny.`);
    // Where the value is a list or a table, the key was no pattern either.
    const isPattern = part !== field && (typeof part.value !== "object" || part.value === null);
    return { pattern: (isPattern && writtenKey(part).trim()) || "*", action: action ?? "deny" };
  });
}

function limitOutside(field: Field, draft: AgentDraft, patterns: Omit<Rule, "key">[]): void {
  if (patterns.every(({ action }) => action === "allow")) {
    draft.note(field, "cannot be widened by an agent.");
    return;
  }
  const inside = { pattern: "./**", action: "allow" } as const;
  const outside = patterns.map((rule) => ({ ...rule, pattern: rule.pattern.replace(/\/\*$/, "/**") }));
  const rules = ["read", "edit"].flatMap((key) => [...outside, inside].map((rule): Rule => ({ key, ...rule })));
  const denied = patterns.some(({ action }) => action === "deny");
  draft.restrict(field, denied ? [...rules, { key: "outside_sandbox", pattern: "*", action: "deny" }] : rules);
}

const holdsActions = ({ value }: Field): boolean => (isTable(value) ? Object.values(value) : [value]).every(actionOf);

/** The rules under one key: an action, or patterns with their actions. */
export function readRulesFor(written: string, field: Field, draft: AgentDraft): void {
  const isOutside = keyFor(written) === "externaldirectory";
  const isKnown = isOutside || TOOLLESS_KEYS.includes(written) || Boolean(toolsNamed(written) ?? meantTool(written));
  if (!isKnown && !holdsActions(field)) {
    draft.confine(field, "is no tool with allow, ask or deny");
    return;
  }
  const patterns = patternsOf(field, draft);
  if (isOutside) {
    limitOutside(field, draft, patterns);
    return;
  }
  const restricts = patterns.some(({ action }) => action !== "allow");
  if (restricts && !isKnown) draft.note(field, `${quoted(written)} is taken for a tool of an MCP server.`);
  for (const name of restricts ? draft.restrictedNames(field, written) : [written]) {
    if (toolsNamed(name)?.length === 0) draft.note(field, "Retinue has no such tool.");
    const tools = TOOLLESS_KEYS.includes(name) ? [name] : toolsMatching(name);
    // Only `edit` speaks for both writing tools, so `write` and its like can narrow it and never widen it.
    const sharesKey = tools.some((tool) => keyOf(tool) === "edit") && keyFor(name) !== "edit";
    for (const key of new Set(tools.map((tool) => (SEARCHING.includes(tool) ? tool : keyOf(tool))))) {
      const rules = patterns.map((rule) => ({ key, ...rule }));
      if (sharesKey && key === "edit") draft.restrict(field, restricts ? rules : []);
      else draft.rules.push(...rules.map((rule) => ({ rule, field })));
    }
  }
}

/** Whether `rules` leave nothing under `key` allowed or asked for. */
export function deniesAll({ rules, lastMatchWins }: Layer, key: string): boolean {
  return inForce(rules, key, lastMatchWins).every((rule) => rule.action === "deny") && rules.some(catchesAll(key));
}

const catchesAll = (key: string) => (rule: Rule) => (rule.key === key || rule.key === "*") && coversAll(rule);

/** The rules for `key`, without those that a catch-all overrides. */
function inForce(rules: readonly Rule[], key: string, lastMatchWins = false): Rule[] {
  if (lastMatchWins) {
    const ordered = rules.filter((rule) => rule.key === key || rule.key === "*");
    return ordered.slice(Math.max(0, ordered.findLastIndex(catchesAll(key))));
  }
  const own = rules.filter((rule) => rule.key === key);
  return own.some(coversAll) ? own : [...rules.filter((rule) => rule.key === "*"), ...own];
}

/** A searching tool is on or off, so any limit on one takes it away. */
function settleSearching(draft: AgentDraft): void {
  const all = draft.rules.map(({ rule }) => rule);
  for (const tool of SEARCHING) {
    const limit = inForce(all, tool, draft.dialect.lastMatchWins).find(
      ({ key, action }) => action === "deny" || (action === "ask" && key === tool),
    );
    if (!limit) continue;
    draft.takeAway([tool]);
    const field = draft.rules.find(({ rule }) => rule === limit)?.field;
    if (field && !(limit.action === "deny" && coversAll(limit))) {
      draft.warn(field, `only allow and deny can be enforced for ${tool}, so the tool is taken away.`);
    }
  }
}

/** A user's own allows may lift defaults. A project's need trust, which is asked for only if one of them would. */
function mayLiftDefaults(layer: Layer, draft: AgentDraft): boolean {
  const allows = draft.rules.filter(({ rule }) => rule.action === "allow" && layer.rules.includes(rule));
  if (allows.every(({ field }) => field.shared)) return false;
  const ofProject = allows.filter(({ field }) => field.file.origin === "project");
  const lifting = liftingAllows({ ...layer, rules: ofProject.map(({ rule }) => rule) }, draft.access.place);
  const widening = ofProject.filter(({ rule }) => lifting.includes(rule));
  const [first] = widening;
  if (!first) return ofProject.length === 0;
  const names = widening.map(({ rule }) => `${rule.key} "${rule.pattern}"`).join(", ");
  const accepted = layer.rules.map(({ action, key, pattern }) => `${action} ${key} ${pattern}`);
  return draft.mayWiden(first.field, `the allow rules (${names})`, accepted);
}

/** Makes a layer of the rules that were read. */
export function settleRules(draft: AgentDraft): void {
  const last = draft.rules.at(-1);
  if (!last) return;
  settleSearching(draft);
  const layer: Layer = {
    source: last.field.file.path,
    rules: draft.rules.map(({ rule }) => rule).filter(({ key }) => !SEARCHING.includes(key)),
    lastMatchWins: draft.dialect.lastMatchWins,
  };
  draft.agent.layers.push({ ...layer, liftsDefaults: mayLiftDefaults(layer, draft) });
}
