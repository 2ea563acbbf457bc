import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeText, encodeText, formatOf } from "../../src/base/encoding.js";
import { OutputDecoder } from "../../src/exec/decode.js";
import { Output } from "../../src/exec/output.js";
import { Encodings } from "../../src/files/encodings.js";
import { folder } from "../support/files.js";
import { puppets } from "./puppets.js";

const gbk = (text) => encodeText(text, { encoding: "gbk", bom: false });
const wide = (text) => Buffer.from(`\ufeff${text}`, "utf16le");

/** The second byte of 錦 is a backslash. */
const SOURCE = '// 錦囊\r\npath = "a\\b";\r\n';
const slashes = { path: "a.cs", old_string: "\\", new_string: "/", replace_all: true };

test("text comes back from its bytes, and a byte order mark beats the name", () => {
  const names = fc.constantFrom("utf-8-bom", "UTF-16", "utf-16be-bom", "utf-32le-bom");
  fc.assert(
    fc.property(fc.string({ unit: "grapheme" }), names, (text, name) => {
      expect(decodeText(encodeText(text, formatOf(Buffer.alloc(0), name)), "gbk")).toBe(text);
    }),
    { seed: 1 },
  );
});

test("the config names an encoding first, then the nearest .editorconfig, then .gitattributes", () => {
  const root = folder({
    ".editorconfig": "\ufeffroot = true\r\n\r\n[*.{cs,h}] ; old\r\nCharset = GBK\r\n[lib/**.h]\r\ncharset=big5\r\n",
    "new/.editorconfig": "[*]\ncharset = unset\n",
    ".gitattributes": "*.cs working-tree-encoding=Shift_JIS\n*.ini text working-tree-encoding=UTF-16LE-BOM eol=crlf\n",
  });
  const encodings = new Encodings(root, { encoding: { "docs/**": "latin1" } });
  const paths = ["a/b.cs", "lib/x/y.h", "new/a.cs", "a.ini", "docs/a.cs", "a.md"];
  const names = paths.map((path) => encodings.of(join(root, path)));
  expect(names).toEqual(["gbk", "big5", "Shift_JIS", "UTF-16LE-BOM", "latin1", undefined]);
});

test("with no name, bytes that do not fit are pointed out, and no edit cuts a character", async () => {
  const { call, text, root } = await puppets({ "a.cs": gbk(SOURCE) });
  expect(await text("read_file", { path: "a.cs" })).toMatch(/^\[This file is not UTF-8.*encoding="gbk"/);
  expect(await text("search_file_content", { pattern: "//" })).toContain("encoding=");
  expect(await text("search_file_content", { pattern: "錦囊" })).toContain("not UTF-8");
  expect(await call("edit_file", slashes)).toMatchObject({ error: "not_utf8" });
  expect((await call("read_file", { path: "a.cs", encoding: "klingon" })).error).toBe("invalid_arguments");
  expect(readFileSync(join(root, "a.cs"))).toEqual(gbk(SOURCE));
});

test.each([
  ["the call", {}, {}, { encoding: "GBK" }],
  ["the config", { ".retinue/config.toml": 'encoding = "cp936"' }, {}, {}],
  ["a folder's .editorconfig", { "src/.editorconfig": "[*.cs]\ncharset = gbk" }, {}, {}],
])("named by %s, a file is read, searched, edited and written in its encoding", async (_, files, options, named) => {
  const path = "src/a.cs";
  const { call, text, root } = await puppets({ [path]: gbk(SOURCE), ...files }, options);
  const bytes = () => readFileSync(join(root, path));
  expect(await text("read_file", { path, ...named })).toContain("1\t// 錦囊\n2\t");
  expect(await text("search_file_content", { pattern: "錦", ...named })).toBe("src/a.cs:1:// 錦囊");
  await call("edit_file", { ...slashes, path, ...named });
  expect(bytes()).toEqual(gbk(SOURCE.replace("\\", "/")));
  expect((await call("write_file", { path, content: "🙂", ...named })).text).toContain('has no "🙂"');
  await call("write_file", { path, content: "妙计\n", ...named });
  expect(bytes()).toEqual(gbk("妙计\r\n"));
});

test("UTF-16 with a byte order mark needs no name, and keeps the mark", async () => {
  const long = "长长的一行\r\n".repeat(5000);
  const { call, text, root } = await puppets({ a: wide("名=1\r\n"), long: wide(long) });
  expect(await text("read_file", { path: "a" })).toBe("[Read as utf-16le.]\n1\t名=1");
  expect(await text("search_file_content", { pattern: "名" })).toBe("a:1:名=1");
  await call("edit_file", { path: "a", old_string: "1", new_string: "二" });
  expect(readFileSync(join(root, "a"))).toEqual(wide("名=二\r\n"));
  for (let offset = "1"; offset; ) {
    expect((await call("write_file", { path: "long", content: "x" })).error).toBe("stale");
    offset = /offset=(\d+)/.exec(await text("read_file", { path: "long", offset }))?.[1];
  }
  await call("write_file", { path: "long", content: "x" });
  expect(readFileSync(join(root, "long"))).toEqual(wide("x"));
});

test("a command's output is decoded where it is not UTF-8, or said to be so", () => {
  const shown = (bytes, encoding, room = 1000) => {
    const output = new Output(room, () => encoding);
    output.add(bytes);
    return output.text();
  };
  const mixed = Buffer.concat([Buffer.from("文件\n"), gbk("错误\n")]);
  expect(shown(mixed, "gbk")).toBe("文件\n错误\n");
  expect(shown(mixed)).toMatch(/^文件\n.*\n\[Some output is not UTF-8/);
  expect(shown(wide("宽\r\n"))).toBe("宽\n");
  expect(shown(Buffer.from("字".repeat(100)), undefined, 100)).not.toContain("\ufffd");
});

test("streamed output reads the same wherever it is split", () => {
  const bytes = Buffer.concat([Buffer.from("文件 🙂\n"), gbk("错误：a\n警告")]);
  for (let at = 0; at <= bytes.length; at++) {
    const decoder = new OutputDecoder(() => "gbk");
    const text = decoder.write(bytes.subarray(0, at)) + decoder.write(bytes.subarray(at)) + decoder.end();
    expect(text).toBe("文件 🙂\n错误：a\n警告");
  }
});

test("commands and jobs print in the project's encoding", async () => {
  const { text } = await puppets({ "a.cs": gbk(SOURCE) }, { config: { encoding: "gbk" } });
  expect(await text("run_shell_command", { command: "cat a.cs" })).toContain("// 錦囊\n");
  await text("run_shell_command", { command: "read; cat a.cs; read", background: true });
  expect(await text("shell_job", { id: "job-1", input: "go", until: "path" })).toContain("// 錦囊\n");
});

test("a skill is read in its encoding", async () => {
  const { text } = await puppets({
    ".editorconfig": "[SKILL.md]\ncharset = gbk",
    ".claude/skills/a/SKILL.md": gbk("---\ndescription: 发布\n---\n先测试。"),
  });
  expect(await text("load_skill", { name: "a" })).toContain("先测试。");
});
