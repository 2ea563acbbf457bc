import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { calls, fails, hangs, says } from "../../src/testing/index.js";
import { gate } from "../support/harness.js";
import { answers, batchOf, echoes, range, rowOf, until } from "./support.js";

const SCHEMA = { type: "object", properties: { n: { type: "integer" } }, required: ["n"] };

describe("a batch", () => {
  test("refills its slots, corrects a misfit once, and gives failures their reasons, in input order", async () => {
    const fiveAtWork = gate();
    async function script(request) {
      const n = rowOf(request);
      if (rig.model.requestCount() === 5) fiveAtWork.open();
      await fiveAtWork.opened;
      if (n === 3) return until(() => rig.recorded() === 29).then(() => fails(400, "No."));
      if (n === 11 || (n === 7 && request.turn === 0)) return says("It looks fine to me.");
      return calls("submit_report", { status: "success", conclusion: { n } });
    }
    const rig = await batchOf(30, script, {
      agents: [{ name: "narrow", description: "Has no tools.", prompt: "Answer.", tools: [] }],
      config: { agents: { max_threads: 5 } },
    });

    const result = await rig.batch({ agent: "narrow", schema: SCHEMA, out: "out.jsonl" });

    expect(result).toMatchObject({ rows: 30, succeeded: 28, failed: 2, left: 0, stopped: undefined });
    expect(result.failures.map(({ row }) => row)).toEqual([3, 11]);
    const rows = rig.output("out.jsonl");
    expect(rows.map((row) => row.n)).toEqual(range(30).map(String));
    expect(rows.map((row) => row.result?.n)).toEqual(range(30).map((n) => (n === 11 || n === 3 ? undefined : n)));
    expect(rows[10]).toMatchObject({ outcome: "failed", error: expect.stringMatching(/not fit.*looks fine/) });
    expect(rows[2]).toMatchObject({ outcome: "model_error", error: expect.stringContaining("No.") });
    expect(rig.asked().filter((n) => n === 7 || n === 11)).toEqual([7, 7, 11, 11]);
    // The row that waits holds one slot, and not the rows after the first five.
    expect(readFileSync(rig.stored("results.jsonl"), "utf8")).toMatch(/"row":5,.*"row":2,/s);
    expect(rig.model.peakConcurrent()).toBe(5);
  });

  test("fails a row that reaches its time limit", async () => {
    const rig = await batchOf(1, hangs(), { config: { agents: { job_max_runtime_seconds: 0.1, grace_seconds: 0.1 } } });

    expect(await rig.batch()).toMatchObject({ failed: 1 });
    expect(rig.output()).toMatchObject([
      { outcome: "timed_out", error: expect.stringContaining("time limit of 0.1 s") },
    ]);
  });

  test("with no terminal, refuses what a rule asks about and shows that in the output", async () => {
    const script = [calls("read_file", { path: "notes.txt" }), says("I could not read it.")];
    const homeFiles = { ".retinue/config.toml": '[permission.read]\n"notes.txt" = "ask"' };
    const rig = await batchOf(1, script, { files: { "notes.txt": "x" }, homeFiles });

    expect((await rig.cli(rig.args())).stdout).toContain("refused in 1 row");
    expect(rig.column("refused")).toEqual([expect.stringMatching(/read_file notes.txt: .*Nobody is here/)]);

    await rig.cli(rig.args("--yes", "--restart"));
    expect(rig.column("refused")).toEqual([""]);
  });

  test("counts a row that says it failed, or is partly done, as a failure, and exits with 3", async () => {
    const reports = (request) =>
      calls("submit_report", { status: ["success", "failed", "partial"][rowOf(request) - 1], conclusion: "So." });
    const rig = await batchOf(3, reports);

    const { code, stdout, stderr } = await rig.cli(rig.args());

    expect(code).toBe(3);
    expect(stdout).toMatch(/3 rows: 1 succeeded, 2 failed.*--retry-failed/s);
    expect(stderr).toContain("row 2 (Row 2): failed");
    expect(rig.column("outcome")).toEqual(["completed", "failed", "partial"]);
  });

  test("stops when the model fails for row after row", async () => {
    const rig = await batchOf(100, fails(404, "No such model."), { config: { agents: { max_threads: 1 } } });

    expect(await rig.batch()).toMatchObject({
      failed: 20,
      left: 80,
      stopped: expect.stringContaining("No such model"),
    });
  });

  test("lists the files that a row changed", async () => {
    const rig = await batchOf(1, [calls("write_file", { path: "new.txt", content: "x" }), says("Done.")]);

    await rig.batch({ agent: "worker" });

    expect(rig.column("files_changed")).toEqual(["new.txt"]);
    expect(rig.text("new.txt")).toBe("x");
  });

  test("keeps to the rows that it began with when an agent rewrites the input", async () => {
    const rewrites = [
      calls("read_file", { path: "rows.csv" }),
      calls("write_file", { path: "rows.csv", content: "x" }),
    ];
    const rig = await batchOf(4, (request) => (rowOf(request) === 1 && rewrites[request.turn]) || echoes);

    await rig.batch({ agent: "worker" });

    expect(rig.text("rows.csv")).toBe("x");
    expect(rig.column("result")).toEqual(answers(4));
  });

  test("fills an agent's declared inputs from the columns", async () => {
    const inputs = { depth: { type: "number", optional: false } };
    const rig = await batchOf(1, echoes, {
      agents: [{ name: "digger", description: "Digs.", prompt: "Dig.", inputs }],
      files: { "rows.csv": "n,depth\n1,3\n", "bad.csv": "n,depth\n1,3\n2,deep\n" },
    });

    await expect(rig.batch({ agent: "digger", file: "bad.csv" })).rejects.toThrow(/line 3: .*"depth" must be/);
    await rig.batch({ agent: "digger" });

    expect(rig.model.requests().map(({ task }) => task)).toEqual([expect.stringContaining("depth: 3")]);
  });
});
