import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { itemsOf } from "../../src/frontends/page/data.js";
import { callFailed } from "../../src/frontends/state.js";
import { calls, callsAll, says } from "../../src/testing/index.js";
import { delegatesTo, delegation, gate, harness } from "../support/harness.js";
import { heartbeatAfter } from "../workspace/setup.js";
import { role, shell, write } from "./one-account-rig.js";
import { dataOf, standings, until } from "./page/support.js";
import { noShell } from "./terminal/support.js";

test("a flag stands while a follow-up is under way, and after one that only says thanks", async () => {
  const replied = gate();
  const { open, supervisor, eventsOf } = await harness({
    worker: [says("See gone.ts:3."), () => replied.opened.then(() => says("You are welcome."))],
  });
  const run = await open();
  await run.delegate({ agent: "worker", task: "Go." });
  run.send("Thanks.", "worker-1");
  await until(() => eventsOf("agent_started").length === 2);
  expect((await dataOf(supervisor)).byId["worker-1"]).toMatchObject({
    unsupported: 1,
    claimed: { text: "See gone.ts:3." },
  });
  replied.open();
  await until(() => eventsOf("agent_ended").length === 2);
  expect((await run.close()).standings).toEqual({ flagged: 1 });
  expect(standings(await dataOf(supervisor))).toEqual({ "worker-1": "flagged" });
});

test("work that landed, was undone and was redone is its author's, and is listed once", async () => {
  const [delegates, answers] = delegatesTo("worker", "Go.", { worktree: true });
  const { open, supervisor } = await harness({
    lead: [delegates, calls("apply_agent_changes", { id: "worker-1" }), answers],
    worker: [write("a.txt"), says("Written.")],
  });
  const run = await open();
  const listed = async () => itemsOf((await dataOf(supervisor)).files).map(({ agent, absent }) => [agent, absent]);
  await run.prompt("Go.");
  expect(await listed()).toEqual([["worker-1", undefined]]);
  await run.undo();
  expect(await listed()).toEqual([["worker-1", "undone"]]);
  expect(await run.close()).toMatchObject({ filesChanged: [], undone: ["a.txt"] });
  const again = await open({ resume: true });
  await again.redo();
  expect(await again.close()).toMatchObject({ filesChanged: ["a.txt"], undone: undefined });
});

test.skipIf(noShell)(
  "a file that ends as it began is not changed, and a landing's checks are on the page",
  async () => {
    const inWorktree = (name) => delegation(name, "Go.", { worktree: true });
    const { run, cli, supervisor, eventsOf } = await harness(
      {
        lead: [
          callsAll(inWorktree("one"), inWorktree("two")),
          calls("apply_agent_changes", { ids: ["one-1", "two-1"], check: "test ! -e bad" }),
          write("scratch"),
          shell("rm scratch"),
          says("Done."),
        ],
        one: [write("draft"), shell("mv draft good"), says("ok")],
        two: [write("bad"), says("ok"), says("I cannot mend it.")],
      },
      { files: Object.fromEntries(["one", "two"].map(role)) },
    );
    const files = { filesChanged: ["good"], changedBack: ["scratch"] };
    expect([await run(), eventsOf("turn_ended")[0]]).toMatchObject([files, files]);
    expect((await cli(["runs", "resume"])).stderr).toContain("Files changed: good\n");
    const checks = eventsOf("tool_ended").filter(({ call }) => call.startsWith("check:"));
    expect(checks.map(callFailed)).toEqual([false, true, false]);
    const data = await dataOf(supervisor);
    expect(itemsOf(data.files).map(({ path, absent }) => [path, absent])).toEqual([
      ["good", undefined],
      ["bad", "unlanded"],
      ["scratch", "reverted"],
    ]);
    expect([data.byId["one-1"].landingCheck, data.byId["two-1"].landingCheck]).toMatchObject([
      { passed: true },
      { command: "test ! -e bad", passed: false, exitCode: 1 },
    ]);
  },
);

test.skipIf(noShell)(
  "a command that a kill cut short, and what it wrote, are in the result and on the page",
  async () => {
    const command = "echo 1 > half; sleep 600";
    const { start, supervisor, root } = await harness({
      lead: delegatesTo("worker"),
      worker: [shell(command), says("ok")],
    });
    const { child, done } = start(["run", "Go."]);
    await until(() => existsSync(join(root, "half")));
    await heartbeatAfter(join(root, "half"), (await supervisor.project()).stateDir);
    child.kill("SIGKILL");
    await done;
    const failed = async () => itemsOf((await dataOf(supervisor)).byId["worker-1"].failedCommands);
    expect(await failed()).toMatchObject([{ command, status: "killed" }]);
    const { filesChanged, reports } = await supervisor.resume().result;
    expect([filesChanged, reports[0].observed.filesChanged]).toEqual([["half"], ["half"]]);
    expect(await failed()).toMatchObject([{ command, status: "killed" }]);
  },
);

test("a summary stays short: of many subagents it lists those that need attention, and counts the rest", async () => {
  const tasks = ["Fail.", "Guess.", ...Array(6).fill("Pass.")].map((task) => delegation("explorer", task));
  const { cli } = await harness({
    lead: [callsAll(...tasks), calls(...delegation("explorer", "Pass.", { retry_of: "explorer-1" })), says("Done.")],
    explorer: ({ task }) =>
      task.includes("Fail.")
        ? calls("submit_report", { status: "failed", conclusion: "No." })
        : says(task.includes("Guess.") ? "The tests pass." : "ok"),
  });
  const { code, stderr } = await cli(["run", "Go."]);
  expect([code, stderr]).toEqual([
    0,
    expect.stringMatching(
      /\n\nexplorer-1: .*failed and was retried.*\nexplorer-2: .*\n {2}not checked: .*\nNot listed: 7 completed\..*\nRun .*9 subagents, 1 retried, .*\n$/,
    ),
  ]);
});
