import { existsSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "csv-stringify/sync";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readInput } from "../../src/batch/input/input.js";
import { Template } from "../../src/batch/template.js";
import { folder, writeFiles } from "../support/files.js";
import { batchOf, echoes } from "./support.js";

async function tasksOf(content, { name = "rows.csv", task = "{path}|{note}", root = folder() } = {}) {
  writeFiles(root, { [name]: content });
  const template = new Template(task);
  const input = await readInput({ path: join(root, name), shown: name }, template);
  const tasks = [];
  for await (const { cells } of input.rows()) tasks.push(template.fill(cells));
  return tasks;
}

describe("a table", () => {
  const CLEAN = 'path,note\na.js,"x, y"\né.js,"two\nlines"\n';

  test.each(
    Object.entries({
      clean: CLEAN,
      "with a byte order mark": `\ufeff${CLEAN}`,
      "with CRLF": CLEAN.replaceAll("\n", "\r\n"),
      "with CR": CLEAN.replaceAll("\n", "\r"),
      "without a last line end": CLEAN.trimEnd(),
      "with semicolons": 'path;note\na.js;x, y\né.js;"two\nlines"\n',
      "with tabs": 'path\tnote\na.js\tx, y\né.js\t"two\nlines"\n',
      "with a separator hint": 'sep=;\npath;note\na.js;x, y\né.js;"two\nlines"\n',
      "with blank rows": '\n,\npath,note\n\na.js,"x, y"\n,\n  \né.js,"two\nlines"\n,\n\n',
      "with a title": `Files to review,\nA 5" report\n\n${CLEAN}`,
      "with other capitals": CLEAN.replace("path,note", "Path,NOTE"),
      "with padding": 'path , note\na.js , "x, y"\né.js , "two\nlines"\n',
      "with empty columns around it": ',path,note,,\n,a.js,"x, y",,\n,é.js,"two\nlines",,\n',
      "in a Markdown fence": `\`\`\`csv\n${CLEAN}\`\`\`\n`,
      "with a rule below its header": CLEAN.replace("\n", "\n----,---\n"),
      "with row numbers": ',path,note\n0,a.js,"x, y"\n1,é.js,"two\nlines"\n',
    }),
  )("%s gives the same tasks", async (_, content) => {
    expect(await tasksOf(content)).toEqual(["a.js|x, y", "é.js|two\nlines"]);
  });

  test("keeps a quote within a plain cell, and empty cells between tabs", async () => {
    expect(await tasksOf('path\tsize \tnote\na\t\t5" disk\n', { name: "rows.tsv" })).toEqual(['a|5" disk']);
  });

  test.each([
    ['path,note\n"a\r\nb",1\n\nc,1,2\n', "line 5: This row has 3 cells, but the header has 2"],
    ["path,note\na\n", "line 2: This row has 1 cell,"],
    ["path,note\nSmith, J,\n", "line 2: This row has 3 cells"],
    ["path,note,\nSmith, J,x\n", "line 2: This row has 3 cells, but the header has 2"],
    ['path,note\na,1\n"b,2\nc,3\n', "line 3: A quoted cell does not end"],
    ['path,note\n"a,1\nb,2\n"c",3\n', "line 2: A quoted cell does not end"],
    ['path,note\na,"say \\"hi\\""\n', "line 2: A quoted cell does not end"],
    ["paht,note\na,1\n", /line 1: The task names \{path\}.*Did you mean \{paht\}/],
    ["file,kind\npath,note\na,1\n", "line 1: The task's columns are named in line 2"],
    ["path,note,path\na,1,b\n", 'line 1: Two columns are named "path"'],
    ["path,note\na,1\npath,note\n", "line 3: The header appears again"],
    ["path,note,size\na,1,2\n,,2\n", "line 3: This row has nothing for {path}, {note}"],
    ["path,note\na,1\nTotal,1\n", "line 3: This looks like a row of totals"],
    ["path,note\n-,(kB)\na,1\n", "line 2: This looks like a row of units"],
    ["path,note,a,b\n,$,,\na,1,2,3\n", "line 2: This looks like a row of units"],
    ["path,note\n", "has no rows"],
    ["\n", "is empty"],
    ['{"path": "a", "note": "b"}\n', "looks like JSON"],
    [Buffer.from("path,note\na,1\né,2\n", "latin1"), "line 3: This is not UTF-8"],
    [Buffer.from("path,note\na,1\n", "utf16le"), "line 1: This has a NUL byte"],
  ])("%j is refused with its place", async (content, message) => {
    await expect(tasksOf(content)).rejects.toThrow(message);
  });

  test("has a limit on the size of a row", async () => {
    for (const cell of ["x".repeat(2e6), `"${`${"x".repeat(999)}\n`.repeat(2000)}"`])
      await expect(tasksOf(`path,note\na,${cell}\n`)).rejects.toThrow("line 2: This row is larger than 1 MB");
  });

  test("is read the same across the chunks of a large file", async () => {
    const rows = Array.from({ length: 15_000 }, (_, n) => `é${n % 7},語`);
    const tasks = await tasksOf(["path,note", ...rows].join("\r\n"));
    expect(tasks.join()).toBe(rows.map((row) => row.replace(",", "|")).join());
  });

  test("gives back whatever cells were saved in it", async () => {
    const root = folder();
    const cell = fc.string({ unit: fc.constantFrom(...'aé語 ,;\t|"\n{}=\\$&') });
    const saving = fc.record({
      delimiter: fc.constantFrom(",", ";", "\t", "|"),
      record_delimiter: fc.constantFrom("\n", "\r\n"),
      bom: fc.boolean(),
      quoted: fc.boolean(),
      eof: fc.boolean(),
    });
    const rows = fc.array(
      fc.tuple(
        cell.filter((text) => text.trim() !== ""),
        cell,
      ),
      { minLength: 1 },
    );
    await fc.assert(
      fc.asyncProperty(rows, saving, async (cells, options) => {
        const saved = stringify([["path", "note"], ...cells], { ...options, quoted_match: "\n" });
        expect(await tasksOf(saved, { root })).toEqual(cells.map((row) => row.join("|")));
      }),
    );
  });
});

describe("JSON Lines", () => {
  const name = "rows.jsonl";

  test("keep their values as written, whatever the line ends", async () => {
    const content = '\ufeff{"path":"a\u2028b","note":9007199254740993}\r\n\r\n{"Note":null,"path":[1.0]}';
    expect(await tasksOf(content, { name })).toEqual(["a\u2028b|9007199254740993", "[1.0]|"]);
  });

  test("may be one list", async () => {
    const content = '\ufeff[\n  {"path": "a",\n "note": 9007199254740993},\n  {"path": "b", "note": null}\n]';
    expect(await tasksOf(content, { name: "rows.json" })).toEqual(["a|9007199254740993", "b|"]);
  });

  test.each([
    ['{"path":"a","note":1}\n\n{"path":"b"}', "line 3: The task names {note}"],
    ['{"path":"a","note":1}\n{"path":', "line 2: Each line must be one whole JSON object"],
    ['{"path":"a","note":1,"path":"b"}', 'it has "path" twice'],
    ['[{"path":"a","note":1},\n3]', "line 2: Each item must be one whole JSON object"],
    ['[{"path":"a","note":1},\n{"path":', "line 2: The JSON breaks here"],
  ])("%j is refused with its place", async (content, message) => {
    await expect(tasksOf(content, { name })).rejects.toThrow(message);
  });
});

describe("a task", () => {
  test("keeps JSON, doubled braces, and braces within a cell as text", async () => {
    const task = '{ file name } {{path}} {"a":{"b":1}} {}';
    expect(await tasksOf("File_Name,path\n{path} $&,x\n", { task })).toEqual(['{path} $& {path} {"a":{"b":1}} {}']);
  });

  test("must name a column", () => {
    expect(() => new Template("Review {{path}}")).toThrow("names no column");
  });
});

describe("bad input", () => {
  test.each([
    [{ task: "Row {m}" }, "rows.csv, line 1: The task names {m}"],
    [{ file: "ragged.csv" }, "ragged.csv, line 302: This row has 2 cells"],
    [{ file: "gone.csv" }, "gone.csv: This cannot be read: it does not exist"],
    [{ file: "." }, "it is a folder"],
    [{ schema: "broken.json" }, "broken.json, line 3: The schema is not JSON"],
    [{ schema: "misspelt.json" }, /misspelt.json: .*requird/],
    [{ agent: "explorr" }, "explorer"],
    [{ retry_failed: true }, 'no option "retry_failed"'],
    [{ out: undefined }, 'needs "out"'],
  ])("%j is reported before any request", async (options, message) => {
    const files = {
      "ragged.csv": `n\n${"1\n".repeat(300)}1,2\n`,
      "broken.json": '{\n"type": "object"\n"required": []}',
      "misspelt.json": '{"requird": []}',
    };
    const rig = await batchOf(1, echoes, { files });

    const error = await rig.batch(options).catch((error) => error);

    expect(error.message).toMatch(message);
    expect(error.isUsageError).toBe(true);
    expect([rig.model.requestCount(), existsSync(join(rig.root, "out.csv"))]).toEqual([0, false]);
  });
});
