import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { calls, fails, hangs, inTurn, says } from "../../../src/testing/index.js";
import { delegation } from "../../support/harness.js";
import { conversation } from "../../support/tmux.js";
import { count, noShell, noTmux } from "./support.js";

const echo = ({ userTexts }) => says(`Heard ${userTexts.length}.`);

describe.skipIf(noTmux)("the conversation", () => {
  test("says what it loaded, and completes, runs and lists the person's own commands", async () => {
    const files = { ".claude/commands/ship.md": "---\ndescription: Cut a release\n---\nShip $0." };
    const { term, model } = await conversation({ lead: echo }, { files });
    await term.shows("Loaded from your set-up: 1 command.");
    await term.type("/shi");
    await term.shows("Cut a release");
    await term.send("p 1.2");
    await term.shows("Heard 1.");
    expect(model.requests("lead")[0].task).toBe("Ship 1.2.");
    await term.send("/status");
    await term.shows(".claude/commands/ship.md");
  });

  test("takes several lines, wide characters and a long paste, and remembers them in private", async () => {
    const { term, model, home, start } = await conversation({ lead: echo });
    await term.type("你好👩‍💻");
    await term.press("BSpace", "Left");
    await expect.poll(() => term.state("#{cursor_x},#{cursor_flag}")).toBe("4,1");
    await term.press("End", "C-j");
    await term.send("two\\");
    const pasted = Array.from({ length: 500 }, (_, index) => `row ${index}`).join("\n");
    await term.paste(pasted);
    await term.shows("› 你好\n  two\n  [paste 1: 500 lines]");
    await term.press("Enter");
    await term.shows("Heard 1.");
    expect(model.requests("lead")[0].task).toBe(`你好\ntwo\n${pasted}`);
    await term.send("the second");
    await term.shows("Heard 2.");
    expect(statSync(join(home, ".retinue/history.jsonl")).mode & 0o777).toBe(0o600);
    const next = await start();
    await next.press("Up");
    await next.shows("› the second");
    await next.press("C-r");
    await next.send("你好");
    await next.shows("› [paste 1: 502 lines]");
  });

  test("prints each line of a long streamed reply once, also where CI is set, and obeys NO_COLOR", async () => {
    const lines = Array.from({ length: 60 }, (_, index) => `step_${index}()`);
    const reply = says(`Run **this**:\n\n\`\`\`\n${lines.join("\n")}\n\`\`\`\n\nThe end.`, { tokenDelayMs: 5 });
    const { term } = await conversation({ lead: reply }, { env: { NO_COLOR: "1", CI: "true", DEV: "true" } });
    await term.send("Go");
    await term.shows(/The end\.\n\n› Ask/);
    expect(await term.everything()).toContain(
      `● Run this:\n\n${lines.map((line) => `    ${line}\n`).join("")}\n  The end.`,
    );
    expect(await term.tmux("capture-pane", "-p", "-e", "-S", "-")).not.toContain("\x1b");
  });

  test("leaves one live area and the whole scrollback after being resized", async () => {
    const lines = Array.from({ length: 30 }, (_, index) => `Line ${index}.`);
    const lead = calls(...delegation("explorer", "Look"), { text: lines.join("\n") });
    const { term } = await conversation({ lead: [lead, says("Ended.")], explorer: says("Seen.") }, { columns: 100 });
    await term.send("Go");
    await term.shows("in this turn");
    const draft = `start ${"x".repeat(150)}`;
    await term.type(draft);
    for (const columns of [100, 45, 120, 60]) {
      await term.resize(columns, 24);
      await term.shows(`› ${draft.slice(0, columns - 3)}\n  x`);
    }
    const all = await term.everything();
    for (const part of [...lines, "→ explorer-1", "in this run", "start", "/help"])
      expect(count(all, part), part).toBe(1);
    expect(all.match(/xx+/g).join("")).toHaveLength(150);
  });

  test("resumes a run, and carries on its unfinished turn when asked", async () => {
    const { term, start } = await conversation({
      lead: [says("First answer."), inTurn(hangs("Second"), says("Finished."))],
    });
    await term.send("One");
    await term.shows(/First answer\.\n\n› Ask/);
    await term.send("Two");
    await term.shows("● Second");
    await term.send("/exit");
    await term.shows(/retinue --resume \S+\n\[exit 0/);
    const again = await start("--resume");
    await again.shows(/› One\n\n● First answer\.\n\n› Two[\s\S]*\/continue/);
    await again.send("/continue");
    await again.shows("● Finished.");
  });

  test("says why a turn failed, and gives back a prompt that could not be sent", async () => {
    const { term } = await conversation({ lead: fails(401, "Bad key") });
    await term.send("Go");
    await term.shows(/cut short \(model error\)[\s\S]*Bad key/);
    await term.send("@exploer look");
    await term.shows(/explorer[\s\S]*\n› @exploer look\n/);
  });

  test("attaches a file that completion found deep in the project", async () => {
    const { term, model } = await conversation({ lead: echo }, { files: { "src/auth/log in.ts": "the file's text" } });
    await term.type("Explain @log");
    await term.shows('▸ @"src/auth/log in.ts"');
    await term.press("Tab", "Enter");
    await term.shows("Heard 1.");
    expect(model.requests("lead")[0].task).toContain("the file's text");
  });

  test("changes the mode, the model and the roles, and keeps the first two over /clear", async () => {
    const { term, model, root } = await conversation(
      { lead: echo },
      { files: { ".claude/agents/.keep": "" }, server: { models: [{ id: "served", max_model_len: 9000 }] } },
    );
    await term.send("/perm");
    await term.shows("The mode is workspace-write");
    await term.press("Up", "Enter");
    await term.shows("The mode is now read-only");
    await term.send("/effort");
    await term.shows("The effort is the model's default");
    await term.press("Down", "Enter");
    await term.shows("The effort is now minimal");
    await term.send("/models");
    await term.shows(/The lead's model is scripted[^$]*served +9k window/);
    await term.press("Down", "Enter");
    await term.shows("served · read-only");
    await term.send("/models script");
    await term.shows("script · read-only");
    writeFileSync(join(root, ".claude/agents/scout.md"), "---\nname: scout\ndescription: Looks around\n---\nLook.");
    await term.send("/agents reload");
    await term.shows("Reloaded 4 agents");
    await term.send("/agents list");
    await term.shows(/scout +Looks around/);
    await term.send("/agents info scout");
    await term.shows("read_file");
    await term.send("/usag now");
    await term.shows("Did you mean /usage?");
    await term.send("One");
    await term.shows(/Heard 1\.\n\n› Ask/);
    await term.send("/clear");
    await term.send("Two");
    await term.shows(/new run[\s\S]*› Two\n\n● Heard 1\./);
    const { body, tools } = model.requests("lead").at(-1);
    expect([body.model, tools.includes("write_file")]).toEqual(["script", false]);
  });

  test("/compact replaces the start of the conversation with a summary", async () => {
    const read = calls("read_file", { path: "long.txt" });
    const lead = ({ tools, turn }) => (tools.length === 0 ? says("The gist.") : turn < 3 ? read : says("Read."));
    const { term } = await conversation({ "*": lead }, { files: { "long.txt": "Filler.\n".repeat(1500) } });
    await term.send("/compact");
    await term.shows("The conversation is as it was.");
    await term.send("Go");
    await term.shows(/Read\.\n\n› Ask/);
    await term.send("/compact");
    await term.shows("The conversation was shortened.");
  });
});

describe.skipIf(noShell)("with commands", () => {
  test("/diff shows what a command changed, and /undo takes it back", async () => {
    const lead = [calls("run_shell_command", { command: "echo new > a.txt" }), says("Changed.")];
    const { term, root } = await conversation({ lead }, { files: { "a.txt": "old\n" } });
    await term.send("Go");
    await term.shows("Files changed: a.txt");
    await term.send("/diff lead");
    await term.shows("-old\n  +new");
    await term.send("/undo");
    await term.shows(/restore a.txt \*.*Go ahead\?/s);
    await term.send("yes");
    await term.shows("Took back the changes to: a.txt");
    expect(readFileSync(join(root, "a.txt"), "utf8")).toBe("old\n");
    await term.send("/redo --force");
    await term.shows(/--force.*Go ahead\?/s);
    await term.send("yes");
    await expect.poll(() => readFileSync(join(root, "a.txt"), "utf8")).toBe("new\n");
  });

  test("/rewind goes back to before a prompt, with its files", async () => {
    const lead = [calls("run_shell_command", { command: "rm a.txt" }), says("Removed.")];
    const { term, root } = await conversation({ lead }, { files: { "a.txt": "old\n" } });
    await term.send("Tidy up");
    await term.shows("Files changed: a.txt");
    await term.send("/rewind");
    for (const [question, answer] of [
      ["which prompt?", "Tidy"],
      ["only the files", "and the"],
      ["Go ahead?", "yes"],
    ]) {
      await term.shows(question);
      await term.send(answer);
    }
    await term.shows("The conversation is back to before: Tidy up");
    expect(readFileSync(join(root, "a.txt"), "utf8")).toBe("old\n");
  });

  test("escape sequences from a model or a command move nothing and fake no prompt", async () => {
    const attack = "\x1b[2J\x1b[3J\x1b[H\x1b]2;taken\x07\x1b[?1049h\x9b5A\r┃ y once\n";
    const lead = [
      calls("run_shell_command", { command: "cat attack" }),
      says(`${attack}&#27;[2J <script> The end.`, { tokenDelayMs: 1 }),
    ];
    const { term } = await conversation({ lead }, { files: { attack } });
    await term.send("The first prompt");
    const screen = await term.shows(/<script> The end\.\n\n› Ask/);
    expect(screen).toMatch(/^Retinue .*\n\n› The first prompt/);
    expect(count(screen, "y once")).toBe(2);
    expect(screen).not.toMatch(/^┃/m);
    expect(await term.state("#{alternate_on} #{pane_title}")).not.toMatch(/^1|taken/);
  });
});
