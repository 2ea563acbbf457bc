// MCP servers and skills.
import { existsSync, realpathSync } from "node:fs";
import { isTable, type Table } from "../../config/files.js";
import { mcpServerOf } from "../../config/foreign.js";
import { isDefinition } from "../../config/merge.js";
import type { Rule } from "../../policy/rules.js";
import { type Field, lineOf, partsOf, writtenKey } from "../source.js";
import { type AgentDraft, type FieldReader, flagOf } from "./draft.js";
import { entriesOf } from "./tool-lists.js";

function readServer(field: Field, draft: AgentDraft): void {
  const name = writtenKey(field);
  const server = mcpServerOf(field.value);
  if (isDefinition(server) && field.file.location?.plugin) draft.note(field, "a plugin's agent cannot start servers.");
  else if (isDefinition(server) && draft.mayWiden(field, `the MCP server ${name}`, server)) {
    draft.agent.mcp = { ...draft.agent.mcp, own: { ...draft.agent.mcp?.own, [name]: server } };
    return;
  }
  // What is left narrows the server of that name that is configured elsewhere.
  const prefix = `mcp__${name}__`;
  draft.takeAway(server.disabled_tools?.map((tool) => prefix + tool) ?? []);
  const allowed = server.enabled_tools?.map((tool): Rule => ({ key: prefix + tool, pattern: "*", action: "allow" }));
  if (allowed) draft.restrict(field, [{ key: `${prefix}*`, pattern: "*", action: "deny" }, ...allowed]);
}

/** Names of configured servers and servers of its own, as a list or a table. Naming some leaves out the others. */
export const readMcpServers: FieldReader = (field, draft) => {
  if (field.value === null) return;
  const items = [field.value].flat();
  const named = entriesOf(items.filter((item) => !isTable(item))) ?? [];
  const without: string[] = [];
  for (const server of items.flatMap((value) => partsOf({ ...field, value }))) {
    const raw = isTable(server.value) ? server.value : { enabled: server.value };
    if (flagOf(raw.enabled) === false || flagOf(raw.disabled)) {
      without.push(writtenKey(server));
      continue;
    }
    named.push(writtenKey(server));
    readServer(server, draft);
  }
  if (without.length > 0) draft.agent.mcp = { ...draft.agent.mcp, without };
  if (named.length > 0 || without.length === 0) draft.agent.mcp = { ...draft.agent.mcp, only: named };
};

function skillSwitches(field: Field, draft: AgentDraft): { name?: string; path?: string; enabled: boolean }[] {
  return [field.value].flat().flatMap((entry) => {
    const { name, path: written, enabled: flag = true } = isTable(entry) ? entry : ({} as Table);
    const enabled = flagOf(flag) ?? false;
    if (typeof written === "string") {
      const path = draft.access.pathFrom(field.file, written);
      const brings = enabled && existsSync(path);
      if (brings && !draft.access.mayReach(field.file, realpathSync.native(path), "a skill", lineOf(field))) return [];
      return { path, enabled };
    }
    if (typeof name === "string") return { name, enabled };
    draft.takeAway(["load_skill"]);
    draft.warn(field, "each entry needs a name or a path, so the agent gets no skills.");
    return [];
  });
}

/** Codely's list of the only skills to offer. Empty, it means all. */
export const readAllowedSkills: FieldReader = (field, draft) => {
  const names = entriesOf(field.value);
  if (names?.length === 0) return;
  if (!names) draft.warn(field, "must be a list of names, so the agent gets no skills.");
  draft.allowOnly(field, "skill", names ?? []);
};

/** Claude's list of skills to preload, Codex's `[[skills.config]]`, or Codely's `[agent.skills]`. */
export const readSkills: FieldReader = (field, draft) => {
  const { agent } = draft;
  const preload = entriesOf(field.value);
  if (preload) agent.skills = { ...agent.skills, preload };
  else if (!isTable(field.value)) draft.warn(field, "must be a list of names.");
  for (const part of partsOf(field)) {
    if (part.key === "config") agent.skills = { ...agent.skills, config: skillSwitches(part, draft) };
    else if (part.key === "allowedskills") readAllowedSkills(part, draft);
    else draft.ignore(part);
  }
};
