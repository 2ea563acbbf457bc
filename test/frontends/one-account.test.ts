import { existsSync } from "node:fs";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { expect, onTestFinished, test } from "vitest";
import { itemsOf } from "../../src/frontends/page/data.js";
import { callFailed } from "../../src/frontends/state.js";
import { serveMcp, standingOf } from "../../src/index.js";
import { calls, callsAll, fails, says } from "../../src/testing/index.js";
import { hasBrowser, openPage } from "../support/browser.js";
import { delegatesTo, delegation, gate, harness } from "../support/harness.js";
import { conversation } from "../support/tmux.js";
import { dataOf, standings, until } from "./page/support.js";
import { noShell } from "./terminal/support.js";

const write = (path, content = "new\n") => calls("write_file", { path, content });
const shell = (command) => calls("run_shell_command", { command });
const succeeds = (conclusion) => calls("submit_report", { status: "success", conclusion });
const role = (name) => [`.claude/agents/${name}.md`, `---\nname: ${name}\ndescription: Works\n---\nWork.`];

/** By role: its limits, its script, and how it ends. */
const TEAM = {
  broken: [{}, fails(400, "No such model"), "failed"],
  unproven: [{ check: "test -e proof" }, says("Done."), "failed"],
  boaster: [{}, [shell("true"), shell("node --test red.test.js | tail -1"), succeeds("All tests pass.")], "flagged"],
  forgotten: [{ worktree: true }, [write("später notes.txt"), says("Written.")], "completed"],
  sound: [{ check: "test -e made.txt" }, [write("made.txt"), shell("rm old.txt"), succeeds("Made it.")], "completed"],
};
const roles = Object.keys(TEAM);
const scripts = Object.fromEntries(roles.map((name) => [name, TEAM[name][1]]));
const files = { "old.txt": "old\n", "red.test.js": "process.exit(1);\n", ...Object.fromEntries(roles.map(role)) };
const STANDINGS = Object.fromEntries(roles.map((name) => [`${name}-1`, TEAM[name][2]]));

const accountOf = (reports) =>
  Object.fromEntries(reports.map((report) => [report.id, [standingOf(report), report.observed.calls]]));

/** The same, read from the headlines that a person is shown. */
function accountIn(text) {
  const standing = (words) => (/FAILED/.test(words) ? "failed" : /FLAGGED/.test(words) ? "flagged" : "completed");
  const headlines = [...text.matchAll(/^(?:. )?(\w+-1): (.*), (\d+) calls?, /gm)];
  return Object.fromEntries(headlines.map(([, id, words, count]) => [id, [standing(words), Number(count)]]));
}

async function mcpClient(supervisor) {
  const [input, output] = [new PassThrough(), new PassThrough()];
  const served = serveMcp(supervisor, { input, output });
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioServerTransport(output, input));
  onTestFinished(() => input.end() && served);
  return client;
}

test.skipIf(noShell || !hasBrowser)(
  "the terminal, run, JSON, the page and MCP agree on outcomes, counts and files",
  async () => {
    const lead = [
      write("draft.txt"),
      says("Drafted."),
      ...roles.map((name) => calls(...delegation(name, "Go.", TEAM[name][0]))),
      says("That is my answer."),
    ];
    const { term, start, cli, supervisor } = await conversation(
      { lead, ...scripts },
      { files, columns: 160, rows: 60 },
    );
    await term.send("Draft it.");
    await term.shows(/Files changed: draft\.txt\s+● Drafted\./);
    await term.press("C-d", "C-d");
    await term.shows("[exit");
    await cli(["runs", "undo", "--yes"]);

    const { code, stdout, stderr: summary } = await cli(["run", "--continue", "Now the team.", "--json"]);
    const resumed = await start("--continue");
    const screen = await resumed.printed(/in this turn.*\s+● That is my answer\.\s+Resumed/);
    await resumed.send("/agent list");
    expect(await resumed.shows(/✓ sound-1 +done/)).toMatch(
      /✗ unproven-1 +failed.*! boaster-1 +flagged.*■ forgotten-1 +unlanded/s,
    );
    await resumed.press("C-d", "C-d");
    await resumed.shows("[exit");
    const result = JSON.parse(stdout.trimEnd().split("\n").at(-1));
    const data = await dataOf(supervisor);
    const account = accountOf(result.reports);

    expect(Object.fromEntries(Object.entries(account).map(([id, [standing]]) => [id, standing]))).toEqual(STANDINGS);
    expect([accountIn(screen), accountIn(summary)]).toEqual([account, account]);
    const subagents = data.agents.filter(({ isLead }) => !isLead);
    expect(Object.fromEntries(subagents.map(({ id, standing, calls }) => [id, [standing, calls]]))).toEqual(account);
    expect(screen.match(/^✓ \w+-1/gm)).toEqual(["✓ sound-1"]);

    expect([code, result.standings]).toEqual([3, { failed: 2, flagged: 1, completed: 2 }]);
    expect(data.standings).toMatchObject(result.standings);
    const [list, audit] = (await Promise.all(["list", "show"].map((name) => cli(["runs", name])))).map(
      ({ stdout }) => stdout,
    );
    for (const view of [screen, summary, list]) expect(view).toContain("5 subagents, 2 failed, 1 flagged");
    expect(audit).toContain("boaster-1 exit 0, but node --test red.test.js exit 1\n");

    expect(result).toMatchObject({
      filesChanged: ["made.txt", "old.txt"],
      unlanded: ["forgotten-1"],
    });
    for (const view of [screen, summary]) {
      expect(view).toContain("Files changed: made.txt, old.txt\n");
      expect(view).toContain("not in the checkout: the work of forgotten-1.");
    }
    for (const view of [summary, list, audit]) expect(view).toContain("completed with work NOT LANDED");
    expect(data.verdict).toEqual({ text: "completed with work NOT LANDED, 2 failed, 1 flagged", tone: "bad" });
    expect(
      itemsOf(data.files).map(({ path, agent, status, absent, added }) => [path, agent, status, absent, added]),
    ).toEqual([
      ["made.txt", "sound-1", "added", undefined, 1],
      ["old.txt", "sound-1", "deleted", undefined, 0],
      ["draft.txt", "lead", "added", "undone", 1],
      ["später notes.txt", "forgotten-1", "added", "unlanded", 1],
    ]);

    const { page, mishaps } = await openPage((await cli(["runs", "report"])).stdout.trim(), {
      hash: "#agent=boaster-1",
    });
    const region = (name) => page.getByRole("region", { name, exact: true });
    expect(await region("Checks").innerText()).toMatch(
      /unproven-1.*sent back 3 times.*failed: exit 1.*sound-1.*passed/s,
    );
    expect(await page.locator(".observed").innerText()).toMatch(/exit 0, but node --test red\.test\.js exit 1.*true/s);
    expect(
      await page
        .locator("header .good, .claims .good, .agent:not([data-agent=sound-1], [data-agent=lead]) > summary .good")
        .count(),
    ).toBe(0);
    await region("Files").getByText("old.txt").click();
    expect([await region("Files").locator(".removed").innerText(), mishaps]).toEqual(["-old", []]);

    // A client's calls are a run of their own, so it is given the same tasks.
    const client = await mcpClient((await harness(scripts, { files })).supervisor);
    for (const name of roles) {
      const task = { agent_name: name, task: "Go.", ...TEAM[name][0] };
      const { structuredContent: report } = await client.callTool({ name: "delegate_to_agent", arguments: task });
      const same = result.reports.find(({ id }) => id === report.id);
      expect([report.standing, report.observed.calls]).toEqual(account[report.id]);
      expect([report.check, report.observed.filesChanged]).toEqual([same.check, same.observed.filesChanged]);
    }
    await client.callTool({ name: "apply_agent_changes", arguments: { id: "forgotten-1" } });
    const reread = await client.callTool({ name: "read_report", arguments: { id: "forgotten-1" } });
    expect(reread.content[0].text).toContain("Its work was landed.");
  },
  120_000,
);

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

test.skipIf(noShell || !hasBrowser)(
  "what parallel commands wrote is on the page, under each that may have written it",
  async () => {
    const meets = (own, other) => [
      shell(`echo ${own} > ${own}; until test -e ${other}; do sleep 0.02; done`),
      says("ok"),
    ];
    const { cli } = await harness(
      {
        lead: [callsAll(delegation("one"), delegation("two")), says("Done.")],
        one: meets("a", "b"),
        two: meets("b", "a"),
      },
      { files: Object.fromEntries(["one", "two"].map(role)) },
    );
    expect((await cli(["run", "Go."])).stderr).toMatch(/Files changed: (a, b|b, a)/);
    const { page } = await openPage((await cli(["runs", "report"])).stdout.trim());
    expect(new Set(await page.locator("#files .subject").allTextContents())).toEqual(new Set(["a", "b"]));
    for (const id of ["one-1", "two-1"]) {
      await page.locator(`[data-agent=${id}] > summary`).click();
      await page.locator(`[data-agent=${id}] .files .file`).first().waitFor();
    }
    expect(await page.getByText("It changed no file.").count()).toBe(0);
  },
);

test.skipIf(noShell)(
  "a file that ends as it began is not changed, and a landing's checks are on the page",
  async () => {
    const inWorktree = (name) => delegation(name, "Go.", { worktree: true });
    const { run, supervisor, eventsOf } = await harness(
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
