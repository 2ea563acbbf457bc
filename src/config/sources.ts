// Retinue's own settings, read and checked.
import { existsSync, statSync } from "node:fs";
import { messageOf, RetinueError } from "../base/errors.js";
import { inert, meantWord } from "../base/text.js";
import { KEYED_TOOLS, keyOf, type Layer, PERMISSION_KEYS, rulesOf } from "../policy/rules.js";
import type { Notice } from "../protocol/events.js";
import { lineAt, parseToml, readText, SyntaxFault } from "./files.js";
import { checkSettings, dotted, type Problem } from "./schema.js";
import type { Settings } from "./settings.js";

/** One layer of settings. `name` is a file's path, or a phrase. */
export interface SettingsSource {
  name: string;
  settings: Settings;
  text?: string;
  /** Rules that another tool's file holds. */
  layers?: Layer[];
}

/** Nothing when the file is absent. A link to a device or a pipe must not hang the start. */
export function readSettingsFile(path: string, megabytes = 4): string | undefined {
  if (!existsSync(path)) return undefined;
  const stats = statSync(path);
  if (!stats.isFile()) throw new SyntaxFault("not a file");
  if (stats.size > megabytes * 2 ** 20)
    throw new SyntaxFault(`larger than ${megabytes} MB, the limit for a settings file`);
  const text = readText(path);
  // In a comment, a byte that is not UTF-8 does no harm.
  if (/\0|^[^#\n]*\uFFFD/m.test(text)) throw new SyntaxFault("not UTF-8 text (save it as UTF-8)");
  return text;
}

/** The parsers keep no positions, so each part of the path is looked for after the one before. */
export function lineOfKey(text: string, path: string[]): number | undefined {
  const code = text.replace(/^[ \t]*(#|\/\/).*/gm, "");
  let offset: number | undefined;
  for (const key of path) {
    const escaped = key.replace(/\W/g, "\\$&");
    const pattern = new RegExp(`(?<=^|[\\s.[{,])["']?${escaped}["']?[ \\t]*[.=:\\]]`, "gm");
    pattern.lastIndex = offset === undefined ? 0 : offset + 1;
    offset = pattern.exec(code)?.index ?? offset;
  }
  return offset === undefined ? undefined : lineAt(code, offset);
}

const located = (name: string, line: number | undefined, message: string): string =>
  inert(`${name}${line ? `:${line}` : ""}: ${message}`);

export function invalid({ name, text }: Pick<SettingsSource, "name" | "text">, problems: Problem[]): RetinueError {
  const lines = problems
    .slice(0, 10)
    .map(({ path, message }) => located(name, lineOfKey(text ?? "", path), `${dotted(path)} ${message}`));
  return new RetinueError("invalid_config", lines.join("\n"));
}

/** About a broken file that may hold a restriction. */
export interface FatalNotice extends Notice {
  error: RetinueError;
}

export const isFatal = (notice: Notice): notice is FatalNotice => "error" in notice;

/** A file that cannot be read or parsed. */
function unreadable(path: string, cause: unknown, remedy: string): RetinueError {
  const line = cause instanceof SyntaxFault ? cause.line : undefined;
  return new RetinueError("invalid_config", located(path, line, `${messageOf(cause)}. ${remedy}`), { cause });
}

/** `loss` says what going on without the file would mean. */
export function fatalNotice(path: string, cause: unknown, loss: string): FatalNotice {
  const remedy = `${loss}, so correct the file or remove it.`;
  const line = cause instanceof SyntaxFault ? cause.line : undefined;
  const message = `${messageOf(cause)}. ${remedy} No run starts until then.`;
  return { path, line, message, error: unreadable(path, cause, remedy) };
}

const KNOWN_KEYS = [...PERMISSION_KEYS, ...KEYED_TOOLS, "run_script", "save_memory", "todo_write", "ask_user"];
const OTHER_NAMES = new Map([
  ["shell", "bash"],
  ["write", "edit"],
  ["grep", "search_file_content"],
  ["list", "list_directory"],
  ["agent", "task"],
]);

/** Any tool's name can be a key, so a slip of the pen would otherwise be a rule that never applies. */
function misspeltKeys({ permission = {} }: Settings): Problem[] {
  return Object.keys(permission).flatMap((key) => {
    if (KNOWN_KEYS.includes(key)) return [];
    const path = ["permission", key];
    if (/[\s/(]|^[.~]|^\*\./.test(key)) {
      return { path, message: "is not a tool. Patterns go under a tool's table, such as [permission.bash]." };
    }
    if (key.includes("*")) return [];
    const lower = key.toLowerCase();
    const meant = OTHER_NAMES.get(lower) ?? meantWord(lower, KNOWN_KEYS);
    return meant ? { path, message: `is not a tool. Did you mean "${meant}"?` } : [];
  });
}

/** Such a rule looks right and never matches. */
const pastedPatterns = ({ permission = {} }: Settings): Problem[] =>
  rulesOf(permission)
    .filter(({ key, pattern, action }) => keyOf(key) === "bash" && action !== "allow" && pattern.includes("\u00a0"))
    .map(({ key, pattern }) => ({ path: ["permission", key, pattern], message: "holds a no-break space. Retype it." }));

export function givenSource(name: string, raw: object, text?: string): SettingsSource {
  const { settings, problems } = checkSettings(raw);
  // A host program's own tools may have any name.
  if (text !== undefined) problems.push(...misspeltKeys(settings), ...pastedPatterns(settings));
  if (problems.length > 0) throw invalid({ name, text }, problems);
  return { name, settings, text };
}

export async function ownSource(path: string): Promise<SettingsSource | undefined> {
  try {
    const text = readSettingsFile(path);
    return text === undefined ? undefined : givenSource(path, await parseToml(text), text);
  } catch (error) {
    throw error instanceof RetinueError ? error : unreadable(path, error, "Correct the file, or remove it.");
  }
}
