// What is known of an agent file before its fields are given a meaning.

import { isTable, lineAt, parseJson, parseToml, type Table } from "../config/files.js";
import type { Location } from "../config/imports/location.js";
import type { Notice } from "../protocol/events.js";

export interface AgentNotice extends Notice {
  /** Nothing came of the file. */
  unloaded?: boolean;
  /** Shown only by `retinue agents check`, which does not fail on it. */
  minor?: boolean;
  /** The file needs correcting, so `check` fails. One that is overridden or waits for trust does not. */
  fault?: boolean;
}

export type Level = Pick<AgentNotice, "minor" | "fault">;

export interface SourceFile {
  path: string;
  origin: "project" | "user";
  /** With LF line endings. */
  text: string;
  /** Where it was found, unless another file points at it. */
  location?: Location;
}

/** One setting, out of whatever tables its dialect keeps it in. */
export interface Field {
  /** What it means; see `keyFor`. */
  key: string;
  /** The keys that lead to it, as written. */
  trail: readonly string[];
  value: unknown;
  file: SourceFile;
  /** It comes from settings that hold for all of a tool's agents. */
  shared?: boolean;
  /** It stands in a table where its own tool would not see it. */
  misplaced?: boolean;
}

/** The most settings, rules and names that one agent may have. */
export const MAX_VALUES = 2000;

/** The same few keys and tool names come up in every file. */
const knownKeys = new Map<string, string>();

/** `maxTurns`, `max_turns` and `Max-Turns` are one key. */
export function keyFor(written: string): string {
  let key = knownKeys.get(written);
  if (key === undefined) {
    key = written.toLowerCase().replace(/[\s_-]/g, "");
    if (knownKeys.size < 500 && written.length < 50) knownKeys.set(written, key);
  }
  return key;
}

export const fieldsOf = (
  entries: [string, unknown][],
  file: SourceFile,
  trail: readonly string[] = [],
  shared?: boolean,
): Field[] =>
  entries.map(([written, value]) => ({
    key: keyFor(written),
    trail: trail.length === 0 ? [written] : [...trail, written],
    value,
    file,
    shared,
  }));

/** The fields within a field that holds a table. */
export const partsOf = ({ value, file, trail, shared }: Field): Field[] =>
  isTable(value) ? fieldsOf(Object.entries(value), file, trail, shared) : [];

export const writtenKey = (field: Field): string => field.trail.at(-1) ?? "";

export const labelOf = (field: Field): string => field.trail.join(".");

/** The last text that `fields` give for `key`. */
export function textFor(fields: readonly Field[], key: string): string | undefined {
  const value = fields.findLast((field) => field.key === key)?.value;
  return typeof value === "string" || typeof value === "number" ? String(value).trim() || undefined : undefined;
}

/** Stops counting at the limit, because YAML's aliases can make a few lines stand for billions of values. */
export function hasTooManyValues(fields: readonly Field[]): boolean {
  const values = fields.map(({ value }) => value);
  for (const value of values) {
    if (values.length > MAX_VALUES) return true;
    if (typeof value === "object" && value !== null) values.push(...Object.values(value).slice(0, MAX_VALUES));
  }
  return false;
}

/** Follows a field's keys through the text, since the parsers keep no positions. */
export function lineOf({ file: { text }, trail }: Field): number {
  const isKeyAt = (at: number, key: string) =>
    /(^|[\n{[.,])[ \t]*["']?$/.test(text.slice(Math.max(0, at - 40), at)) &&
    /^["']?[ \t]*[:：=.\]]/.test(text.slice(at + key.length, at + key.length + 40));
  let offset = 0;
  for (const key of trail.filter(Boolean)) {
    let at = text.indexOf(key, offset);
    while (at >= 0 && !isKeyAt(at, key)) at = text.indexOf(key, at + 1);
    if (at >= 0) offset = at;
  }
  return lineAt(text, offset);
}

/** Mends what TOML forbids: `"\$\{task\}"` from Codely's manual, and the no-break spaces of a web page around a key. */
const mend = (text: string): string =>
  text
    .replace(/\\\$\\?\{([^\\{}]*)\\?\}/g, "$${$1}")
    .replace(/^[\w \u00a0.-]*=[ \u00a0]*/gm, (start) => start.replaceAll("\u00a0", " "));

export async function tomlFields(file: SourceFile): Promise<Field[]> {
  let data: Table;
  try {
    data = await parseToml(file.text);
  } catch {
    data = await parseToml(mend(file.text));
  }
  // Object.entries is several times slower on the parser's tables.
  return fieldsOf(
    Object.keys(data).map((key) => [key, data[key]]),
    file,
  );
}

export async function jsonFields(file: SourceFile): Promise<Field[]> {
  const data = await parseJson(file.text);
  return isTable(data) ? fieldsOf(Object.entries(data), file) : [];
}
