import { describe, expect, test } from "vitest";
import { calls, says } from "../../src/testing/index.js";
import { delegation, harness } from "../support/harness.js";
import { has } from "../support/programs.js";

const command = (line) => calls("run_shell_command", { command: line });

describe.skipIf(!has("bwrap"))("a check", () => {
  test("holds for follow-ups and retries, and a run whose check failed exits with 3", async () => {
    const { cli } = await harness({
      lead: [
        calls(...delegation("worker", "Go.", { check: "false" })),
        calls(...delegation("worker", "Again.", { retry_of: "worker-1" })),
        calls("message_agent", { id: "worker-2", message: "Sure?" }),
        calls("wait_for_agents"),
        says("Done."),
      ],
      worker: says("Tests pass."),
    });
    const { code, stdout } = await cli(["run", "Go.", "--json"]);
    const events = stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    const checks = events.flatMap(({ type, report }) => (type === "agent_ended" ? report.check : []));
    expect([code, checks]).toEqual([3, Array(3).fill({ command: "false", passed: false, exitCode: 1 })]);
  });

  test("of a project or its roles needs trust, like its set-up command, and adds to a delegation's", async () => {
    const { cli, delegate } = await harness(
      { fixer: ({ turn }) => (turn === 0 ? command("date +%N >> log") : says("Done.")) },
      {
        files: {
          ".retinue/config.toml": 'check = "echo project"\nworktree_setup = "true"',
          ".claude/agents/fixer.md": "---\nname: fixer\ndescription: Fixes.\ncheck: echo role\n---\nFix.",
        },
      },
    );
    const ran = async () =>
      (await delegate({ agent: "fixer", check: "echo own" })).observed.commands.slice(1).map(({ command }) => command);
    expect(await ran()).toEqual(["echo own"]);
    expect((await cli(["trust", "--yes"])).stdout).toContain("worktree_setup");
    expect(await ran()).toEqual(["echo own", "echo role", "echo project"]);
  });

  test("of a batch fails the rows that do not pass it", async () => {
    const { cli } = await harness({ worker: says("Done.") }, { files: { "rows.csv": "name\na\n" } });
    const batch = ["batch", "rows.csv", "--agent", "worker", "--task", "{name}", "--out", "out.csv", "--check"];
    expect(await cli([...batch, "false"])).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('the check "false" failed'),
    });
    expect(await cli([...batch, "true"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("the check has changed"),
    });
  });
});
