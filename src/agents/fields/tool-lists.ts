// `tools` in each of its shapes, and `disallowedTools`.

import { meantWord } from "../../base/text.js";
import { isTable, SyntaxFault } from "../../config/files.js";
import { fromClaudeRule } from "../../config/foreign.js";
import { keyOf, type Rule } from "../../policy/rules.js";
import type { Action } from "../../protocol/calls.js";
import { type Field, MAX_VALUES, partsOf, writtenKey } from "../source.js";
import { type AgentDraft, type FieldReader, flagOf, quoted } from "./draft.js";
import { readRulesFor } from "./permission.js";
import { meantTool, READING_TOOLS, toolsMatching, toolsNamed, WRITING_TOOLS, withSamePower } from "./tool-names.js";

const EVERYTHING = /^(\*|all|all tools|inherit)$/i;

/** Claude's name for the rules under each key. */
const CLAUDE_NAMES: Record<string, string> = {
  bash: "Bash",
  read: "Read",
  edit: "Edit",
  webfetch: "WebFetch",
  task: "Agent",
  skill: "Skill",
};

/** Splits at commas and line ends outside parentheses, and at spaces between names that are known. */
function split(text: string): string[] {
  if (/^\w+(?:, ?\w+){0,50}$/.test(text)) return text.split(/, ?/);
  const entries = text.match(/(?:\((?:[^()]|\([^()]*\))*\)|[^,;，、\n])+/g) ?? [];
  return entries.flatMap((written) => {
    const entry = written.trim().replace(/^(- +|[["'`“‘])+|[\]"'`”’]+$/g, "");
    if (!entry.includes(" ") || EVERYTHING.test(entry)) return entry || [];
    const words = entry.replace(/^(\w+) +\(/, "$1(").match(/(?:\([^()]*\)|\S)+/g) ?? [];
    return /^all /i.test(entry) || !words.some((word) => toolsNamed(parseEntry(word).name)) ? entry : words;
  });
}

/** The entries of a list or a comma string. */
export function entriesOf(value: unknown): string[] | undefined {
  const items = (Array.isArray(value) ? value : [value]).filter((item) => item != null);
  if (items.some((item) => typeof item === "object")) return undefined;
  const entries = items.length === 1 ? split(String(items[0])) : items.flatMap((item) => split(String(item)));
  if (entries.length > MAX_VALUES) throw new SyntaxFault(`a list may have at most ${MAX_VALUES} entries`);
  return entries;
}

/** `Bash(git *)` is a name and a specifier. */
function parseEntry(entry: string): { name: string; specifier?: string } {
  const [, name, specifier] = (entry.endsWith(")") && /^([^(]+)\((.*)\)$/s.exec(entry)) || [];
  return name ? { name: name.trim(), specifier: specifier?.trim() === "*" ? undefined : specifier } : { name: entry };
}

/** The rules for `Tool(specifier)`; none if Retinue cannot express them. */
function rulesFor(name: string, specifier: string, action: Action): Rule[] {
  const key = keyOf(toolsNamed(name)?.[0] ?? "");
  if (!Object.hasOwn(CLAUDE_NAMES, key)) return [];
  // Gemini's and Qwen's specifier is a prefix of the command.
  const isPrefix = /shell(_command|tool)$/i.test(name) && !specifier.endsWith("*");
  const specifiers = key === "task" ? specifier.split(",") : [isPrefix ? `${specifier} *` : specifier];
  return specifiers.flatMap((each) => fromClaudeRule(`${CLAUDE_NAMES[key]}(${each.trim()})`, action));
}

/** A list's entries, by what comes of them. */
interface SortedEntries {
  whole: string[];
  /** Tools that a specifier narrows, and the allows that say to what. */
  narrowed: string[];
  allows: Rule[];
  unknown: string[];
  /** Another tool's, with no counterpart here. */
  missing: string[];
}

function sortEntries(field: Field, draft: AgentDraft, entries: string[]): SortedEntries {
  const sorted: SortedEntries = { whole: [], narrowed: [], allows: [], unknown: [], missing: [] };
  for (const entry of entries) {
    const { name, specifier } = parseEntry(entry);
    const isEditSet = draft.dialect.name === "copilot" && /^edit(\/\*)?$/.test(name);
    const tools = isEditSet ? WRITING_TOOLS : toolsNamed(name);
    if (!tools) sorted.unknown.push(entry);
    else if (tools.length === 0) sorted.missing.push(entry);
    else if (specifier === undefined) sorted.whole.push(...tools);
    else {
      const allows = rulesFor(name, specifier, "allow");
      if (allows.length === 0) draft.warn(field, `${quoted(entry)} cannot be enforced, so the tool is taken away.`);
      else sorted.narrowed.push(...tools);
      sorted.allows.push(...allows);
    }
  }
  return sorted;
}

const named = (names: string[]): string => names.slice(0, 12).map(quoted).join(", ") + (names.length > 12 ? ", …" : "");

function readAllowlist(field: Field, draft: AgentDraft, entries: string[]): void {
  if (entries.some((entry) => EVERYTHING.test(entry))) return;
  if (entries.length === 0 && draft.dialect.emptyListIsAll) return;
  if (field.value === null) draft.warn(field, "has no value, which gives no tools. Remove it to give them all.");
  const listed = entries.filter((entry) => !/^none$/i.test(entry));
  const { whole, narrowed, allows, unknown, missing } = sortEntries(field, draft, listed);
  const keys = new Set(narrowed.filter((tool) => !whole.includes(tool)).map(keyOf));
  if (keys.size > 0) {
    const reason = `The agent's file allows only ${listed.filter((entry) => entry.endsWith(")")).join(", ")}.`;
    draft.restrict(field, [
      ...Array.from(keys, (key): Rule => ({ key, pattern: "*", action: "deny", reason })),
      ...allows.filter(({ key }) => keys.has(key)),
    ]);
  }
  draft.keepOnly([...whole, ...narrowed]);

  if (listed.length > 0 && whole.length + narrowed.length === 0) {
    draft.agent.unusable = `Retinue has none of the tools that it lists: ${named(listed)}.`;
    draft.warn(field, `Retinue has none of ${named(listed)}, so the agent cannot be started.`);
    return;
  }
  const meant = unknown.map(meantTool).find(Boolean);
  if (unknown.length > 0) {
    draft.warn(field, `no tool is named ${named(unknown)}. ${meant ? `Did you mean "${meant}"?` : "It is left out."}`);
  }
  if (missing.length > 0) draft.note(field, `Retinue has nothing like ${named(missing)}.`);
}

/** Entries such as `Write` and `Bash(git push *)`, to be denied or asked about. */
export function restrictEntries(field: Field, draft: AgentDraft, action: "deny" | "ask"): void {
  const entries = entriesOf(field.value);
  if (!entries) draft.confine(field, "must be a list of tools");
  for (const entry of entries ?? []) {
    const { name: written, specifier } = parseEntry(entry);
    for (const name of draft.restrictedNames(field, written)) {
      const rules = specifier === undefined ? [] : rulesFor(name, specifier, action);
      if (rules.length > 0) draft.restrict(field, rules);
      else if (EVERYTHING.test(name)) draft.keepOnly([]);
      else if (specifier === undefined && action === "ask") readRulesFor(name, { ...field, value: action }, draft);
      else {
        draft.takeAway(toolsMatching(name));
        if (specifier !== undefined)
          draft.warn(field, `${quoted(entry)} cannot be enforced, so the tool is taken away.`);
        else if (!toolsNamed(name)) draft.note(field, `${quoted(name)} is taken for a tool of an MCP server.`);
      }
    }
  }
}

export const readDisallowedTools: FieldReader = (field, draft) => restrictEntries(field, draft, "deny");

function readSwitch(part: Field, draft: AgentDraft): void {
  // CodeArts' manual has lost the star from "*".
  const name = writtenKey(part).trim() || "*";
  const on = flagOf(part.value);
  const isAllowlist = /^(allow(ed)?|tools|enabled|include)$/.test(part.key) || meantWord(part.key, ["allowedtools"]);
  if (isAllowlist && on === undefined) readTools(part, draft);
  else if (/^(den(y|ied)|disallowed|disabled|excluded?)(tools)?$/.test(part.key)) readDisallowedTools(part, draft);
  else if (Array.isArray(part.value)) draft.confine(part, "is not a list that Retinue knows");
  else if (on === undefined) readRulesFor(name, part, draft);
  else for (const each of on ? [name] : draft.restrictedNames(part, name)) draft.switches.push({ name: each, on });
}

export const readTools: FieldReader = (field, draft) => {
  const { value } = field;
  const tables = Array.isArray(value) && value.length > 0 && value.every(isTable) ? value : [value];
  if (tables.every(isTable)) {
    for (const part of tables.flatMap((table) => partsOf({ ...field, value: table }))) readSwitch(part, draft);
    return;
  }
  const entries = value === false ? ["none"] : value === true ? ["*"] : entriesOf(value);
  if (entries) readAllowlist(field, draft, entries);
  else draft.confine(field, "must be a list of names, or a table of true and false");
};

/** Applies the switches of `tools` tables. They are no allowlist: a tool that none mentions stays on. */
export function settleSwitches(draft: AgentDraft): void {
  if (draft.switches.length === 0) return;
  // Where order does not count, a tool's own switch beats the star, and off beats on.
  const rank = ({ name, on }: AgentDraft["switches"][number]) => (name === "*" ? 0 : on ? 1 : 2);
  const ordered = draft.dialect.lastMatchWins ? draft.switches : draft.switches.toSorted((a, b) => rank(a) - rank(b));
  let only: string[] | undefined;
  let off: string[] = [];
  for (const { name, on } of ordered) {
    if (name === "*") {
      only = on ? undefined : [];
      off = [];
    } else if (on) {
      only?.push(...toolsMatching(name));
      const restored = withSamePower(toolsMatching(name));
      off = off.filter((tool) => !restored.includes(tool));
    } else off.push(...toolsMatching(name));
  }
  // Whoever turns off reading does not mean the files to be searched, unless a switch says so.
  const turnedOn = draft.switches.flatMap(({ name, on }) => (on && name !== "*" ? toolsMatching(name) : []));
  if (off.includes("read_file")) off.push(...READING_TOOLS.filter((tool) => !turnedOn.includes(tool)));
  if (only) draft.keepOnly(only);
  draft.takeAway(off);
}
