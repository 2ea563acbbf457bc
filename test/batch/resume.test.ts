import { appendFileSync, cpSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { fails, hangs, inTurn, says } from "../../src/testing/index.js";
import { writeFiles } from "../support/files.js";
import { gate } from "../support/harness.js";
import { answers, batchOf, echoes, numbered, QUOTA, range, rowOf, until } from "./support.js";

// Rows 1, 4 and 9 are passed by those after them.
const FIRST_TWELVE = range(15).filter((n) => ![1, 4, 9].includes(n));
const THE_REST = range(30).filter((n) => !FIRST_TWELVE.includes(n));

describe("the same batch again", () => {
  test.each([
    ["SIGKILL", null],
    ["SIGINT", 130],
  ])("after %s runs only the rows that had not finished", async (signal, code) => {
    let isFirst = true;
    const rig = await batchOf(30, (request) => (isFirst && THE_REST.includes(rowOf(request)) ? hangs() : echoes));
    const first = rig.start(rig.args("--max-threads", "5"));
    await until(() => rig.recorded() === 12 && rig.model.requestCount() === 17);
    first.child.kill(signal);
    expect((await first.done).code).toBe(code);
    isFirst = false;

    const second = await rig.cli(rig.args("--max-threads", "5"));

    expect(second).toMatchObject({ code: 0, stdout: expect.stringContaining("12 had finished before") });
    expect(rig.asked(17)).toEqual(THE_REST);
    expect(rig.column("result")).toEqual(answers(30));
  });

  test("after a spent quota, at which no more rows started, runs the others", async () => {
    const spent = gate();
    const failsOnce = inTurn(() => spent.opened.then(() => fails(429, QUOTA)), echoes);
    let isFirst = true;
    const rig = await batchOf(30, (request) => (isFirst && THE_REST.includes(rowOf(request)) ? failsOnce : echoes));
    const first = rig.start(rig.args("--max-threads", "5"));
    await until(() => rig.model.requestCount() === 17);
    spent.open();

    expect(await first.done).toMatchObject({ code: 1, stdout: expect.stringMatching(/18 left.*quota/s) });
    expect(rig.model.requestCount()).toBe(17);
    expect(rig.column("outcome")).toEqual(range(30).map((n) => (THE_REST.includes(n) ? "not_run" : "completed")));
    isFirst = false;

    expect((await rig.cli(rig.args())).code).toBe(0);
    expect(rig.asked(17)).toEqual(THE_REST);
    expect(rig.column("result")).toEqual(answers(30));
  });

  test("after a spent budget runs no more until that is raised", async () => {
    const script = (request) => says(`Answer ${rowOf(request)}`, { usage: { input: 90, output: 10 } });
    const rig = await batchOf(5, script, { config: { max_tokens: 300, agents: { max_threads: 1 } } });

    expect(await rig.batch()).toMatchObject({
      succeeded: 3,
      failed: 0,
      left: 2,
      stopped: expect.stringMatching(/300/),
    });
    expect(await rig.batch()).toMatchObject({ succeeded: 3, failed: 0, left: 2 });
    const config = { max_tokens: 500 };
    expect(await rig.batch({ config })).toMatchObject({ succeeded: 5, ran: 2, usage: { inputTokens: 180 } });
    expect(rig.asked()).toEqual(range(5));
  });

  test("runs failed rows only when it is told to", async () => {
    const flaky = inTurn(fails(400, "Not now."), echoes);
    const rig = await batchOf(3, (request) => (rowOf(request) === 2 ? flaky : echoes));
    await rig.batch();

    expect(await rig.batch()).toMatchObject({ ran: 0, failed: 1, failures: [{ row: 2, outcome: "model_error" }] });
    expect(await rig.batch({ retryFailed: true })).toMatchObject({ ran: 1, failed: 0, succeeded: 3 });
    expect(rig.asked()).toEqual([1, 2, 2, 3]);
    expect(rig.column("result")).toEqual(answers(3));
  });

  test("explains what has changed, loses nothing, and starts anew on request", async () => {
    const rig = await batchOf(3);
    await rig.batch();
    const before = rig.text();
    const withRows = (text) => {
      writeFiles(rig.root, { "rows.csv": text });
      return rig.batch();
    };

    await expect(rig.batch({ task: "Row {n}!" })).rejects.toThrow('task has changed (it was "Row {n}")');
    await expect(rig.batch({ agent: "worker" })).rejects.toThrow("agent has changed (it was explorer)");
    await expect(rig.batch({ schema: { type: "object" } })).rejects.toThrow("schema has changed");
    await expect(withRows("n\n1\n3\n2\n")).rejects.toThrow("rows.csv first differs at line 3");
    await expect(withRows(numbered(4))).rejects.toThrow("new rows from line 5");
    await expect(withRows(numbered(2))).rejects.toThrow(/lost rows.*--restart/);
    expect(await withRows("\ufeffn\r\n1\r\n\r\n2\r\n3")).toMatchObject({ ran: 0 });
    expect(rig.text()).toBe(`\ufeff${before}`);

    expect(await rig.batch({ task: "Row {n}!", restart: true })).toMatchObject({ ran: 3 });
  });

  test("starts anew once its finished output has been taken away, unless it is to retry", async () => {
    const rig = await batchOf(2);
    await rig.batch();
    rmSync(join(rig.root, "out.csv"));

    expect(await rig.batch()).toMatchObject({ ran: 2 });
    rmSync(join(rig.root, "out.csv"));
    expect(await rig.batch({ retryFailed: true })).toMatchObject({ ran: 0, succeeded: 2 });
  });

  test("is refused while the first is at work", async () => {
    const released = gate();
    const rig = await batchOf(1, () => released.opened.then(() => echoes));
    const first = rig.batch();
    await until(() => rig.model.requestCount() === 1);

    await expect(rig.batch()).rejects.toMatchObject({ code: "run_locked" });
    released.open();
    expect(await first).toMatchObject({ succeeded: 1 });
  });
});

describe("a batch's record", () => {
  /** Replaces the record with one of format 1, in which row 2 has succeeded and row 3 has failed. */
  async function withFixture() {
    const rig = await batchOf(3);
    await rig.batch({ signal: AbortSignal.abort() });
    rmSync(join(rig.root, "out.csv"));
    cpSync("test/batch/fixtures/format-1", rig.stored("."), { recursive: true });
    const manifest = rig.stored("batch.json");
    writeFileSync(manifest, readFileSync(manifest, "utf8").replaceAll("/project", rig.root));
    return rig;
  }

  test("of format 1 is carried on", async () => {
    const rig = await withFixture();

    await rig.batch();

    expect(rig.asked()).toEqual([1]);
    expect(rig.output()).toMatchObject([{ result: "Answer 1" }, { result: "Stored" }, { outcome: "timed_out" }]);
  });

  test("loses only a last line that a crash tore", async () => {
    const rig = await withFixture();
    appendFileSync(rig.stored("results.jsonl"), '{"row":0,"outcome":"comp');

    expect(await rig.batch()).toMatchObject({ ran: 1 });
    expect(await rig.batch()).toMatchObject({ ran: 0, succeeded: 2, failed: 1 });
  });

  test("that is damaged elsewhere, or of a newer format, is reported", async () => {
    const rig = await withFixture();
    appendFileSync(rig.stored("results.jsonl"), "garbage\n");
    await expect(rig.batch()).rejects.toMatchObject({ code: "journal_damaged" });

    writeFileSync(rig.stored("batch.json"), '{"format": 2}');
    await expect(rig.batch({ restart: true })).rejects.toThrow("newer Retinue");
    expect(existsSync(join(rig.root, "out.csv"))).toBe(false);
  });
});
