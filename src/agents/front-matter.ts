// Front matter as people write it, which in one file of fifteen is not valid YAML.
import matter from "gray-matter";
import { messageOf } from "../base/errors.js";
import { isTable, lineAt, SyntaxFault } from "../config/files.js";
import { isKnownKey, isRestriction } from "./fields/vocabulary.js";
import { keyFor } from "./source.js";

export interface FrontMatter {
  entries: [key: string, value: unknown][];
  body: string;
}

/** One key, with the lines that belong to it. The first is what follows its colon. */
interface Block {
  key: string;
  indent: number;
  line: number;
  lines: string[];
}

// The YAML engine alone: gray-matter's front door lets the file choose the language, and one of them is JavaScript.
const { parse: parseYaml } = (matter as unknown as { engines: { yaml: { parse(text: string): unknown } } }).engines
  .yaml;

/** Blank lines, comments and a title may come first. */
const OPENING = /^(?:[ \t]*(?:#[^\n]*|<!--(?:(?!-->)[\s\S]){0,2000}-->[ \t]*)?\n){0,20}[ \t]*-{3,}[ \t]*(\w*)[ \t]*\n/;
const CLOSING = /^ ?-{3,}[ \t]*$/m;
const KEY_LINE = /^( *)(["']?)(\p{L}[\p{L}\p{N}_ -]{0,40}?)\2 *[:：](.*)$/u;
/** What the examples in a description begin their lines with. */
const DIALOGUE = new Set(["user", "assistant", "context", "commentary", "example", "examples"]);

const isProse = (key: string): boolean => keyFor(key) === "description";

/** Mends what is never meant: tabs or wide spaces for indentation, `bash:false`, and a bare `*`. */
const tidy = (yaml: string): string =>
  yaml
    .replace(/[\u00a0\u3000]/g, " ")
    .replace(/^ *\t[ \t]*/gm, (indent) => indent.replaceAll("\t", "  "))
    .replace(/^( +\S[^\n]*?)(?::|： ?)(true|false|allow|ask|deny)( *(?:#.*)?)$/gm, "$1: $2$3");

const quoteStars = (yaml: string): string => yaml.replace(/(^ *(?:- +)?|[[{,] *)(\*[^\s:,\]}]*)/gm, '$1"$2"');

function startsBlock(key: string, indent: number, open: Block | undefined): boolean {
  if (!open) return true;
  const inline = open.lines[0]?.trim() ?? "";
  if (!isProse(open.key)) return indent <= open.indent || /^[^#[{|>&"']/.test(inline);
  if (DIALOGUE.has(keyFor(key))) return false;
  if (indent <= open.indent) return /^[a-z][\w-]*$/.test(key) || isKnownKey(keyFor(key));
  // A restriction that is indented by mistake must not vanish into the description.
  return /^[a-z]/.test(key) && !/^[|>]/.test(inline) && (indent === 1 ? isKnownKey : isRestriction)(keyFor(key));
}

function blocksOf(yaml: string, firstLine: number): Block[] {
  const lines = yaml.split("\n");
  const lastExampleEnd = lines.findLastIndex((line) => line.includes("</example>"));
  const blocks: Block[] = [];
  let inExample = false;
  for (const [index, text] of lines.entries()) {
    const open = blocks.at(-1);
    const [, indent = "", , key, rest = ""] = KEY_LINE.exec(text) ?? [];
    const quoted = inExample && index <= lastExampleEnd && !(key && !indent && isRestriction(keyFor(key)));
    if (key && !quoted && startsBlock(key, indent.length, open)) {
      blocks.push({ key, indent: indent.length, line: firstLine + index, lines: [rest] });
    } else if (open) {
      open.lines.push(text);
    } else if (!/^\s*(#|$)/.test(text)) {
      throw new SyntaxFault('its front matter must be lines of "key: value"', firstLine + index);
    }
    const [opens, closes] = [text.lastIndexOf("<example>"), text.lastIndexOf("</example>")];
    if (opens !== closes) inExample = opens > closes;
  }
  return blocks;
}

/** A block's text as it stands, on one line. */
const rawText = ({ lines }: Block): string =>
  lines
    .filter((line, index) => index === 0 || !line.startsWith("#"))
    .join(" ")
    .replace(/\s+/g, " ")
    .trim()
    .replace(/^[|>][+-]? /, "")
    .replace(/^(["'])(.*)\1$/, "$2");

function valueIn(block: Block): unknown {
  const parse = (text: string) => {
    const parsed = parseYaml(`value: ${text}`) as { value: unknown };
    if (Object.keys(parsed).length > 1) throw new Error("a line below it is not indented");
    return parsed.value;
  };
  const [text, raw] = [block.lines.join("\n"), rawText(block)];
  const unclosed = /^(\[[^\]]*|\{[^}]*|"[^"]*|'[^']*)$/.test(raw);
  try {
    if (keyFor(block.key) === "name" && /^\d[\w.]*$/.test(raw)) return raw;
    if (!isProse(block.key)) return parse(/^[[{*\n-]/.test(text.replace(/^ +/, "")) ? quoteStars(text) : text);
    const value = /^["'|>]/.test(text.trim()) ? parse(text) : raw;
    if (unclosed && value === raw) parse(text);
    return value;
  } catch (error) {
    const oneLine = block.lines.slice(1).every((line) => /^\s*(#|$)/.test(line));
    const key = keyFor(block.key);
    const isText = isProse(key) || !isKnownKey(key) || (oneLine && !(isRestriction(key) && raw.startsWith("{")));
    if (isText && !unclosed) return raw;
    const { reason = messageOf(error), mark } = error as { reason?: string; mark?: { line: number } };
    const line = block.line + (unclosed ? 0 : Math.min(mark?.line ?? 0, block.lines.length - 1));
    throw new SyntaxFault(`"${block.key}" is not valid YAML (${reason})`, line);
  }
}

/** The entries, if the text is valid YAML that also means what it seems to. */
function strictEntries(yaml: string): FrontMatter["entries"] | undefined {
  try {
    const data = parseYaml(yaml) ?? {};
    if (!isTable(data)) return undefined;
    const { description = "" } = data;
    const whole =
      (typeof description === "string" || description === null) &&
      // Its parser takes what follows a closing quote for the next key.
      !/^description: *(?:"(?:[^"\\\n]|\\.)*"|'[^'\n]*') +[^\s#]/m.test(yaml) &&
      // It would turn the name 1.10 into 1.1.
      typeof data.name !== "number" &&
      !("user" in data || "assistant" in data || "Context" in data) &&
      // YAML takes "Fixes issue #12" for a comment.
      !/^description:\s+[^"'|>\s](?:.*\n )*.*\S #\S/m.test(yaml);
    return whole ? Object.entries(data) : undefined;
  } catch {
    return undefined;
  }
}

/** Splits a Markdown file with LF line endings. Nothing in it is ever run. */
export function readFrontMatter(text: string): FrontMatter | undefined {
  const opening = OPENING.exec(text);
  if (!opening) return undefined;
  const start = opening[0].length;
  const rest = text.slice(start);
  const end = CLOSING.exec(rest);
  // Below a title, dashes are more often a rule across the page.
  if (/[#<]/.test(opening[0]) && !(end && /^(name|description) *:/im.test(rest.slice(0, end.index)))) return undefined;
  const firstLine = lineAt(text, start);
  if (!/^(ya?ml|json)?$/i.test(opening[1] ?? "")) {
    throw new SyntaxFault(`its front matter is marked as ${opening[1]}, and only YAML is read`, firstLine - 1);
  }
  if (!end) throw new SyntaxFault('its front matter has no closing "---" line', firstLine - 1);

  const yaml = tidy(rest.slice(0, end.index));
  const entries = strictEntries(yaml) ?? blocksOf(yaml, firstLine).map((block) => [block.key, valueIn(block)]);
  return { entries, body: rest.slice(end.index + end[0].length).trim() };
}

/** A Markdown file whose front matter is optional. Its fields are by `keyFor`. */
export function partsOfMarkdown(text: string): { fields: Map<string, unknown>; body: string } {
  const { entries = [], body = text.trim() } = readFrontMatter(text) ?? {};
  return { fields: new Map(entries.map(([key, value]) => [keyFor(key), value])), body };
}
