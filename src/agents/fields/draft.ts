import { oneLine } from "../../base/text.js";
import type { Rule } from "../../policy/rules.js";
import { type AgentDefinition, fits } from "../definition.js";
import type { Dialect } from "../dialects/dialect.js";
import type { FileAccess } from "../file-access.js";
import { type Field, labelOf, lineOf } from "../source.js";
import { meantTool, READING_TOOLS, withSamePower } from "./tool-names.js";

/** Gives one field its meaning. */
export type FieldReader = (field: Field, draft: AgentDraft) => void;

export const quoted = (value: unknown): string =>
  typeof value === "object" && value !== null ? "a list or table" : `"${oneLine(String(value), 60)}"`;

/** `true` and `false`, however they are spelt. */
export function flagOf(value: unknown): boolean | undefined {
  const word = typeof value === "object" ? "" : String(value).trim();
  return /^(true|yes|on|1)$/i.test(word) ? true : /^(false|no|off|0)$/i.test(word) ? false : undefined;
}

/** An agent while its fields are being read. Restrictions add up: none undoes another. */
export class AgentDraft {
  /** Settled at the end, since their order may matter. */
  readonly switches: { name: string; on: boolean }[] = [];
  readonly rules: { rule: Rule; field: Field }[] = [];
  disabled = false;

  constructor(
    readonly agent: AgentDefinition,
    readonly dialect: Dialect,
    readonly access: FileAccess,
    /** Of all its fields, read or not. */
    readonly keys: readonly string[],
  ) {}

  warn(field: Field, message: string): void {
    this.access.report(field, `${oneLine(labelOf(field))}: ${message}`);
  }

  note(field: Field, message: string): void {
    this.access.report(field, `${oneLine(labelOf(field))}: ${message}`, { minor: true });
  }

  ignore(field: Field): void {
    this.note(field, "is not supported, and has no effect.");
  }

  mayWiden(field: Field, what: string, value: unknown): boolean {
    return this.access.mayWiden(field.file, `${what} of ${this.agent.name}`, value, lineOf(field));
  }

  keepOnly(tools: string[]): void {
    const before = this.agent.tools;
    const within = (list: string[]) => (tool: string) => list.some((pattern) => fits(pattern, tool));
    const kept = before ? [...before.filter(within(tools)), ...tools.filter(within(before))] : tools;
    this.agent.tools = [...new Set(kept)];
  }

  takeAway(tools: string[]): void {
    if (tools.length === 0) return;
    this.agent.withoutTools = [...new Set([...(this.agent.withoutTools ?? []), ...withSamePower(tools)])];
  }

  /** Adds rules as a layer of their own, so that nothing else in the file can lift them. */
  restrict(field: Field, rules: Rule[]): void {
    if (rules.length > 0) this.agent.layers.push({ source: field.file.path, rules });
  }

  /** Denies every subject of `key` but these. */
  allowOnly(field: Field, key: string, patterns: string[]): void {
    if (patterns.includes("*")) return;
    const allowed = patterns.map((pattern): Rule => ({ key, pattern, action: "allow" }));
    this.restrict(field, [{ key, pattern: "*", action: "deny" }, ...allowed]);
  }

  /** For a restriction whose meaning is unknown. */
  confine(field: Field, why: string): void {
    this.keepOnly(READING_TOOLS);
    this.agent.sandbox = "read-only";
    this.warn(field, `${why}, so the agent keeps only the reading tools.`);
  }

  /** A name in a restriction, and beside it the name that it may be a misspelling of. */
  restrictedNames(field: Field, name: string): string[] {
    const meant = meantTool(name);
    if (!meant) return [name];
    this.warn(field, `${quoted(name)} is no known tool, so it is taken to mean "${meant}".`);
    return [name, meant];
  }
}
