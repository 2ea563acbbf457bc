// Markdown as styled rows. Every piece of the source is made inert where it becomes output.
import type { Lexer, MarkedToken, Token, Tokens } from "marked";
import { inert } from "../../base/text.js";
import { diffRows } from "./diff.js";
import { chopped, hang, pad, untabbed, widthOf, wrap } from "./lines.js";
import { bold, cyan, dim, italic, struck, underline } from "./style.js";

/** Deeper nesting leaves no room for text, and is shown as it was written. */
const LEAST_COLUMNS = 12;
/** Marked takes quadratic time over some texts, so a longer paragraph is shown as it was written. */
const LONGEST_PARAGRAPH = 5000;
const NARROWEST_CELL = 8;

const inline = (tokens: Token[] = []): string => (tokens as MarkedToken[]).map(span).join("");

function span(token: MarkedToken): string {
  switch (token.type) {
    case "strong":
      return bold(inline(token.tokens));
    case "em":
      return italic(inline(token.tokens));
    case "del":
      return struck(inline(token.tokens));
    case "codespan":
      return cyan(inert(token.text));
    case "br":
      return "\n";
    case "escape":
      return inert(token.text);
    case "link":
    case "image":
      return token.href.replace(/^mailto:|^http:\/\/(?=www\.)/, "") === token.text
        ? underline(inert(token.text))
        : `${inline(token.tokens)} ${dim(`(${inert(token.href)})`)}`;
    case "text":
      return token.tokens ? inline(token.tokens) : inert(token.text);
    default:
      return inert(token.raw);
  }
}

function listRows({ items, ordered, start }: Tokens.List, columns: number): string[] {
  return items.flatMap(({ tokens, task, checked }, index) => {
    const bullet = ordered ? `${Number(start) + index}. ` : "- ";
    const mark = task ? `${bullet}[${checked ? "x" : " "}] ` : bullet;
    const rows = tokens.flatMap((token) => blockRows(token, columns - mark.length));
    return hang(mark, rows.length > 0 ? rows : [""]);
  });
}

function tableRows({ header, rows }: Tokens.Table, columns: number): string[] {
  const cells = [header, ...rows].map((row) => row.map(({ tokens }) => untabbed(inline(tokens))));
  const [names = [], ...body] = cells;
  const available = columns - 2 * (names.length - 1);
  let widths = names.map((_, at) => cells.reduce((most, row) => Math.max(most, widthOf(row[at] ?? "")), 1));
  for (let cap = available; widths.reduce((sum, width) => sum + width) > available; cap--) {
    if (cap < NARROWEST_CELL) {
      const record = (row: string[]) => row.flatMap((cell, at) => wrap(`${bold(`${names[at]}:`)} ${cell}`, columns));
      return body.flatMap((row, index) => [...(index > 0 ? [""] : []), ...record(row)]);
    }
    widths = widths.map((width) => Math.min(width, cap));
  }
  const rowsOf = (row: string[]): string[] => {
    const wrapped = widths.map((width, at) => wrap(row[at] ?? "", width));
    return Array.from({ length: Math.max(...wrapped.map(({ length }) => length)) }, (_, line) =>
      widths
        .map((width, at) => pad(wrapped[at]?.[line] ?? "", width))
        .join("  ")
        .trimEnd(),
    );
  };
  const rule = dim(widths.map((width) => "─".repeat(width)).join("  "));
  return [...rowsOf(names.map(bold)), rule, ...body.flatMap(rowsOf)];
}

export function blockRows(block: Token, columns: number): string[] {
  const token = block as MarkedToken;
  if (token.type === "space" || token.type === "checkbox") return [];
  if (columns < LEAST_COLUMNS) return wrap(inert(token.raw).trimEnd(), columns);
  switch (token.type) {
    case "heading":
      return wrap(bold(inline(token.tokens)), columns);
    case "paragraph":
    case "text":
      return wrap(token.tokens ? inline(token.tokens) : inert(token.text), columns);
    case "code": {
      const code = inert(token.text).trimEnd();
      if (!code) return [];
      const rows = token.lang === "diff" ? diffRows(code, columns - 2) : chopped(code, columns - 2, cyan);
      return rows.map((row) => row && `  ${row}`);
    }
    case "blockquote":
      return token.tokens.flatMap((inner) => blockRows(inner, columns - 2)).map((row) => dim("│ ") + row);
    case "list":
      return listRows(token, columns);
    case "table":
      return tableRows(token, columns);
    case "hr":
      return [dim("─".repeat(Math.min(columns, 20)))];
    default:
      return wrap(inert(token.raw).trimEnd(), columns);
  }
}

let BoundedLexer: (new () => Lexer) | undefined;

/** marked is loaded with the first reply, so that the prompt does not wait for it. */
function newLexer(): Lexer {
  BoundedLexer ??= class extends (require("marked") as typeof import("marked")).Lexer {
    override inlineTokens(source: string, tokens: Token[] = []): Token[] {
      if (source.length <= LONGEST_PARAGRAPH) return super.inlineTokens(source, tokens);
      tokens.push({ type: "text", raw: source, text: source });
      return tokens;
    }
  };
  return new BoundedLexer();
}

export function blocksOf(source: string): Token[] {
  const lexer = newLexer();
  try {
    return lexer.lex(source).filter(({ type }) => type !== "space");
  } catch {
    // Nested so deeply that the stack ran out.
    return [{ type: "unread", raw: source }];
  }
}
