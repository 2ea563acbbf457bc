// One settings file of another tool, and what can come of it.
import { basename, relative } from "node:path";
import { messageOf } from "../../base/errors.js";
import { literalPattern } from "../../policy/path-rules.js";
import type { Layer, Place } from "../../policy/rules.js";
import type { Notice } from "../../protocol/events.js";
import { isTable, parseJson, parseToml, refuseRepeatedKeys, SyntaxFault, type Table } from "../files.js";
import type { HookBlock } from "../hook-blocks.js";
import type { Settings } from "../settings.js";
import { fatalNotice, lineOfKey, readSettingsFile } from "../sources.js";
import type { Location } from "./location.js";

/** What carries over from one file. Trust is settled afterwards. */
export interface Imported extends Pick<Settings, "agents" | "mcp_servers"> {
  /** Those of its servers that the user keeps for this project alone. */
  localServers?: string[];
  /** They can only narrow, so they need no trust. */
  layers?: Omit<Layer, "source">[];
  /** The key that asks for a mode in which nothing is written. */
  readOnly?: string;
  hooks?: Pick<HookBlock, "tool" | "hooks">;
  /** It turns off all of its tool's hooks. */
  disablesHooks?: boolean;
  /** Switches, by `PLUGIN@MARKET`. */
  plugins?: Table;
  /** More names for a folder's instruction file, and paths or globs of further ones. */
  instructionNames?: string[];
  instructionFiles?: string[];
  /** Paths of further ignore files. */
  ignoreFiles?: string[];
  /** Commands that are written in the file itself, by name. */
  commands?: Table;
}

export type Adapter = (file: SettingsFile) => Imported;

const keyFor = (written: string): string => written.toLowerCase().replace(/[\s_"-]/g, "");

export const wordOf = (value: unknown): string =>
  String(value ?? "")
    .normalize("NFKC")
    .toLowerCase()
    .replace(/\P{L}/gu, "");

const WRITING_MODE =
  /^(default|manual|acceptedits|auto|autoedit|dontask|delegate|bypasspermissions|yolo|workspacewrite|dangerfullaccess)$/;

export class SettingsFile {
  readonly name: string;
  readonly #asked = new Set(["$schema", "version"]);

  constructor(
    readonly location: Location,
    readonly place: Place,
    readonly text: string,
    readonly data: Table,
    private readonly notices: Notice[],
  ) {
    this.name = basename(location.path);
  }

  /** The pattern at which relative paths in its rules start. */
  get base(): string {
    return `./${literalPattern(relative(this.place.root, this.location.level))}`.replace(/\/$/, "");
  }

  /** The value at a dotted key, in whatever case or spelling: a restriction must not be lost to `Deny`. */
  get(dottedKey: string): unknown {
    const keys = (dottedKey.match(/"[^"]*"|[^.]+/g) ?? []).map(keyFor);
    this.#asked.add(keys[0] as string);
    return keys.reduce<unknown>(
      (table, key) =>
        isTable(table) ? Object.entries(table).find(([written]) => keyFor(written) === key)?.[1] : undefined,
      this.data,
    );
  }

  /** The first of these keys that is set to `word`. */
  keySetTo(word: string, ...dottedKeys: string[]): string | undefined {
    return dottedKeys.find((key) => wordOf(this.get(key)) === wordOf(word));
  }

  /** The first of these keys whose mode writes nothing. One that is not known may be such a mode, and counts as one. */
  readOnlyKey(...dottedKeys: string[]): string | undefined {
    return dottedKeys.find((key) => {
      const mode = wordOf(this.get(key));
      if (mode === "" || WRITING_MODE.test(mode)) return false;
      if (!/^(plan|readonly)$/.test(mode))
        this.report(key.split("."), `${key} is not a known mode, so it counts as read-only.`);
      return true;
    });
  }

  /** The items at all of these keys. One item needs no brackets. */
  list(...dottedKeys: string[]): unknown[] {
    return dottedKeys.flatMap((key) => this.get(key) ?? []);
  }

  texts(...dottedKeys: string[]): string[] {
    return this.list(...dottedKeys).filter((item) => typeof item === "string");
  }

  table(dottedKey: string): Table | undefined {
    const value = this.get(dottedKey);
    if (value == null || isTable(value)) return value ?? undefined;
    throw this.fault(dottedKey, `${dottedKey} must be an object`);
  }

  report(keys: string[], message: string): void {
    this.notices.push({ path: this.location.path, line: lineOfKey(this.text, keys), message });
  }

  fault(dottedKey: string, message: string): SyntaxFault {
    return new SyntaxFault(message, lineOfKey(this.text, dottedKey.split(".")));
  }

  /** The top-level keys that no adapter has asked for. */
  get unusedKeys(): string[] {
    return Object.keys(this.data).filter((key) => !this.#asked.has(keyFor(key)));
  }
}

const RESTRICTING =
  /\bask\b|ask_user|forbidden|\bplan\b|read.?only|untrusted|exclude|core.?tools|"core"|"(?:tools|permission)"|prefix_rule|pretooluse|permissionrequest|userpromptsubmit|\bbefore[a-z]+"/i;

/** What would be lost with a file that cannot be read, if that might be a restriction. */
function restrictionIn(path: string, text: string | undefined): string | undefined {
  if (/(mcp[\w-]*|\.claude|installed_plugins)\.json$/.test(path)) return undefined;
  if (text === undefined) return "It may hold restrictions";
  if (/deny/i.test(text)) return "Its deny rules would be lost";
  const isCutShort = /"(permissions|hooks)"/i.test(text) && text.split("{").length > text.split("}").length;
  const namesHooks = path.endsWith("/plugin.json") && text.includes('"hooks"');
  return RESTRICTING.test(text) || isCutShort || namesHooks ? "Its restrictions would be lost" : undefined;
}

/** Text that was copied from a page with its code fence. The lines keep their numbers. */
const unfenced = (text: string): string =>
  /^\s*```/.test(text)
    ? text
        .replace(/```\w*/, "")
        .trimEnd()
        .replace(/```$/, "")
    : text;

const RESTRICTING_KEY = /"(?:(?:permissions?|deny|ask|exclude|PreToolUse|BeforeTool)"(?=\s*:)|hooks"(?=\s*:\s*\{))/g;

/** Of a key that is written twice, as when two snippets are pasted in, JSON keeps only the last. */
function mayRepeatRestriction(text: string): boolean {
  const keys = text.match(RESTRICTING_KEY) ?? [];
  return new Set(keys).size < keys.length;
}

async function tableIn(path: string, text: string): Promise<Table> {
  if (path.endsWith(".rules")) return {};
  const data = (await (path.endsWith(".toml") ? parseToml(text) : parseJson(text))) ?? {};
  if (!isTable(data)) throw new SyntaxFault("not a JSON object", 1);
  if (!path.endsWith(".toml") && mayRepeatRestriction(text)) await refuseRepeatedKeys(text);
  return data;
}

/** Claude Code keeps its history there too. */
const STATE_FILE_MEGABYTES = 100;

/**
 * Reads a file with `read`. A broken one costs a notice. But going on without a restriction would allow what its author
 * forbade, so the notice of one that may hold any is a `FatalNotice`.
 */
export async function withSettingsFile<Result>(
  location: Location,
  place: Place,
  notices: Notice[],
  read: (file: SettingsFile) => Result,
): Promise<Result | undefined> {
  const { path } = location;
  let text: string | undefined;
  try {
    text = readSettingsFile(path, path.endsWith("/.claude.json") ? STATE_FILE_MEGABYTES : undefined);
    return text === undefined
      ? undefined
      : read(new SettingsFile(location, place, text, await tableIn(path, unfenced(text)), notices));
  } catch (error) {
    const loss = restrictionIn(path, text);
    const line = error instanceof SyntaxFault ? error.line : undefined;
    notices.push(
      loss ? fatalNotice(path, error, loss) : { path, line, message: `This file is ignored: ${messageOf(error)}.` },
    );
  }
}
