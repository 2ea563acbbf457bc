import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { calls, says } from "../../src/testing/index.js";
import { git } from "../support/files.js";
import { afterUpgrade, RUNS, storedFiles } from "./release.js";

const timesIn = (request, text) => JSON.stringify(request.body).split(text).length - 1;

test("laying the stored files out where they were made changes no byte", () => {
  const files = storedFiles("/fixture");
  expect(files.filter(({ name }) => name.endsWith(".journal"))).toHaveLength(Object.keys(RUNS).length);
  expect(files.filter(({ bytes, stored }) => !bytes.equals(stored)).map(({ name }) => name)).toEqual([]);
});

test("every run of 0.1.0 is listed, and its audit trail is shown", async () => {
  const { cli } = await afterUpgrade();
  const { stdout } = await cli(["runs", "list"]);
  const lineOf = (id) => stdout.split("\n").find((line) => line.includes(id));
  expect(lineOf(RUNS.finished)).toContain("completed");
  for (const id of [RUNS.worktree, RUNS.background, RUNS.compacted]) expect(lineOf(id)).toContain("unfinished");
  expect(lineOf(RUNS.batch)).toMatch(/unfinished +4 rows: 2 succeeded, 0 failed, 2 left/);
  for (const id of Object.values(RUNS)) {
    const stdout = expect.stringContaining(id === RUNS.worktree ? "rm old.txt" : "");
    expect(await cli(["runs", "show", id])).toMatchObject({ code: 0, stdout });
  }
});

test("a finished run of 0.1.0 gives its answer again, and asks nothing", async () => {
  const { cli, model } = await afterUpgrade();
  expect(await cli(["runs", "resume", RUNS.finished])).toMatchObject({ code: 0, stdout: "Saved.\n" });
  expect(model.requestCount()).toBe(0);
});

test("a subagent carries on in the worktree that 0.1.0 made, and all of its work can be applied", async () => {
  const { cli, model, root, text } = await afterUpgrade({
    lead: ({ turn }) => (turn === 1 ? calls("apply_agent_changes", { id: "worker-1" }) : says("Done.")),
    worker: ({ turn }) =>
      turn === 2 ? calls("write_file", { path: "later.txt", content: "later\n" }) : says("Changed it."),
  });
  expect(git(root, "worktree", "list")).toContain("[retinue/worker-1-ed07ac]");

  expect(await cli(["runs", "resume", RUNS.worktree])).toMatchObject({ code: 0, stdout: "Done.\n" });

  expect(model.requests("worker").map(({ turn }) => turn)).toEqual([2, 3]);
  expect(model.requests("lead").map(({ turn }) => turn)).toEqual([1, 2]);
  expect(model.toolResults("lead")[0]).toContain("Changed it.");
  expect(model.toolResults("lead")[1]).toContain("later.txt");
  expect(["app.txt", "new.txt", "worker.log", "later.txt", "draft.txt"].map(text)).toEqual([
    "one\nTWO\nthree\n",
    "new\n",
    "ran\n",
    "later\n",
    "not committed\n",
  ]);
  expect(existsSync(join(root, "old.txt"))).toBe(false);
  expect(git(root, "branch", "--format=%(refname:short)")).toBe("main");
});

test("background subagents of 0.1.0 carry on, and the lead hears each report once", async () => {
  const { supervisor, model, text } = await afterUpgrade({
    lead: ({ turn }) => (turn === 1 ? calls("wait_for_agents") : says("Done.")),
    worker: ({ task }) => says(`report-${task}`),
  });

  const { outcome, answer, reports } = await supervisor.resume(RUNS.background).result;

  expect([outcome, answer]).toEqual(["completed", "Done."]);
  expect(reports.map((report) => report.text).sort()).toEqual(["report-a", "report-b", "report-c"]);
  const asked = model.requests("worker").toSorted((a, b) => a.task.localeCompare(b.task));
  expect(asked.map(({ task, turn }) => `${task} ${turn}`)).toEqual(["b 1", "c 1"]);
  expect(asked[1].results[0].text).toContain("outcome is unknown");
  expect(["a", "b", "c"].map((task) => timesIn(model.requests("lead").at(-1), `report-${task}`))).toEqual([1, 1, 1]);
  expect(["b.log", "c.log"].map(text)).toEqual(["ran\n", "ran\n"]);
});

test("a run that 0.1.0 compacted carries on from its summary", async () => {
  const { cli, model, text } = await afterUpgrade({ lead: says("Done.") });

  expect(await cli(["runs", "resume", RUNS.compacted])).toMatchObject({ code: 0, stdout: "Done.\n" });

  expect(model.requests()).toMatchObject([
    {
      userTexts: ["First.", "Third.", expect.stringContaining("a first and a second thing"), "Fourth."],
      results: [{ name: "run_shell_command" }],
    },
  ]);
  expect(timesIn(model.requests()[0], "Answer to Second.")).toBe(0);
  expect(text("lead.log")).toBe("ran\n");
});
