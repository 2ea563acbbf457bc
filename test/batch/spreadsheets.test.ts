import { join } from "node:path";
import { writeXlsx } from "hucre";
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

  async function previewOf(...sheets) {
    const rig = await batchOf(1, echoes, { files: { "rows.xlsx": Buffer.from(await writeXlsx({ sheets })) } });
    const notices = [];
    const onNotice = ({ message }) => notices.push(message);
    const { tasks } = await previewBatch(rig.supervisor, { ...SPEC, file: "rows.xlsx", task: "{a}|{b}", onNotice });
    return { tasks, notices };
  }
  const sheetOf = (rows, cells = {}, more = {}) => ({
    name: "Data",
    rows: [["a", "b"], ...rows],
    cells: new Map(Object.entries(cells)),
    ...more,
  });
  const formatted = (value, numFmt) => ({ value, style: { numFmt } });

  test("as a workbook keeps a code's zeros, a percentage, a duration, an error and a merged cell", async () => {
    const cells = {
      "1,0": formatted(501, "00000"),
      "1,1": formatted(0.1534, "0%"),
      "2,0": formatted(1.5, "[h]:mm"),
      "2,1": formatted(1234.567, '#,##0.0 "%"'),
      "3,1": { value: "#N/A", type: "error" },
    };
    const merges = [{ startRow: 3, endRow: 5, startCol: 0, endCol: 0 }];

    const { tasks } = await previewOf(sheetOf([[], [], ["group"], [null, "two\nlines"], []], cells, { merges }));

    expect(tasks).toEqual(["00501|15.34%", "36:00|1234.567", "group|#N/A", "group|two\nlines"]);
  });

  test("as a workbook prefers a sheet that shows, tells of hidden rows, and allows a note beside the table", async () => {
    const rowDefs = new Map([[1, { hidden: true }]]);
    const old = sheetOf([["old", 1]], {}, { name: "Old", hidden: true });

    expect(await previewOf(old, sheetOf([["new", 1, null, "A note"]], {}, { rowDefs }))).toEqual({
      tasks: ["new|1"],
      notices: [expect.stringContaining('Left out: "Old"'), expect.stringContaining("1 hidden row")],
    });
  });

  test.each([
    ["line 3: A formula here has no stored value", [["x\ny", 1], ["z"]], { "2,1": { formula: "1+1" } }],
    [
      "line 2: This looks like a row of units",
      [
        [null, "years"],
        ["x", 3],
      ],
    ],
    ["line 3: This looks like a row of totals", [["x\ny", 3], ["Total", 3], [], ["Source: the shop"]]],
  ])("as a workbook is refused at %s", async (message, rows, cells) => {
    await expect(previewOf(sheetOf(rows, cells))).rejects.toThrow(message);
  });
});

test("an output in .xlsx keeps text as text, and numbers as numbers", async () => {
  const answer = "=1+1 <文>\n& \x1b[0m _x0041_";
  const rig = await batchOf(1, says(answer), { files: { "rows.csv": "n,sum,version\n007,-1.5,1.10\n" } });

  await rig.batch({ out: "out.xlsx" });

  const [, row] = await readSheet(join(rig.root, "out.xlsx"));
  expect(row.slice(0, 5)).toEqual(["007", -1.5, "1.10", "completed", answer]);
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

  expect((await readSheet(join(rig.root, "out.xlsx")))[1].slice(0, 3)).toEqual([1, "completed", "Answer 1"]);
});
