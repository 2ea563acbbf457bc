// A command's text, with its arguments filled in. Each tool has its own placeholders.
import { RetinueError } from "../base/errors.js";

export type Syntax = "claude" | "codex" | "opencode" | "gemini";

export interface Template {
  text: string;
  syntax: Syntax;
  /** Names for the arguments, in their order. */
  names?: string[];
}

/** Text for the prompt, or a shell line whose output takes its place. */
export type Piece = { text: string } | { command: string };

interface Arguments {
  whole: string;
  words: string[];
}

/** `words` are what a shell line gets. Nothing leaves the placeholder as it is written. */
type Value = { text: string; words: string[] } | undefined;

const PLACEHOLDERS: Record<Syntax, RegExp> = {
  claude: /\\?\$(?:ARGUMENTS\[\d+\]|ARGUMENTS(?![A-Z_])|\d+|[A-Za-z_]\w*)/g,
  codex: /\$(?:\$|[1-9]|[A-Z][A-Z\d_]*)/g,
  opencode: /\$(?:ARGUMENTS|[1-9]\d*)/g,
  gemini: /\{\{ *args *\}\}/g,
};

const BACKTICKED = /^```!\n([\s\S]*?)\n```$|(?<!\S)!`([^`]+)`/gm;
const COMMANDS: Record<Syntax, RegExp | undefined> = {
  claude: BACKTICKED,
  opencode: /!`([^`]+)`/g,
  gemini: /!\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}/g,
  codex: undefined,
};

/** Quotes hold words together. An apostrophe within a word, or a quote that is not closed, is a character like any other. */
export const wordsOf = (text: string): string[] =>
  Array.from(text.matchAll(/(\w+=)?(?:"([^"]*)"|'([^']*)'|“([^”]*)”)(?!\S)|\S+/g), ([word, key = "", ...quoted]) => {
    const inner = quoted.find((part) => part !== undefined);
    return inner === undefined ? word : key + inner;
  });

const one = (text: string): Value => ({ text, words: text === "" ? [] : [text] });

function valueFor(placeholder: string, template: Template, { whole, words }: Arguments): Value {
  const name = placeholder.slice(1);
  if (template.syntax === "gemini") return one(whole);
  if (name === "ARGUMENTS") return { text: whole, words };
  const index = /^(?:ARGUMENTS\[)?(\d+)\]?$/.exec(name)?.[1];
  if (template.syntax === "claude") {
    // "$5" with fewer arguments is more often a price.
    if (index !== undefined)
      return words[Number(index)] === undefined ? undefined : one(words[Number(index)] as string);
    const at = template.names?.indexOf(name) ?? -1;
    return at < 0 ? undefined : one(words[at] ?? "");
  }
  if (index !== undefined) {
    const numbers = Array.from(template.text.matchAll(/\$(\d+)/g), ([, number]) => Number(number));
    const takesRest = template.syntax === "opencode" && numbers.every((number) => number <= Number(index));
    const taken = words.slice(Number(index) - 1, takesRest ? undefined : Number(index));
    return { text: taken.join(" "), words: taken };
  }
  const given = words.findLast((word) => word.startsWith(`${name}=`));
  if (given !== undefined) return one(given.slice(name.length + 1));
  throw new RetinueError("invalid_usage", `This command needs ${name}=VALUE after its name.`);
}

/** The quote that is open at the end of a piece of a shell line. `$(` starts afresh, also within double quotes. */
function openQuote(line: string): string {
  const open: string[] = [];
  for (const [mark] of line.matchAll(/\$\(|['"()]|\\[^']|\\/gs)) {
    const current = open.at(-1);
    if (current === "'") {
      if (mark === "'") open.pop();
    } else if (mark === "$(" || (mark === "(" && current !== '"')) open.push("(");
    else if ((mark === ")" && current === "(") || (mark === '"' && current === '"')) open.pop();
    else if (mark === '"' || (mark === "'" && current !== '"')) open.push(mark);
  }
  return open.at(-1)?.replace("(", "") ?? "";
}

const inSingleQuotes = (text: string): string => text.replaceAll("'", "'\\''");

/** What a person types stays text in a shell line. */
function forShell({ text, words }: NonNullable<Value>, quote: string): string {
  if (quote === "'") return inSingleQuotes(text);
  if (quote === '"') return text.replace(/["$`\\]/g, "\\$&");
  return words.map((word) => (/^[\w./:@%+,-]+$/.test(word) ? word : `'${inSingleQuotes(word)}'`)).join(" ");
}

/** Commands are found before the arguments go in, so an argument can never add one. */
export function fill(template: Template, typed: string): Piece[] {
  const { text, syntax } = template;
  const args = { whole: typed.trim(), words: wordsOf(typed) };
  let isUsed = false;
  const filled = (part: string, isCommand: boolean): string =>
    part.replace(PLACEHOLDERS[syntax], (placeholder, offset: number) => {
      if (placeholder === "$$") return "$";
      if (placeholder.startsWith("\\"))
        return isCommand || !/\$(\d|ARG)/.test(placeholder) ? placeholder : placeholder.slice(1);
      const value = valueFor(placeholder, template, args);
      if (!value) return placeholder;
      isUsed = true;
      return isCommand ? forShell(value, openQuote(part.slice(0, offset))) : value.text;
    });

  const pieces: Piece[] = [];
  const pattern = COMMANDS[syntax];
  let from = 0;
  for (const { 0: whole, 1: first, 2: second, index } of pattern ? text.matchAll(pattern) : []) {
    pieces.push(
      { text: filled(text.slice(from, index), false) },
      { command: filled(first ?? second ?? "", true).trim() },
    );
    from = index + whole.length;
  }
  pieces.push({ text: filled(text.slice(from), false) });
  if (!isUsed && args.whole) pieces.push({ text: `\n\n${syntax === "claude" ? "ARGUMENTS: " : ""}${args.whole}` });
  return pieces;
}
