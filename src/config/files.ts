import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { decodeText, UTF8 } from "../base/encoding.js";
import { messageOf, RetinueError } from "../base/errors.js";
import { realPath } from "./place.js";

/** A file's text does not parse. The message gives the reason alone, and never quotes the file. */
export class SyntaxFault extends Error {
  constructor(
    message: string,
    readonly line?: number,
  ) {
    super(message);
  }
}

/** A file's text, in UTF-8 or as its byte order mark says. Bytes that do not fit become U+FFFD. */
export const readText = (path: string): string => decodeText(readFileSync(path), UTF8, { fatal: false });

export type Table = Record<string, unknown>;

export const isTable = (value: unknown): value is Table =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Date);

export const lineAt = (text: string, offset: number): number => text.slice(0, offset).split("\n").length;

/** Text pasted from a page can look right and still not parse. */
const lookAlikes = (text: string, line = 0): string =>
  /[\u00a0\u3000“”‘’]/.test(text.split("\n")[line - 1] ?? "")
    ? " (the line holds curly quotes or a no-break space)"
    : "";

let toml: typeof import("smol-toml") | undefined;

export async function parseToml(text: string): Promise<Table> {
  toml ??= await import("smol-toml");
  try {
    return toml.parse(text);
  } catch (error) {
    const reason = messageOf(error).replace(/^Invalid TOML document: |\n.*/gs, "");
    const line = error instanceof toml.TomlError ? error.line : undefined;
    throw new SyntaxFault(`not valid TOML: ${reason}${lookAlikes(text, line)}`, line);
  }
}

/** JSON, with comments and trailing commas allowed. An empty text gives `undefined`. */
export async function parseJson(text: string): Promise<unknown> {
  try {
    return JSON.parse(text);
  } catch {
    // The package's main file cannot be bundled.
    const { parse, printParseErrorCode } = await import("jsonc-parser/lib/esm/main.js");
    const faults: NonNullable<Parameters<typeof parse>[1]> = [];
    const value = parse(text, faults, { allowTrailingComma: true, allowEmptyContent: true });
    if (!faults[0]) return value;
    const reason = printParseErrorCode(faults[0].error).replace(/\B[A-Z]/g, " $&");
    const line = lineAt(text, faults[0].offset);
    throw new SyntaxFault(`not valid JSON: ${reason.toLowerCase()}${lookAlikes(text, line)}`, line);
  }
}

/** Throws if an object in a JSON text has one key twice. */
export async function refuseRepeatedKeys(text: string): Promise<void> {
  const { visit } = await import("jsonc-parser/lib/esm/main.js");
  const open: Set<string>[] = [];
  visit(text, {
    onObjectBegin: () => void open.push(new Set()),
    onObjectEnd: () => void open.pop(),
    onObjectProperty(key, offset) {
      if (open.at(-1)?.has(key)) throw new SyntaxFault("this key is written twice in one object", lineAt(text, offset));
      open.at(-1)?.add(key);
    },
  });
}

/** Replaces one of the user's files whole or not at all. A link into a dotfiles folder stays a link. */
export function replaceFile(path: string, text: string, mode = 0o600): void {
  const target = realPath(path);
  const draft = `${target}.${randomUUID()}.tmp`;
  try {
    mkdirSync(dirname(target), { recursive: true, mode: 0o700 });
    try {
      writeFileSync(draft, text, { mode, flush: true });
      renameSync(draft, target);
    } finally {
      rmSync(draft, { force: true });
    }
  } catch (cause) {
    const remedy = "Make its folder writable, or set RETINUE_HOME to one that is.";
    throw new RetinueError("invalid_config", `Cannot write ${path} (${messageOf(cause)}). ${remedy}`, { cause });
  }
}
