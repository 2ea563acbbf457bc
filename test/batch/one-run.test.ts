import { rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { landBatch, resumeBatch } from "../../src/index.js";
import { calls, fails, hangs, says } from "../../src/testing/index.js";
import { git, writeFiles } from "../support/files.js";
import { answers, batchOf, echoes, QUOTA, range, rowOf, until } from "./support.js";

const listed = async (rig) => (await rig.supervisor.project()).runs.list();
const appends = calls("run_shell_command", { command: "echo once >> log.txt" });

describe("a batch is one run", () => {
  test.each([
    ["SIGKILL", () => ["runs", "resume"]],
    ["SIGINT", (rig) => rig.args("--agent", "worker")],
  ])("that after %s carries on a row in mid-work, and repeats no command", async (signal, again) => {
    let isFirst = true;
    const rig = await batchOf(3, (request) => {
      if (rowOf(request) !== 2) return echoes;
      return request.turn === 0 ? appends : isFirst ? hangs() : echoes;
    });
    const first = rig.start(rig.args("--agent", "worker", "--max-threads", "1", "--yes"));
    await until(() => rig.model.requestCount() === 3);
    first.child.kill(signal);
    await first.done;
    expect(await listed(rig)).toMatchObject([{ state: "unfinished", failed: 0, batch: { succeeded: 1, left: 2 } }]);
    isFirst = false;

    expect(await rig.cli(again(rig))).toMatchObject({ code: 0, stdout: expect.stringContaining("3 succeeded") });

    expect([rig.column("result"), rig.text("log.txt")]).toEqual([answers(3), "once\n"]);
    expect(await listed(rig)).toMatchObject([{ state: "completed", batch: { succeeded: 3, left: 0 } }]);
  });

  test("that a program resumes like any other, also where a spent quota halted a row", async () => {
    let isSpent = true;
    const rig = await batchOf(1, ({ turn }) => (turn === 0 ? appends : isSpent ? fails(429, QUOTA) : says("Done.")));
    const { run } = await rig.batch({ agent: "worker", yes: true });
    expect(await listed(rig)).toMatchObject([{ state: "unfinished", failed: 0 }]);
    isSpent = false;

    expect(await rig.supervisor.resume(run).result).toMatchObject({ outcome: "completed" });

    expect(rig.output()).toMatchObject([{ outcome: "completed", files_changed: "log.txt" }]);
    expect(rig.text("log.txt")).toBe("once\n");
  });

  test("that resumes from its own copy of the rows once their file is gone", async () => {
    const rig = await batchOf(2, echoes, { files: { "rows.csv": "\ufeffn,note\n1,é\n2,\n" } });
    await rig.batch({ signal: AbortSignal.abort() });
    rmSync(join(rig.root, "rows.csv"));

    expect(await resumeBatch(rig.supervisor)).toMatchObject({ succeeded: 2 });

    expect(rig.text()).toMatch(/^\ufeffn,note,.*\n1,é,completed,Answer 1.*\n2,,completed,Answer 2/);
  });

  test("that is unfinished until its output is written", async () => {
    const rig = await batchOf(1, () => {
      writeFiles(rig.root, { "out.csv": "The person's own." });
      return echoes;
    });
    await expect(rig.batch()).rejects.toThrow("not overwritten");
    expect(await listed(rig)).toMatchObject([{ state: "unfinished" }]);
    rmSync(join(rig.root, "out.csv"));

    expect(await resumeBatch(rig.supervisor)).toMatchObject({ succeeded: 1, ran: 0 });

    expect([rig.column("result"), await listed(rig)]).toMatchObject([answers(1), [{ state: "completed" }]]);
  });

  test("that cannot be resumed once another has taken its output", async () => {
    const rig = await batchOf(1);
    const { run } = await rig.batch({ signal: AbortSignal.abort() });
    await rig.batch({ restart: true });

    await expect(rig.supervisor.resume(run).result).rejects.toThrow("A later batch has taken its output");
  });
});

describe("a row is no clean success", () => {
  test("if it cites what it never read", async () => {
    const rig = await batchOf(2, (request) => says(rowOf(request) === 1 ? "The bug is at src/gone.js:12." : "Fine."));

    expect((await rig.cli(rig.args())).stdout).toContain("2 succeeded (1 unsupported)");
    expect(rig.output()).toMatchObject([
      { outcome: "unsupported", unsupported: expect.stringContaining("src/gone.js:12") },
      { outcome: "completed", unsupported: "" },
    ]);
  });

  test("if its check fails", async () => {
    const rig = await batchOf(1);

    expect(await rig.batch({ agent: "worker", check: "exit 4", yes: true })).toMatchObject({ failed: 1 });
    expect(rig.output()).toMatchObject([{ outcome: "failed", error: expect.stringContaining("exit 4") }]);
  });
});

describe("landing a batch", () => {
  const homeFiles = {
    ".retinue/agents/apart.md": "---\nname: apart\ndescription: Apart.\nisolation: worktree\n---\nGo.",
  };
  const TEXT = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

  /** Each row runs a command in its worktree, and reports with a status. */
  async function finished(rows, uncommitted = {}, committed = {}) {
    const script = (request) => {
      const [command, status = "success"] = rows[rowOf(request) - 1];
      return [calls("run_shell_command", { command }), calls("submit_report", { status, conclusion: "So." })][
        request.turn
      ];
    };
    const rig = await batchOf(rows.length, script, { files: { "a.txt": TEXT, ...committed }, homeFiles });
    writeFiles(rig.root, uncommitted);
    return { rig, ...(await rig.batch({ agent: "apart", yes: true })) };
  }

  test("merges rows in their order, lands nothing twice, and can be undone", async () => {
    const { rig, run } = await finished([
      ["sed -i s/1/one/ a.txt"],
      ["sed -i s/4/four/ a.txt; printf '\\0\\377' > b.bin"],
      ["sed -i s/1/uno/ a.txt"],
    ]);

    for (const _ of [1, 2])
      expect(await landBatch(rig.supervisor, run)).toMatchObject({ landed: [1, 2], stuck: [{ row: 3 }] });
    expect(rig.text("a.txt")).toBe(TEXT.replace("1", "one").replace("4", "four"));
    expect(git(rig.root, "status", "--short")).toBe("M a.txt\n?? b.bin\n?? out.csv");

    expect((await rig.cli(["runs", "undo", "--yes"])).code).toBe(0);
    expect(rig.text("a.txt")).toBe(TEXT);
  });

  test("leaves out rows that failed, are half done, or fail the check", async () => {
    const { rig } = await finished([
      ["echo good > good.txt"],
      ["echo half > half.txt", "failed"],
      ["echo part > part.txt", "partial"],
      ["echo bad > bad.txt"],
    ]);
    expect((await rig.cli(rig.args("--agent", "apart"))).stdout).toContain("retinue runs land");

    const { code, stdout } = await rig.cli(["runs", "land", "--check", "test ! -e bad.txt", "--json", "--yes"]);

    expect([code, JSON.parse(stdout)]).toMatchObject([3, { landed: [1], stuck: [{ row: 4 }], skipped: [2, 3] }]);
    expect(git(rig.root, "status", "--short")).toBe("?? good.txt\n?? out.csv");
  });

  test("takes a patch that changes and deletes many files with odd names, beside the person's edit", async () => {
    const names = [":(x) [a]* é.txt", ...range(200).map((n) => `many/${n}.txt`)];
    const { rig } = await finished(
      [["sed -i s/1/one/ ./:* many/* && rm a.txt"]],
      {},
      Object.fromEntries(names.map((name) => [name, TEXT])),
    );
    const edited = ["many/99.txt", names[0]];
    writeFiles(rig.root, Object.fromEntries(edited.map((name) => [name, TEXT.replace("3", "three")])));

    expect(await landBatch(rig.supervisor)).toMatchObject({ landed: [1], stuck: [] });

    for (const name of edited) expect(rig.text(name)).toBe(TEXT.replace("3", "three").replace("1", "one"));
    expect(git(rig.root, "diff", "--shortstat")).toContain("202 files changed");
  });

  test("takes patches to files that were not committed", async () => {
    const { rig } = await finished([["echo two >> new.txt"]], { "new.txt": "one\n" });

    for (const _ of [1, 2]) expect(await landBatch(rig.supervisor)).toMatchObject({ landed: [1], stuck: [] });
    expect(rig.text("new.txt")).toBe("one\ntwo\n");
  });
});
