import { randomUUID } from "node:crypto";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { calls, callsAll, hangs, raw, says } from "../../../src/testing/index.js";
import { reviewing } from "../../commands/support.js";
import { stdioServer } from "../../mcp/support.js";
import { gate } from "../../support/harness.js";
import { conversation } from "../../support/tmux.js";
import { noShell, stallingAt } from "./support.js";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const echo = ({ userTexts }) => says(`Heard ${userTexts.at(-1).slice(0, 30).replaceAll("\n", "|")}.`);
const EDITOR = "sed -i s/first/edited/";

describe.skipIf(noShell)("a working day", () => {
  test("a plan is rejected, and the next is edited and approved", async () => {
    const write = calls("write_file", { path: "n.txt", content: "x" });
    const lead = [says("A bad plan."), says("The first plan."), write, says("Carried out.")];
    const { term, root, model } = await conversation({ lead }, { env: { EDITOR } });
    await term.press("BTab");
    await term.shows("plan mode ·");
    await term.send("Add a file");
    await term.shows("Carry out this plan?");
    await term.press("Up", "Enter");
    await term.shows("Still in plan mode");
    await term.send("!touch n.txt");
    await term.shows("Shift-Tab ends it");
    await term.send("/plan");
    await term.shows("type what to change");
    await term.send("Another way");
    await term.shows(/The first plan.*Carry out this plan/s);
    await term.press("Down", "Enter");
    await term.shows("Carry out the edited plan?");
    expect(existsSync(join(root, "n.txt"))).toBe(false);
    await term.press("Enter");
    await term.shows(/Carried out.*workspace-write/s);
    expect(model.requests().at(-1).userTexts.join()).toContain("The edited plan.");
    expect(existsSync(join(root, "n.txt"))).toBe(true);
  });

  test("a narrow footer keeps the mode", async () => {
    const { term } = await conversation({ lead: hangs("Looking") }, { args: ["--plan", "Go on"], columns: 40 });
    await term.shows(/Looking.*plan mode · .*Esc interrupts/s);
  });

  test("it opens with a prompt, and comes back by --continue and by searching in /resume", async () => {
    const { term, start, run } = await conversation({ lead: echo }, { args: ["修复 the login"] });
    await term.shows("Heard 修复 the login.");
    await term.send("/exit");
    await term.shows("[exit 0");
    await run("Tidy the cart");
    const next = await start("--continue");
    await next.shows(/Heard Tidy the cart.*Resumed run/s);
    await next.send("/clear");
    await next.shows("This is a new run");
    await next.send("/resume");
    await next.shows(/Tidy the cart +just now\n.*修复 the login/);
    await next.type("login 修复");
    await next.hides(/Tidy the cart +just now/);
    await next.press("Enter");
    await next.shows(/Heard 修复 the login.*Resumed run/s);
  });

  test("/mcp shows the servers, and /init asks for an AGENTS.md", async () => {
    const { command, args } = stdioServer().settings;
    const config = `[mcp_servers.docs]\ncommand = ${JSON.stringify(command)}\nargs = ${JSON.stringify(args)}\n`;
    const { term } = await conversation({ lead: echo }, { homeFiles: { ".retinue/config.toml": config } });
    await term.send("/mcp");
    await term.shows(/› \/mcp.*docs/s);
    await term.send("/init");
    await term.shows("Heard Write an AGENTS.md");
  });

  test("/review gives as confirmed only what a second subagent has confirmed", async () => {
    const { term, root } = await conversation({ explorer: reviewing() }, { files: { "a.js": "old\n" }, rows: 40 });
    writeFileSync(join(root, "a.js"), "new\n");
    await term.send("/review");
    await term.shows(/1 of 2 findings confirmed.*Confirmed.*A real fault.*Refuted.*A false fault.*› Ask/s);
  });

  test("queued messages follow the turn, can be taken back, and return after an interrupt", async () => {
    const released = gate();
    const lead = [() => released.opened.then(() => says("One done.")), hangs("Working on two")];
    const { term, model } = await conversation({ lead });
    await term.send("one");
    await term.shows("Tab queues it");
    for (const text of ["two", "three", "oops"]) {
      await term.type(text);
      await term.press("Tab");
      await term.shows(`${text} (queued`);
    }
    await term.press("Up");
    await term.hides("oops (queued");
    await term.press("C-c");
    released.open();
    await term.shows("Working on two");
    await term.press("Escape");
    await term.shows(/Interrupted.*› three\n/s);
    expect(model.requests().at(-1).userTexts).toEqual(["one", "two"]);
  });

  test("what is queued behind a command that fails returns to the prompt", async () => {
    const released = gate();
    const { term } = await conversation({ lead: [() => released.opened.then(() => says("One done."))] });
    await term.send("one");
    await term.shows("Tab queues it");
    for (const text of ["/resume no-such-run", "two"]) {
      await term.type(text);
      await term.press("Tab");
      await term.shows(`${text} (queued`);
    }
    released.open();
    await term.shows(/No run in this workspace.*› two\n/s);
  });

  test("!command, the editor, a pasted image and lines that were pasted unmarked all reach the lead", async () => {
    // Where screenshots are put: outside the workspace, and not in the agent's own /tmp.
    const shot = `/tmp/my shot ${randomUUID()}.png`;
    writeFileSync(shot, PNG, "base64");
    onTestFinished(() => rmSync(shot));
    const { term, model } = await conversation({ lead: echo }, { env: { EDITOR } });
    await term.send("!seq 1 8");
    await term.shows(/└ 1\n.*8\n/s);
    await term.type("the first draft");
    await term.press("C-g");
    await term.shows("› the edited draft");
    await term.paste(shot.replaceAll(" ", "\\ "));
    await term.shows(/@"\//);
    await term.press("Enter");
    await term.shows("Heard the edited draft");
    expect(JSON.stringify(model.requests()[0].body)).toMatch(/\$ seq 1 8.*data:image\/png/);
    await term.type("red\rgreen\rblue\r");
    await term.shows("› red\n  green\n  blue");
    expect(model.requestCount()).toBe(1);
    await term.press("Enter");
    await term.shows("Heard red|green|blue.");
  });

  test("an unmarked paste stays whole when Retinue is slow to read its end", async () => {
    const stall = stallingAt("green");
    const { term, model } = await conversation({ lead: echo }, { env: stall.env });
    await term.type("red\rgreen\r");
    await stall.during(term, 50, () => term.type("blue\r"));
    await term.shows("› red\n  green\n  blue");
    await term.send("black");
    await term.shows("Heard red|green|blue|black.");
    expect(model.requestCount()).toBe(1);
  });

  test("it shows reasoning, tasks, edits, the context and the cost", async () => {
    const todos = [
      { content: "Read it", status: "completed" },
      { content: "Mend it", status: "in_progress" },
    ];
    const edit = { path: "a.txt", old_string: "same\nold", new_string: "same\nnew" };
    const thinking = raw([{ choices: [{ index: 0, delta: { reasoning_content: "Weighing 两种 ways" } }] }], {
      ending: "hang",
    });
    const config = "[providers.openai.models.scripted]\nprice = { input = 100, output = 100 }\n";
    const { term } = await conversation(
      {
        lead: [callsAll(["todo_write", { todos }], ["edit_file", edit]), thinking],
      },
      { files: { "a.txt": "same\nold\n" }, homeFiles: { ".retinue/config.toml": config } },
    );
    await term.send("Go");
    await term.shows(
      /└ -old\n +\+new.*Weighing 两种 ways\n\n +Tasks: 1 of 2 done\n +▸ Mend it.*\$\d\.\d+ · context \d+%/s,
    );
    await term.press("Escape");
    await term.shows("Interrupted");
  });
});
