// The fields that hold a text, a number or a flag.

import { meantWord } from "../../base/text.js";
import { SyntaxFault } from "../../config/files.js";
import type { AgentDefinition } from "../definition.js";
import { type Field, keyFor, lineOf } from "../source.js";
import { type AgentDraft, type FieldReader, flagOf, quoted } from "./draft.js";

const MODES = ["subagent", "primary", "all"] as const;
/** A week. */
const MAX_MINUTES = 10_080;

/** What a field's value sets in the agent. */
type ToDefinition<Value> = (value: Value) => Partial<AgentDefinition>;

/** Reads a text that is not blank. */
export const text =
  (setting: ToDefinition<string>): FieldReader =>
  (field, draft) => {
    const { value } = field;
    if (value === null) return;
    if (typeof value === "object") return draft.warn(field, "must be a text, so it is ignored.");
    const trimmed = String(value).trim();
    if (trimmed) Object.assign(draft.agent, setting(trimmed));
  };

function checkedFlag(field: Field, draft: AgentDraft): boolean | undefined {
  const on = flagOf(field.value);
  if (on === undefined && field.value !== null) {
    draft.warn(field, `${quoted(field.value)} is not true or false, so it is ignored.`);
  }
  return on;
}

export const flag =
  (setting: ToDefinition<boolean>): FieldReader =>
  (field, draft) => {
    const on = checkedFlag(field, draft);
    if (on !== undefined) Object.assign(draft.agent, setting(on));
  };

/** Reads a flag that turns the agent off when it has the value `off`. */
export const readDisabled =
  (off: boolean): FieldReader =>
  (field, draft) => {
    const on = checkedFlag(field, draft);
    if (on !== undefined) draft.disabled = on === off;
  };

function numberOf(field: Field, draft: AgentDraft, expected: string, accepts: (value: number) => boolean) {
  const { value } = field;
  if (value === null || value === "") return undefined;
  const number = typeof value === "string" ? Number(value.replace(/^(\d),(\d\d?)$/, "$1.$2")) : value;
  if (typeof number === "number" && accepts(number)) return number;
  draft.warn(field, `${quoted(value)} is not ${expected}, so it is ignored.`);
  return undefined;
}

export const readTemperature: FieldReader = (field, draft) => {
  draft.agent.temperature = numberOf(field, draft, "a number from 0 to 2", (value) => value >= 0 && value <= 2);
};

export const readTopP: FieldReader = (field, draft) => {
  draft.agent.topP = numberOf(field, draft, "a number from 0 to 1", (value) => value >= 0 && value <= 1);
};

export const readMaxTurns: FieldReader = (field, draft) => {
  const isCount = (value: number) => Number.isSafeInteger(value) && value > 0;
  draft.agent.maxTurns = numberOf(field, draft, "a whole number above 0", isCount);
};

export const readMinutes: FieldReader = (field, draft) => {
  const expected = `a number of minutes above 0 and at most ${MAX_MINUTES}`;
  const minutes = numberOf(field, draft, expected, (value) => value > 0 && value <= MAX_MINUTES);
  draft.agent.timeoutSeconds = minutes && minutes * 60;
};

const readModelName = text((model) => ({ model: /^(inherit|default)$/i.test(model) ? undefined : model }));

/** Of a list of models to choose from, the first. */
export const readModel: FieldReader = (field, draft) =>
  readModelName(Array.isArray(field.value) ? { ...field, value: field.value[0] ?? null } : field, draft);

export const readRole: FieldReader = (field, draft) => {
  const word = keyFor(String(field.value));
  // The chat mode of Copilot's prompt files, which says nothing of who may call the agent.
  if (word === "agent") return draft.ignore(field);
  const mode = MODES.find((known) => known === meantWord(word, MODES));
  if (mode) draft.agent.mode = mode;
  if (mode !== word && field.value !== null) {
    draft.warn(field, `${quoted(field.value)} is not subagent, primary or all. It counts as ${draft.agent.mode}.`);
  }
};

export const readNicknames: FieldReader = (field, draft) => {
  const written = [field.value].flat().map((name) => (typeof name === "string" ? name.trim() : ""));
  const names = [...new Set(written.filter((name) => /^[\p{L}\p{N} _-]{1,40}$/u.test(name)))];
  if (names.length < written.length) draft.note(field, "each must be unique, and of letters, digits, spaces, - and _.");
  if (names.length > 0) draft.agent.nicknames = names;
};

export const readIsolation: FieldReader = (field, draft) => {
  if (field.value === null || flagOf(field.value) === false || field.value === "none") return;
  draft.agent.worktree = true;
  if (field.value !== "worktree") draft.warn(field, `${quoted(field.value)} is not supported. It gets a worktree.`);
};

export const readCheck: FieldReader = (field, draft) => {
  const read = text((check) => (draft.mayWiden(field, "the check", check) ? { check } : {}));
  read(field, draft);
};

export const readKind: FieldReader = (field, draft) => {
  if (field.key !== "kind" || field.value === "remote") {
    throw new SyntaxFault("it is a remote agent, and Retinue runs only local ones", lineOf(field));
  }
  if (field.value !== "local") draft.ignore(field);
};
