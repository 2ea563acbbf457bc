// Every field that has a meaning, under each of its names. Files carry other tools' keys, so all dialects share them.
import { meantWord, oneLine } from "../../base/text.js";
import { isTable } from "../../config/files.js";
import { type Field, partsOf, writtenKey } from "../source.js";
import type { AgentDraft, FieldReader } from "./draft.js";
import { readAllowedSkills, readMcpServers, readSkills } from "./extensions.js";
import { readExample, readInputSchema } from "./inputs.js";
import { actionOf, readRulesFor } from "./permission.js";
import * as plain from "./plain.js";
import * as limits from "./restrictions.js";
import { readDisallowedTools, readTools } from "./tool-lists.js";
import { toolsNamed } from "./tool-names.js";

const { text, flag } = plain;

const byKey = (rows: Record<string, FieldReader>): Map<string, FieldReader> =>
  new Map(Object.entries(rows).flatMap(([keys, reader]) => keys.split(" ").map((key) => [key, reader] as const)));

const RESTRICTIONS = byKey({
  "tools allowedtools enabledtools toolsallowed": readTools,
  "disallowedtools deniedtools disabledtools blockedtools forbiddentools restrictedtools excludetools toolsdenied":
    readDisallowedTools,
  "permission permissions": limits.readPermission,
  "sandboxmode sandbox permissionmode approvalmode approvalpolicy defaultpermissions": limits.readMode,
  readonly: limits.readReadOnly,
  websearch: limits.readWebSearch,
  hooks: limits.readHooks,
  "mcpservers allowedmcpservers": readMcpServers,
  allowedskills: readAllowedSkills,
  isolation: plain.readIsolation,
  "disable disabled": plain.readDisabled(true),
});

const SETTINGS = byKey({
  // Read before the others, to settle which file wins.
  name: () => {},
  description: text((description) => ({ description })),
  "prompt systemprompt developerinstructions instructions": text((prompt) => ({ prompt })),
  model: plain.readModel,
  "effort reasoningeffort modelreasoningeffort": text((effort) => ({ effort: effort.toLowerCase() })),
  "temperature temp": plain.readTemperature,
  topp: plain.readTopP,
  "maxturns maxsteps steps": plain.readMaxTurns,
  "maxtimeminutes timeoutmins": plain.readMinutes,
  mode: plain.readRole,
  check: plain.readCheck,
  inputschema: readInputSchema,
  example: readExample,
  query: text((query) => ({ template: { query } })),
  displayname: text((alias) => ({ aliases: [oneLine(alias)] })),
  nicknamecandidates: plain.readNicknames,
  skills: readSkills,
  agents: limits.readCallableAgents,
  "kind remoteagents agentcardurl agentcardjson": plain.readKind,
  hidden: flag((hidden) => ({ hidden })),
  "userinvocable userinvokable": flag((on) => (on ? {} : { hidden: true })),
  disablemodelinvocation: flag((on) => (on ? { mode: "primary" } : {})),
  "background isbackground": flag((background) => ({ background })),
  enabled: plain.readDisabled(false),
  profile: (field, draft) => draft.dialect.name === "codex" && draft.confine(field, "no config.toml defines it"),
});

/** Beside the restrictions, the keys whose misspellings are acted on: losing one would change how the agent runs. */
const VITAL_SETTINGS = ["description", "developerinstructions", "model", "maxturns", "inputschema"];

/** Tables that no tool reads, but in which authors write limits. */
const GROUPS = new Set(["capabilities", "constraints", "security", "options"]);

/** Keys that are a limit in whatever table they stand. `tools` is not: it may list what the agent depends on. */
const UNMISTAKABLE = /^((dis)?allowedtools|deniedtools|permission|permissionmode)$/;

/** Keys that name what is forbidden, so that an empty one forbids nothing. */
const SOUNDS_FORBIDDING = /restrict|forbid|(dis|un|not)allow|(deny|block|black)list|^den(y|ied)|^blocked(?!by)/;
const SOUNDS_CONFINING = /permission|(allow|white)list|^permi|^allowed|^sandbox(?!workspace)/;

function soundsRestrictive({ key, value }: Field): boolean {
  // `required_permissions` says what an agent needs, and not what it may do.
  if (value === null || /^(requ|need|unrestrict)/.test(key)) return false;
  const isEmpty = value === "" || (typeof value === "object" && Object.keys(value).length === 0);
  return SOUNDS_FORBIDDING.test(key) ? !isEmpty && value !== false : SOUNDS_CONFINING.test(key);
}

/** `models: [a, b]` is a field of its own, and so is a `modal` that stands beside `model`. */
function meantSetting({ key, value }: Field, { keys }: AgentDraft): string | undefined {
  if (Array.isArray(value) || typeof value === "boolean") return undefined;
  const absent = VITAL_SETTINGS.filter((setting) => !keys.includes(setting));
  return meantWord(key, absent);
}

export const isRestriction = (key: string): boolean =>
  RESTRICTIONS.has(key) || meantWord(key, RESTRICTIONS.keys()) !== undefined;

export const isKnownKey = (key: string): boolean => SETTINGS.has(key) || isRestriction(key);

const readUnknown: FieldReader = (field, draft) => {
  const { key, value } = field;
  const written = writtenKey(field).trim();
  const isRuleKey = key === "*" || key === "externaldirectory" || (key !== "memory" && toolsNamed(written)?.length);
  if (isRuleKey && (isTable(value) ? Object.values(value).some(actionOf) : actionOf(value))) {
    draft.warn(field, "belongs under permission, and is read as if it stood there.");
    return readRulesFor(written, field, draft);
  }
  if (GROUPS.has(key) && isTable(value)) {
    for (const part of partsOf(field)) (RESTRICTIONS.get(part.key) ?? readUnknown)(part, draft);
    return;
  }
  const meant = meantWord(key, RESTRICTIONS.keys()) ?? meantSetting(field, draft);
  if (meant) {
    draft.warn(field, `is no known field, and is read as "${meant}".`);
    return readField({ ...field, key: meant }, draft);
  }
  if (soundsRestrictive(field)) draft.confine(field, "looks like a limit that Retinue cannot enforce");
  else draft.ignore(field);
  for (const part of partsOf(field)) if (UNMISTAKABLE.test(part.key)) readField({ ...part, misplaced: true }, draft);
};

export const readField: FieldReader = (field, draft) => {
  if (field.misplaced) draft.warn(field, "belongs at the top level, and is read as if it stood there.");
  const read = SETTINGS.get(field.key) ?? RESTRICTIONS.get(field.key) ?? readUnknown;
  read(field, draft);
};
