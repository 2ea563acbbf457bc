import fc from "fast-check";
import stringWidth from "string-width";
import { expect, test } from "vitest";
import { inert } from "../../../src/base/text.js";
import { boardRows } from "../../../src/frontends/terminal/board.js";
import { Editor } from "../../../src/frontends/terminal/editor.js";
import { chop, widthOf } from "../../../src/frontends/terminal/lines.js";
import { MarkdownStream } from "../../../src/frontends/terminal/markdown-stream.js";

const made = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 80, size: "max" });
const prose = made("a", "word", " ", "好", "👩‍💻", "é", "e\u0301", "─");
const hostile = made(..."*_`#>-|[]()\\\n\r\t 1.a好", "\n\n", "```", "\x1b", "[2J", "\x9b", "\x07", "&#27;", "\u202e");

function streamed(pieces, columns = 40) {
  const stream = new MarkdownStream();
  const rows = pieces.flatMap((piece) => {
    stream.add(piece);
    return stream.take(columns);
  });
  return [...rows, ...stream.take(columns, true)];
}

function whole(text, columns = 40) {
  const stream = new MarkdownStream();
  stream.add(text);
  return stream.take(columns, true);
}

test("the quick measure of width agrees with string-width on every character", () => {
  const all = Array.from({ length: 0x10000 }, (_, code) => String.fromCharCode(code));
  expect(all.filter((character) => widthOf(character) !== stringWidth(character))).toEqual([]);
});

test("chopping loses nothing, and no row is too wide", () => {
  fc.assert(
    fc.property(prose, fc.integer({ min: 2, max: 30 }), (text, columns) => {
      const rows = chop(text.repeat(5), columns);
      expect(rows.join("")).toBe(text.repeat(5));
      expect(Math.max(...rows.map((row) => stringWidth(row)))).toBeLessThanOrEqual(columns);
    }),
  );
});

test("Markdown is laid out as text", () => {
  const text = "# Plan\n\n1. Read `a_b`\n   - [x] *done*\n2. See [it](http://a.test)\n\n> Mind\n\n|a|b|\n|-|-|\n|好|2|";
  expect(whole(text).map(inert).join("\n")).toBe(
    "Plan\n\n1. Read a_b\n   - [x] done\n2. See it (http://a.test)\n\n│ Mind\n\na   b\n──  ─\n好  2",
  );
});

test("Markdown looks the same however it is cut into pieces", () => {
  const blocks = fc.constantFrom(
    "## A heading",
    "Some **bold** words that go on for longer than one row of forty columns.",
    "- one\n- two\n  - inner\n- one",
    "1. one\n\n1. two\n\n   more\n1. three",
    "```js\na();\n\n\n\tb();\n# c\nd();\n\n```",
    "````\n```\na\nb\n```\n````",
    "| a | b |\n|---|---|\n| 1 | 2 |",
    "> quoted\n> again",
    "line\n".repeat(14).trim(),
    "Title\n=====",
  );
  fc.assert(
    fc.property(fc.array(blocks, { maxLength: 6 }), fc.integer({ min: 1, max: 30 }), (parts, size) => {
      const text = parts.join("\n\n");
      expect(streamed(text.match(new RegExp(`.{1,${size}}`, "gs")) ?? [])).toEqual(whole(text));
    }),
  );
});

test("whatever a model writes, only styles reach the terminal, within its width", () => {
  fc.assert(
    fc.property(fc.array(hostile, { maxLength: 3 }), fc.integer({ min: 8, max: 60 }), (pieces, columns) => {
      for (const row of streamed(pieces, columns)) {
        expect(row.replace(/\p{Cc}\[\d+m/gu, "")).not.toMatch(/[\p{Cc}\u202e]/u);
        expect(stringWidth(row)).toBeLessThanOrEqual(columns);
      }
    }),
    { numRuns: 300 },
  );
});

test("Markdown that is nested or repeated beyond reason is still shown", () => {
  for (const text of [`${">".repeat(20_000)} end`, `${"*a _b [".repeat(20_000)} end`, `${"- ".repeat(500)}end`])
    expect(inert(whole(text).join(""))).toContain("end");
});

test("the board keeps within its size, and accounts for every subagent", () => {
  const agent = fc.record({
    id: prose,
    task: hostile,
    model: prose,
    activity: hostile,
    state: fc.constantFrom("queued", "model", "tools", "asking"),
    workedMs: fc.nat(3_000_000),
    usage: fc.record({ inputTokens: fc.nat(1e8), outputTokens: fc.nat(1e6) }),
  });
  const size = fc.record({ columns: fc.integer({ min: 36, max: 200 }), rows: fc.integer({ min: 1, max: 20 }) });
  fc.assert(
    fc.property(fc.array(agent, { maxLength: 30, size: "max" }), size, (agents, given) => {
      const rows = boardRows(agents, given).map(inert);
      expect(rows.length).toBeLessThanOrEqual(given.rows);
      expect(Math.max(...rows.map((row) => stringWidth(row)))).toBeLessThanOrEqual(given.columns);
      const folded = Number(/^\+ (\d+) more/.exec(rows.at(-1))?.[1] ?? 0);
      expect(rows.filter((row) => /^[^ +]/.test(row)).length + folded).toBe(agents.length);
    }),
    { numRuns: 40 },
  );
});

test("the editor never splits a character, and its cursor stays in view", () => {
  const names = "left right up down backspace delete home end newline ctrl+w alt+d ctrl+k ctrl+u ctrl+y alt+b alt+f";
  const key = fc.oneof(
    fc.constantFrom(...names.split(" ")).map((name) => ({ name, text: "" })),
    prose.map((text) => ({ name: "paste", text })),
  );
  fc.assert(
    fc.property(fc.array(key, { maxLength: 25 }), (keys) => {
      const editor = new Editor();
      for (const pressed of keys) editor.press(pressed);
      expect(editor.before.isWellFormed() && editor.text.isWellFormed()).toBe(true);
      const { lines, cursor } = editor.view({ columns: 20, rows: 4 });
      expect(lines.length).toBeLessThanOrEqual(4);
      expect(cursor.y).toBeLessThan(lines.length);
      expect(cursor.x).toBeLessThanOrEqual(20);
    }),
  );
});
