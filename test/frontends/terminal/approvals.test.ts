import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { calls, says } from "../../../src/testing/index.js";
import { gate } from "../../support/harness.js";
import { conversation } from "../../support/tmux.js";
import { asking, delegatesAll, noShell, shortWaits, stallingAt } from "./support.js";

const shell = (command) => calls("run_shell_command", { command });
const after = (held, step) => () => held.opened.then(() => step);

describe.skipIf(noShell)("requests", () => {
  async function twoAskers() {
    const second = gate();
    const edit = calls("edit_file", { path: "b.ts", old_string: "one", new_string: "two" });
    const rig = await conversation(
      {
        lead: [delegatesAll(["worker", "Clean up"], ["default", "Fix b.ts"]), says("Both ended.")],
        worker: [shell("rm build.log"), says("Removed.")],
        default: [after(second, edit), says("Edited.")],
      },
      asking({ "build.log": "old", "b.ts": "const b = 'one';\n" }),
    );
    await rig.term.send("Go");
    await rig.term.shows(/worker-1 asks to use run_shell_command\n┃ │ rm build\.log\n[\s\S]*y once/);
    second.open();
    expect(await rig.term.shows("1 more waiting")).not.toContain("default-1 asks");
    return rig;
  }

  test("come one at a time, each with its agent and its command or diff, and one key answers one", async () => {
    const { term, root, model } = await twoAskers();
    await term.type("yy");
    const second = await term.shows(/default-1 asks to use edit_file[\s\S]*y once/);
    expect(second).toMatch(/┃ │ b\.ts\n[\s\S]*-const b = 'one';\n┃ │ \+const b = 'two';/);
    expect(await term.tmux("capture-pane", "-p", "-e")).toContain("\x1b[32m+const b = 'two';");
    expect(readFileSync(join(root, "b.ts"), "utf8")).toContain("one");
    await term.type("y");
    const end = await term.shows("Files changed");
    expect(model.toolResults("worker")).toEqual(["[Exit code 0]"]);
    expect(end).toMatch(/Files changed: (b\.ts, build\.log|build\.log, b\.ts)/);
    expect(existsSync(join(root, "build.log"))).toBe(false);
  });

  test("a stopped agent's request is withdrawn, and the next takes its place", async () => {
    const { term, root } = await twoAskers();
    await term.send("/agent stop worker-1");
    await term.shows(/default-1 asks to use edit_file[\s\S]*y once/);
    expect(await term.everything()).toContain("worker-1 · run_shell_command rm build.log · withdrawn");
    expect(existsSync(join(root, "build.log"))).toBe(true);
  });

  test("a message that is being typed answers nothing, however long the pause, and is kept", async () => {
    const held = gate();
    const lead = [after(held, shell("touch made")), shell("touch wanted"), says("Ended.")];
    const { term, root } = await conversation({ lead }, asking());
    await term.send("Go");
    await term.shows("Type to steer");
    await term.type("s");
    await term.shows("› s");
    held.open();
    await term.shows("Esc keeps your message");
    await term.type("ay yes");
    await term.shows("› say yes");
    await term.press("Escape");
    await term.shows(/y once.*› say yes/s);
    await term.paste("y");
    await term.shows("› say yesy");
    await term.press("C-c");
    await term.shows(/y once[^›]*$/);
    await term.press("Escape");
    await term.shows(/touch wanted.*y once/s);
    await term.type("y");
    await term.shows("Ended.");
    expect(["made", "wanted"].filter((name) => existsSync(join(root, name)))).toEqual(["wanted"]);
  });

  test.each([
    ["always use tabs", "› always use tabs\n", false],
    ["y", "Ended.", true],
  ])("%j, typed as a request appears, answers nothing even if Retinue reads it late", async (text, end, isRun) => {
    const stall = stallingAt("asks to use");
    const { term, root } = await conversation(
      { lead: [shell("touch made"), says("Ended.")] },
      { ...asking(), env: stall.env },
    );
    await term.send("Go");
    await stall.during(term, 600, () => term.type(text));
    await term.shows(`› ${text}\n`);
    if (isRun) {
      // Pressed again, a lone y is the answer that it was meant to be.
      await term.shows("y once");
      await term.type("y");
      await term.hides("› y");
    }
    await term.shows(end);
    expect(existsSync(join(root, "made"))).toBe(isRun);
  });

  test("a lasts for the run, s is saved, and n passes on its reason", async () => {
    const { term, model, home } = await conversation(
      { lead: [shell("touch a"), shell("touch a"), shell("mkdir b"), shell("rmdir b"), says("Ended.")] },
      asking(),
    );
    await term.send("Go");
    await term.shows(/│ touch a[\s\S]*y once/);
    await term.type("a");
    await term.shows(/│ mkdir b[\s\S]*y once/);
    await term.type("s");
    await term.shows(/│ rmdir b[\s\S]*y once/);
    await term.send("nwe still need it");
    await term.shows("Ended.");
    expect(model.toolResults("lead").at(-1)).toContain("we still need it");
    const config = () => readFileSync(join(home, ".retinue/config.toml"), "utf8");
    await expect.poll(config).toContain("mkdir");
    expect(config()).not.toContain("touch");
  });

  test("a command taller than the screen is shown whole, with its control characters spelled out", async () => {
    const lines = Array.from({ length: 60 }, (_, index) => `echo line-${index}`);
    const command = [...lines, "echo '\x1b[2K\r\u202e\u200b' end"].join("\n");
    const { term } = await conversation({ lead: [shell(command), says("Ended.")] }, asking());
    await term.send("Go");
    expect(await term.shows("y once")).toMatch(/Rows 1-\d+ of \d+/);
    const all = await term.everything();
    for (const line of lines) expect(all).toContain(`│ ${line}\n`);
    const spelled = String.raw`echo '\u{1b}[2K\u{d}\u{202e}\u{200b}' end`;
    expect(all).toContain(spelled);
    await term.press("NPage", "NPage", "NPage", "NPage");
    await term.shows(spelled);
  });

  test("a question takes a choice, a number or any text", async () => {
    const ask = (question) => calls("ask_user", { question, options: ["Postgres", "SQLite"] });
    const { term, model } = await conversation(
      {
        lead: [ask("First?"), ask("Second?"), ask("Third?"), says("Ended.")],
      },
      { env: shortWaits() },
    );
    await term.send("Go");
    await term.shows(/lead has a question\n┃ First\?[\s\S]*2\. SQLite[\s\S]*Enter answer/);
    await term.press("Down", "Enter");
    await term.shows(/┃ Second\?[\s\S]*Enter answer/);
    await term.send("2");
    await term.shows(/┃ Third\?[\s\S]*Enter answer/);
    await term.send("only files");
    await term.shows("Ended.");
    expect(model.toolResults("lead").map((text) => text.split(": ")[1])).toEqual(["Postgres", "SQLite", "only files"]);
  });
});
