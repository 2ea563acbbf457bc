// Which encoding a project names for a file: in Retinue's config, else in .editorconfig, else in .gitattributes.
import { createRequire } from "node:module";
import { dirname, join, relative } from "node:path";
import type picomatch from "picomatch";
import { decodeText, UTF8 } from "../base/encoding.js";
import { isInside } from "../base/paths.js";
import { readText } from "../config/files.js";
import type { Config } from "../config/settings.js";
import { look } from "./disk.js";

const MOST_FILE_BYTES = 256 * 1024;

/** Matching time grows by a power of the name's length with each one. */
const MOST_STARS = 6;

interface Rule {
  folder: string;
  glob: string;
  /** Absent where a rule takes back an earlier one. */
  name: string | undefined;
  matches?: (path: string) => boolean;
}

/** In each list, the last rule that matches wins. */
type FolderRules = { editorconfig: Rule[]; gitattributes: Rule[] };

function linesOf(path: string): string[] {
  const stats = look(path);
  if (!stats?.isFile() || stats.size > MOST_FILE_BYTES) return [];
  try {
    return readText(path)
      .split(/\r\n?|\n/)
      .map((line) => line.trim());
  } catch {
    return [];
  }
}

function editorconfigIn(folder: string, above: Rule[]): Rule[] {
  let rules = above;
  let glob: string | undefined;
  for (const line of linesOf(join(folder, ".editorconfig"))) {
    glob = /^\[(.+)\]\s*(?:[#;].*)?$/.exec(line)?.[1] ?? glob;
    if (glob === undefined && /^root\s*=\s*true/i.test(line)) rules = [];
    const charset = /^charset\s*=\s*"?([\w-]+)/i.exec(line)?.[1]?.toLowerCase();
    if (!glob || !charset) continue;
    // Editors write a byte order mark for these, which git forbids under the same names.
    const name = charset === "unset" ? undefined : charset.replace(/^utf-16[lb]e$/, "$&-bom");
    rules = [...rules, { folder, glob: glob.replace(/\*\*(?=[^/])/g, "**/*"), name }];
  }
  return rules;
}

const gitattributesIn = (folder: string): Rule[] =>
  linesOf(join(folder, ".gitattributes")).flatMap((line) => {
    const [, quoted, bare, attributes = ""] = /^(?:"([^"]+)"|([^#\s]\S*))(\s.*)$/.exec(line) ?? [];
    const set = /\s[-!]?working-tree-encoding(?:=(\S+))?/.exec(attributes) ?? /\sencoding=(\S+)/.exec(attributes);
    return set ? [{ folder, glob: quoted ?? (bare as string), name: set[1] }] : [];
  });

function matches(rule: Rule, path: string): boolean {
  const { folder, glob } = rule;
  if (!isInside(folder, path) || glob.split(/[/,]/).some((name) => name.split(/\*+/).length > MOST_STARS)) return false;
  if (glob === "*") return true;
  if (!rule.matches) {
    const matcherOf: typeof picomatch = createRequire(import.meta.url)("picomatch");
    rule.matches = matcherOf(glob.includes("/") ? glob.replace(/^\//, "") : `**/${glob}`, { dot: true });
  }
  return rule.matches(relative(folder, path));
}

/** It remembers what it has read, so make one for each piece of work. */
export class Encodings {
  readonly #configured: Rule[];
  readonly #folders = new Map<string, FolderRules>();

  constructor(
    private readonly root: string,
    { encoding = {} }: Pick<Config, "encoding"> = {},
  ) {
    const byGlob = typeof encoding === "string" ? { "*": encoding } : encoding;
    this.#configured = Object.entries(byGlob).map(([glob, name]) => ({ folder: root, glob, name }));
  }

  /** For a real path. Nothing means UTF-8. */
  of(path: string): string | undefined {
    const lists = this.#listsFor(dirname(path));
    // Most projects name only UTF-8, which needs no matching.
    if (lists.every((rules) => rules.every(({ name = UTF8 }) => name === UTF8))) return undefined;
    return lists.map((rules) => rules.findLast((rule) => matches(rule, path))?.name).find(Boolean);
  }

  /** All that are named for files in a folder, by it or from above. */
  namedAt(folder: string): string[] {
    return this.#listsFor(folder).flatMap((rules) => rules.flatMap(({ name }) => name ?? []));
  }

  /** The text of a file's bytes. Throws an `EncodingError`. */
  decode(path: string, bytes: Buffer): string {
    return decodeText(bytes, this.of(path));
  }

  #listsFor(folder: string): Rule[][] {
    const { editorconfig, gitattributes } = this.#rulesOf(folder);
    return [this.#configured, editorconfig, gitattributes];
  }

  #rulesOf(folder: string): FolderRules {
    if (!isInside(this.root, folder)) return { editorconfig: [], gitattributes: [] };
    let rules = this.#folders.get(folder);
    if (!rules) {
      const above = folder === this.root ? undefined : this.#rulesOf(dirname(folder));
      rules = {
        editorconfig: editorconfigIn(folder, above?.editorconfig ?? []),
        gitattributes: [...(above?.gitattributes ?? []), ...gitattributesIn(folder)],
      };
      this.#folders.set(folder, rules);
    }
    return rules;
  }
}
