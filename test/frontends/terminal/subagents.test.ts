import { describe, expect, test } from "vitest";
import { calls, fails, hangs, inTurn, says } from "../../../src/testing/index.js";
import { gate } from "../../support/harness.js";
import { conversation } from "../../support/tmux.js";
import { count, delegatesAll, noShell, noTmux } from "./support.js";

describe.skipIf(noTmux)("subagents in a terminal", () => {
  test("twenty fit in 80x24, the scrollback is kept, and the total is everyone's", async () => {
    const held = gate();
    const usage = { input: 1000, output: 100 };
    const tasks = Array.from({ length: 20 }, (_, index) => ["scout", `Part ${index}`]);
    const { term, model } = await conversation(
      {
        lead: [{ ...delegatesAll(...tasks), usage: { input: 5, output: 2 } }, says("Merged.", { usage })],
        scout: [
          calls("read_file", { path: "a.ts" }, { usage }),
          () => held.opened.then(() => says("Seen.", { usage })),
        ],
      },
      {
        args: ["--max-threads", "20"],
        files: {
          "a.ts": "a",
          ".claude/agents/scout.md": "---\nname: scout\ndescription: Looks\nmodel: small\n---\nLook.",
        },
      },
    );
    await term.send("The first prompt");
    await expect.poll(() => model.requestCount("scout"), { timeout: 30_000 }).toBe(40);
    const row = /scout-\d+ +thinking small read_file a\.ts · Part \d+ +\d+s +1\.1k\n/g;
    const screen = await term.shows(new RegExp(`(. ${row.source}){8,}\\+ \\d+ more: \\d+ at work`));
    expect(screen.match(row).length + Number(/\+ (\d+) more/.exec(screen)[1])).toBe(20);
    await term.resize(60, 10);
    await term.shows(/\+ 1\d more/);
    await term.resize(80, 24);
    held.open();
    await term.shows("20 subagents in this turn · 45,107 tokens in this run");
    await term.send("/usage");
    await term.shows("Total: 45,107 tokens");
    const all = await term.everything();
    expect(all).toMatch(/^Retinue /);
    expect(count(all, "The first prompt")).toBe(1);
    expect(count(all, "→ scout-")).toBe(20);
    expect(all).toMatch(/lead +1,107 +2% +scripted/);
  });

  test("Ctrl-C clears the text first; an interrupt names those it stopped, tells the lead and keeps them", async () => {
    const { term, model } = await conversation({
      lead: [delegatesAll(["explorer", "Map src"], ["explorer", "Map test"]), says("I know.")],
      explorer: [calls("glob", { pattern: "*.md" }), inTurn(hangs("Still looking"), says("Found it."))],
    });
    await term.send("Go");
    await expect.poll(() => model.requestCount("explorer"), { timeout: 30_000 }).toBe(4);
    await term.type("half a thought");
    await term.shows("half a thought");
    await term.press("C-c");
    expect(await term.hides("half a thought")).toContain("Waiting for 2 subagents");
    await term.press("C-c");
    await term.shows("Interrupted. Stopped explorer-1, explorer-2.");
    await term.send("What happened?");
    await term.shows("I know.");
    expect(JSON.stringify(model.requests("lead").at(-1).body)).toMatch(/explorer-1.*stopped.*explorer-2.*stopped/s);
    await term.send("/agent send explorer-2 Carry on");
    await term.shows("explorer-2: completed");
    const resumed = model.requests("explorer").at(-1);
    expect([resumed.task, resumed.results[0].name]).toEqual([expect.stringContaining("Map test"), "glob"]);
  });

  test("while the lead waits, @name starts another subagent", async () => {
    const { term } = await conversation({ lead: delegatesAll(["worker", "Fix"]), "*": hangs() });
    await term.send("Go");
    await term.shows("worker-1 thinking");
    await term.send("@explorer Map the tests");
    await term.shows(/Waiting for 2 subagents[\s\S]*explorer-1 .*\n {2}└ Map the tests/);
  });

  test("failures come first when a turn ends", async () => {
    const { term } = await conversation({
      lead: [delegatesAll(["explorer", "Map"], ["worker", "Fix"]), says("Half done.")],
      explorer: says("Mapped."),
      worker: fails(400, "No such model"),
    });
    await term.send("Go");
    expect(await term.shows("in this turn")).toMatch(/✗ worker-1: FAILED[\s\S]*400[\s\S]*✓ explorer-1: completed/);
  });

  test("@name goes straight to a subagent, and completion leaves out the hidden", async () => {
    const agent = (more) => `---\ndescription: Reviews\nmode: subagent\n${more}---\nReview.`;
    const files = {
      ".opencode/agents/reviewer.md": agent(""),
      ".opencode/agents/revealed-never.md": agent("hidden: true\n"),
    };
    const { term, model } = await conversation({ reviewer: says("It is **fine**.") }, { files });
    await term.type("@rev");
    expect(await term.shows("▸ @reviewer")).not.toContain("revealed-never");
    await term.press("Tab");
    await term.send("check it");
    await term.shows("● It is fine.");
    expect(model.requestCount("lead")).toBe(0);
    await term.send("/agent close reviewer");
    await term.shows("Closed reviewer-1.");
    await term.send("/usage");
    await term.shows(/closed threads +[\d,]+ +100%/);
  });
});

test.skipIf(noShell)(
  "a parallel review: delegate, switch threads, steer, refuse, and read the merged result",
  async () => {
    const role = (name) =>
      `name = "${name}"\ndescription = "Reviews."\nsandbox_mode = "read-only"\ndeveloper_instructions = "Cite evidence."\n`;
    const [steered, audited] = [gate(), gate()];
    const { term, model } = await conversation(
      {
        lead: [
          delegatesAll(["auth_reviewer", "Check login and refresh"], ["test_auditor", "Map the changes to tests"]),
          ({ results, userTexts }) =>
            says(
              `## Findings\n\n${results.map(({ text }) => `- ${/Finding: [^.]*/.exec(text)}`).join("\n")}\n\n${userTexts.at(-1)}`,
            ),
        ],
        auth_reviewer: [
          calls("read_file", { path: "src/auth/refresh.ts" }, { text: "Tracing the refresh path." }),
          () => steered.opened.then(() => calls("glob", { pattern: "src/middleware/*" })),
          ({ userTexts }) => says(`Finding: revocation is not checked. You said: ${userTexts.at(-1)}`),
        ],
        test_auditor: [
          () =>
            audited.opened.then(() =>
              calls("run_shell_command", { command: "npm test -- --coverage" }, { text: "I need coverage." }),
            ),
          says("Finding: no test covers logout."),
        ],
      },
      {
        files: {
          ".codex/agents/auth-reviewer.toml": role("auth_reviewer"),
          ".codex/agents/test-auditor.toml": role("test_auditor"),
          "src/auth/refresh.ts": "export const refresh = () => true;\n",
        },
        homeFiles: { ".retinue/config.toml": '[permission.bash]\n"npm test *" = "ask"\n' },
      },
    );
    await term.paste("审查登录相关改动。\n并行派出两个只读子代理。");
    await term.press("Enter");
    await term.shows(/auth_reviewer-1 +thinking scripted read_file/);

    await term.send("/agent");
    await term.shows("Threads");
    await term.press("Down", "Enter");
    await term.shows(/Tracing the refresh path\.[\s\S]*read_file src\/auth\/refresh\.ts[\s\S]*Message auth_reviewer-1/);
    await term.send("Only report where the middleware is");
    await term.shows("(not read yet)");
    steered.open();
    await term.printed(/You said:[\s\S]*middleware is[\s\S]*auth_reviewer-1: completed/);
    await term.press("Escape");
    await term.shows("Type to steer");
    await term.send("Order them by severity");

    audited.open();
    await term.shows(/test_auditor-1 asks[\s\S]*npm test -- --coverage[\s\S]*y once/);
    await term.type("o");
    await term.shows(/I need coverage\.[\s\S]*y once/);
    await term.send("nMap them statically");
    await term.shows("The lead's turn has ended");
    expect(model.toolResults("test_auditor")[0]).toContain("Map them statically");
    await term.press("Escape");
    expect(await term.printed("2 subagents in this turn")).toMatch(
      /refused run_shell_command[\s\S]*in this run\n\n● Findings\n\n {2}- Finding: revocation is not checked\n {2}- Finding: no test covers logout\n[\s\S]*by severity/,
    );
    model.assertScriptFinished();
  },
);
