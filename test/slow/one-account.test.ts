import { PassThrough } from "node:stream";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { expect, onTestFinished, test } from "vitest";
import { itemsOf } from "../../src/frontends/page/data.js";
import { serveMcp, standingOf } from "../../src/index.js";
import { calls, callsAll, fails, says } from "../../src/testing/index.js";
import { role, shell, write } from "../frontends/one-account-rig.js";
import { dataOf } from "../frontends/page/support.js";
import { noShell } from "../frontends/terminal/support.js";
import { hasBrowser, openPage } from "../support/browser.js";
import { delegation, harness } from "../support/harness.js";
import { conversation } from "../support/tmux.js";

const succeeds = (conclusion) => calls("submit_report", { status: "success", conclusion });

/** By role: its limits, its script, and how it ends. */
const TEAM = {
  broken: [{}, fails(400, "No such model"), "failed"],
  unproven: [{ check: "test -e proof" }, says("Done."), "failed"],
  boaster: [{}, [shell("true"), shell("node --test red.test.js | tail -1"), succeeds("All tests pass.")], "flagged"],
  forgotten: [{ worktree: true }, [write("später notes.txt"), says("Written.")], "completed"],
  sound: [{ check: "test -e made.txt" }, [write("made.txt"), shell("rm old.txt"), succeeds("Made it.")], "completed"],
};
const roles = Object.keys(TEAM);
const files = {
  "old.txt": "old\n",
  "red.test.js": "process.exit(1);\n",
  ...Object.fromEntries(roles.map(role)),
};
const scripts = Object.fromEntries(roles.map((name) => [name, TEAM[name][1]]));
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
