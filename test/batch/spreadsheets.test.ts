import { join } from "node:path";
import { readSheet } from "read-excel-file/node";
import { describe, expect, test } from "vitest";
import writeExcelFile from "write-excel-file/node";
import { encodeText } from "../../src/base/encoding.js";
import { previewBatch } from "../../src/index.js";
import { calls, says } from "../../src/testing/index.js";
import { batchOf, echoes, SPEC } from "./support.js";

const saved = (text, encoding, bom = false) => encodeText(text, { encoding, bom });

describe("a file as Excel saves it", () => {
  test.each([
    ["rows.csv", saved("n,名\r\n1,文\r\n", "utf-8", true), "文"],
    ["rows.txt", saved("n\t名\r\n1\t文\r\n", "utf-16le", true), "文"],
    ["rows.csv", saved("n,名\r\n1,文\r\n", "gbk"), "文", "gbk"],
    ["rows.csv", saved("n;é\r\n1;€\r\n", "windows-1252"), "€", "windows-1252"],
  ])("%s (%#) is read, and its output has a byte order mark", async (file, bytes, cell, encoding) => {
    const rig = await batchOf(1, echoes, { files: { [file]: bytes } });

    await rig.batch({ file, encoding });

    expect(rig.text()).toMatch(new RegExp(`^\ufeffn,.*\n1,${cell},completed,Answer 1`));
  });

  test("in a code page is refused until that is named", async () => {
    const rig = await batchOf(1, echoes, { files: { "rows.csv": saved("n,名\n1,文\n", "gbk") } });

    expect(await rig.cli(rig.args())).toMatchObject({ code: 2, stderr: expect.stringContaining("--encoding gbk") });
    expect((await rig.cli(rig.args("--encoding", "gbk", "--dry-run"))).stdout).toContain("n, 名");
    await expect(rig.batch({ encoding: "gkb" })).rejects.toThrow("no known encoding");
  });

  test("as a workbook gives the sheet with the task's columns, and values as they are shown", async () => {
    const day = { value: new Date(Date.UTC(2024, 1, 1)), format: "dd/mm/yyyy" };
    const data = [["Stock"], [], ["n", "code", "sum", "day", "ok"], [1, '007, "a"', 0.1 + 0.2, day, true]];
    const workbook = await writeExcelFile([
      { sheet: "Notes", data: [["Read me"]] },
      { sheet: "Data", data },
    ]).toBuffer();
    const rig = await batchOf(1, echoes, { files: { "rows.xlsx": workbook, "fake.xlsx": "n\n1\n" } });
    const notices = [];
    const options = { ...SPEC, task: "{n}|{code}|{sum}|{day}|{ok}", onNotice: ({ message }) => notices.push(message) };

    const { tasks } = await previewBatch(rig.supervisor, { ...options, file: "rows.xlsx" });

    expect(tasks).toEqual(['1|007, "a"|0.3|2024-02-01|TRUE']);
    expect(notices.join()).toMatch(/sheet "Data" is read. Left out: "Notes".*line 3 is taken as the header/);
    await expect(rig.batch({ file: "fake.xlsx" })).rejects.toThrow("not a workbook");
  });
});

test("an output in .xlsx keeps text as text", async () => {
  const rig = await batchOf(1, says("=1+1 <文>\n&"), { files: { "rows.csv": "n\n007\n" } });

  await rig.batch({ out: "out.xlsx" });

  expect((await readSheet(join(rig.root, "out.xlsx")))[1].slice(0, 3)).toEqual(["007", "completed", "=1+1 <文>\n&"]);
  expect(await rig.batch({ out: "out.xlsx" })).toMatchObject({ ran: 0 });
});

test("a schema may hold annotations, and be saved as UTF-16", async () => {
  const schema = { type: "object", "x-order": 1, properties: { a: { type: "integer", example: 1, "x-ui": {} } } };
  const files = { "schema.json": saved(JSON.stringify(schema), "utf-16le", true) };
  const rig = await batchOf(1, says('{"a": 2}'), { files });

  expect(await rig.batch({ schema: "schema.json" })).toMatchObject({ succeeded: 1 });
});

test("a lead at the command line reads and writes workbooks", async () => {
  const lead = [
    calls("run_batch", { file: "rows.xlsx", agent_name: "explorer", task: "Row {n}", out: "out.xlsx" }),
    says("Done."),
  ];
  const files = { "rows.xlsx": await writeExcelFile([["n"], [1]]).toBuffer() };
  const rig = await batchOf(1, echoes, { files, scripts: { lead } });

  expect((await rig.cli(["run", "Go."])).code).toBe(0);

  expect((await readSheet(join(rig.root, "out.xlsx")))[1].slice(0, 3)).toEqual(["1", "completed", "Answer 1"]);
});
