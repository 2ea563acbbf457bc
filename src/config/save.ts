// Adds to the user's config.toml as a person would, leaving the rest of the text as it is.
import { readFileSync, statSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { RetinueError } from "../base/errors.js";
import type { Place } from "../policy/rules.js";
import { isTable, parseToml, replaceFile, type Table } from "./files.js";
import { isDefinition, merge } from "./merge.js";
import { userConfigOf } from "./place.js";
import { dotted } from "./schema.js";
import type { McpServerSettings, ProviderSettings } from "./settings.js";
import { givenSource, ownSource } from "./sources.js";

type KeyEdit = [path: string[], value: unknown];

/** A value on one line. */
function inline(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  if (!isTable(value)) return JSON.stringify(value).replaceAll("\x7f", "\\u007f");
  return `{ ${Object.entries(value)
    .map(([key, inner]) => `${dotted([key])} = ${inline(inner)}`)
    .join(", ")} }`;
}

const valueAt = (data: unknown, path: string[]): unknown =>
  path.reduce((table, key) => (isTable(table) && Object.hasOwn(table, key) ? table[key] : undefined), data);

function withValue(data: unknown, [key, ...rest]: string[], value: unknown): unknown {
  if (key === undefined) return value;
  // `bash = "ask"` is short for a table with the one pattern `*`.
  const table = typeof data === "string" ? { "*": data } : (data as Table | undefined);
  return { ...table, [key]: withValue(valueAt(table, [key]), rest, value) };
}

const STRING = String.raw`"(?:[^"\\\n]|\\.)*"|'[^'\n]*'`;
const KEY = String.raw`(?:[\w.\t -]|${STRING})+?`;
const HEADER = new RegExp(String.raw`^[\t ]*\[${KEY}\][^\r\n]*`, "gm");
const ASSIGNMENT = new RegExp(String.raw`^(${KEY}=[\t ]*)((?:${STRING}|[^#"'\r\n])*?)(?=[\t ]*(?:#|$))`, "gm");

/** The path of the key or header that `line` opens with. */
async function pathIn(line: string): Promise<string[]> {
  const path: string[] = [];
  let data: unknown = await parseToml(line).catch(() => ({}));
  while (isTable(data) && Object.keys(data).length > 0) {
    path.push(...Object.keys(data));
    [data] = Object.values(data);
  }
  return path;
}

/** The edits that might make the change, the most natural first. TOML has several ways to write one table. */
async function* editsOf(text: string, path: string[], wanted: unknown, newline: string): AsyncGenerator<string> {
  const leads = (prefix: string[]) => prefix.every((key, index) => key === path[index]);
  const entry = (depth: number) => `${dotted(path.slice(depth))} = ${inline(valueAt(wanted, path))}`;
  const tables = [{ path: [] as string[], start: 0 }];
  for (const { 0: line, index } of text.matchAll(HEADER))
    tables.push({ path: await pathIn(line), start: index + line.length });

  const insertions: string[] = [];
  for (const [position, table] of tables.entries()) {
    if (!leads(table.path)) continue;
    const body = text.slice(table.start, tables[position + 1]?.start);
    for (const { 0: whole, 1: head, index } of body.matchAll(ASSIGNMENT)) {
      const key = [...table.path, ...(await pathIn(`${head}0`))];
      if (!leads(key)) continue;
      const start = table.start + index;
      yield text.slice(0, start) + head + inline(valueAt(wanted, key)) + text.slice(start + whole.length);
    }
    const line = table.start > 0 ? newline + entry(table.path.length) : entry(0) + newline;
    insertions.unshift(text.slice(0, table.start) + line + text.slice(table.start));
    if (table.path.length === path.length - 1) yield insertions[0] as string;
  }
  const gap = text === "" ? "" : newline.repeat(text.endsWith("\n") ? 1 : 2);
  yield `${text}${gap}[${dotted(path.slice(0, -1))}]${newline}${entry(path.length - 1)}${newline}`;
  yield* insertions;
}

/** The text without the tables and the one-line assignments at or below `path`. Comments above the next table stay. */
async function without(text: string, path: string[]): Promise<string> {
  const isBelow = (key: string[]) => path.every((part, index) => key[index] === part);
  const kept: string[] = [];
  let table: string[] = [];
  for (const line of text.split(/(?<=\n)/)) {
    if (line.match(HEADER)) table = await pathIn(line).then((header) => (header.length > 0 ? header : table));
    const [assignment] = line.matchAll(ASSIGNMENT);
    const key = assignment ? [...table, ...(await pathIn(`${assignment[1]}0`))] : table;
    if (!isBelow(key) || /^\s*#/.test(line)) kept.push(line);
  }
  return kept.join("");
}

/** Without prototypes, which the parser's tables lack. */
const plain = (data: unknown) => JSON.parse(JSON.stringify(data));

/** An edit is taken only if the text then means what it did before, with this one change. */
async function changed(text: string, [path, value]: KeyEdit, file: string): Promise<string> {
  const wanted = plain(withValue(await parseToml(text), path, value));
  if (value === undefined) {
    const edit = await without(text, path);
    // The table that held it may have gone too.
    const left = await parseToml(edit).then(
      (data) => plain(withValue(data, path.slice(0, -1), valueAt(data, path.slice(0, -1)) ?? {})),
      () => undefined,
    );
    if (isDeepStrictEqual(left, wanted)) return edit;
    throw new RetinueError(
      "invalid_config",
      `${file} is laid out in a way that Retinue cannot edit. Delete ${dotted(path)} in it.`,
    );
  }
  for await (const edit of editsOf(text, path, wanted, text.includes("\r\n") ? "\r\n" : "\n")) {
    if (isDeepStrictEqual(await parseToml(edit).then(plain, () => undefined), wanted)) return edit;
  }
  const message = `${file} is laid out in a way that Retinue cannot add to. Set ${dotted(path)} = ${inline(value)} in it.`;
  throw new RetinueError("invalid_config", message);
}

async function save(place: Place, changes: KeyEdit[]): Promise<void> {
  const file = userConfigOf(place);
  const bytesNow = () => (statSync(file, { throwIfNoEntry: false }) ? readFileSync(file) : Buffer.alloc(0));
  const before = bytesNow();
  const original = (await ownSource(file))?.text ?? "";
  const mark = before.toString().startsWith("\uFEFF") ? "\uFEFF" : "";
  if (bytesNow().equals(before) && !before.equals(Buffer.from(mark + original))) {
    throw new RetinueError(
      "invalid_config",
      `${file} is not UTF-8, so adding to it would damage it. Save it as UTF-8.`,
    );
  }
  let text = original;
  for (const change of changes) text = await changed(text, change, file);
  merge({}, givenSource(file, await parseToml(text), text));
  // Another save, or the person's editor, got there first.
  if (!bytesNow().equals(before)) return save(place, changes);
  replaceFile(file, mark + text, statSync(file, { throwIfNoEntry: false })?.mode);
}

/** Allows each pattern from now on, in every workspace. */
export const saveRules = (place: Place, rules: readonly { key: string; pattern: string }[]): Promise<void> =>
  save(
    place,
    rules.map(({ key, pattern }) => [["permission", key, pattern], "allow"]),
  );

async function ownServer(place: Place, name: string): Promise<McpServerSettings | undefined> {
  const data = await parseToml((await ownSource(userConfigOf(place)))?.text ?? "");
  return valueAt(data, ["mcp_servers", name]) as McpServerSettings | undefined;
}

export async function saveServer(place: Place, name: string, settings: McpServerSettings): Promise<void> {
  const own = await ownServer(place, name);
  if (isDefinition(own)) {
    const remedy = `Choose another name, or first run: retinue mcp remove ${name}`;
    throw new RetinueError("invalid_usage", `Your config has a server named ${name} already. ${remedy}`);
  }
  // Each key goes in at the top of its table.
  const fields = Object.entries(plain({ ...settings, ...(own?.enabled === false && { enabled: true }) })).reverse();
  await save(
    place,
    fields.map(([key, value]): KeyEdit => [["mcp_servers", name, key], value]),
  );
}

/** A server that the user's config does not define is another file's, which is not Retinue's to edit. */
export async function removeServer(place: Place, name: string): Promise<"removed" | "turned off"> {
  const isOwn = isDefinition(await ownServer(place, name));
  await save(place, [isOwn ? [["mcp_servers", name], undefined] : [["mcp_servers", name, "enabled"], false]]);
  return isOwn ? "removed" : "turned off";
}

export interface FirstSetup {
  model: string;
  provider?: { name: string } & Partial<Pick<ProviderSettings, "base_url" | "api_key_env" | "api">>;
}

/** Keeps the answers given at the first start. */
export function saveSetup(place: Place, { model, provider }: FirstSetup): Promise<void> {
  const { name = "", ...fields } = provider ?? {};
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  return save(place, [[["model"], model], ...given.map(([key, value]): KeyEdit => [["providers", name, key], value])]);
}
