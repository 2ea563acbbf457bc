import { mkdirSync, readdirSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import * as z from "zod/mini";
import { says } from "../../src/testing/index.js";
import { folder, writeFiles } from "../support/files.js";
import { batchOf, echoes } from "./support.js";

describe("the output", () => {
  test("keeps what looks like a formula as text in a table, and as it is in JSON Lines", async () => {
    const files = { "rows.csv": 'n,=head,delta\n1,@SUM(A1),-5.5\n2," =1+1",-2+3\n3,a;=1+1,+7\n' };
    const rig = await batchOf(3, says('=HYPERLINK("x")'), { files });

    for (const out of ["out.csv", "out.tsv", "out.jsonl"]) await rig.batch({ out });

    for (const out of ["out.csv", "out.tsv"]) {
      expect(rig.output(out)).toMatchObject([
        { "'=head": "'@SUM(A1)", delta: "-5.5", result: `'=HYPERLINK("x")` },
        { "'=head": "' =1+1", delta: "'-2+3" },
        { "'=head": "a;=1+1", delta: "+7" },
      ]);
    }
    expect(rig.text()).toContain('"a;=1+1"');
    expect(rig.output("out.jsonl")[0]).toMatchObject({ "=head": "@SUM(A1)", result: '=HYPERLINK("x")' });
  });

  test("keeps the input's columns and their values, whatever they are named", async () => {
    const files = {
      "rows.jsonl": '{"n":1,"id":12345678901234567890,"result":[1.0],"__proto__":"p"}\n{"n":2,"x":null}',
    };
    const rig = await batchOf(2, echoes, { files });

    for (const out of ["out.csv", "out.jsonl"]) await rig.batch({ file: "rows.jsonl", out });

    expect(rig.text().split("\n")).toEqual([
      "n,id,result,__proto__,x,outcome,batch_result,error,refused,files_changed",
      "1,12345678901234567890,[1.0],p,,completed,Answer 1,,,",
      "2,,,,,completed,Answer 2,,,",
      "",
    ]);
    expect(rig.text("out.jsonl")).toContain('{"n":1,"id":12345678901234567890,"result":[1.0],"__proto__":"p",');
  });

  test("gives each property of a typed result a column", async () => {
    const rig = await batchOf(1, says('{"safe": false, "why": "a, b"}'));

    await rig.batch({ schema: z.object({ safe: z.boolean(), why: z.string() }), out: "new/folder/out.csv" });

    expect(rig.output("new/folder/out.csv")).toMatchObject([
      { result: '{"safe":false,"why":"a, b"}', "result.safe": "false", "result.why": "a, b" },
    ]);
  });

  test.each([
    ["an unrelated file", "mine.csv", "no batch here wrote it"],
    ["the input", "rows.csv", "no batch here wrote it"],
    ["a folder", "folder.csv", "not a regular file"],
    ["a path below a file", "mine.csv/out.csv", "cannot be written"],
    ["another format", "out.ods", "must end in .csv"],
  ])("is refused before any request when it is %s", async (_, out, message) => {
    const rig = await batchOf(1, echoes, { files: { "mine.csv": "mine", "folder.csv/a": "" } });

    await expect(rig.batch({ out, restart: true })).rejects.toThrow(message);

    expect([rig.text("mine.csv"), rig.text("rows.csv"), rig.model.requestCount()]).toEqual(["mine", "n\n1\n", 0]);
  });

  test("is not overwritten once someone has edited it", async () => {
    const rig = await batchOf(1);
    await rig.batch();
    writeFiles(rig.root, { "out.csv": "my notes" });

    await expect(rig.batch({ restart: true })).rejects.toThrow("has been changed since");
    expect(rig.text()).toBe("my notes");
  });

  test("spares a file that appears meanwhile, and the results wait", async () => {
    const rig = await batchOf(1, () => {
      writeFiles(rig.root, { "out.csv": "mine" });
      return echoes;
    });

    await expect(rig.batch()).rejects.toThrow("not overwritten");
    renameSync(join(rig.root, "out.csv"), join(rig.root, "mine.csv"));

    expect(await rig.batch()).toMatchObject({ ran: 0, succeeded: 1 });
    expect(readdirSync(rig.root).sort()).toEqual([".git", "mine.csv", "out.csv", "rows.csv"]);
  });

  test("does not follow a link that takes its folder's place meanwhile", async () => {
    const elsewhere = folder();
    const rig = await batchOf(1, () => {
      renameSync(join(rig.root, "reports"), join(rig.root, "moved"));
      symlinkSync(elsewhere, join(rig.root, "reports"));
      return echoes;
    });
    mkdirSync(join(rig.root, "reports/new"), { recursive: true });

    await expect(rig.batch({ out: "reports/new/out.csv" })).rejects.toThrow("cannot be written");
    expect(readdirSync(elsewhere)).toEqual([]);
  });
});
