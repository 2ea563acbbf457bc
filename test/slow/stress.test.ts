import { readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FAULTS } from "../../src/stress/plan.js";
import { folder, git } from "../support/files.js";
import { harness } from "../support/harness.js";
import { pathOf } from "../support/programs.js";

const stress = (options) => ["stress", ...options.split(" ")];
const broken = ({ invariants }) => invariants.filter(({ held }) => !held);

test("every kind of fault ends as it should, and nothing is left on disk or sent to the person's provider", async () => {
  const temp = folder();
  const { cli, model, root, home } = await harness({}, { env: { TMPDIR: temp } });
  const { code, stdout } = await cli(stress("--subagents 24 --max-threads 12 --faults 0.7 --seed 4 --json"));
  const summary = JSON.parse(stdout);
  expect(broken(summary)).toEqual([]);
  expect([code, summary.ok]).toEqual([0, true]);
  expect(summary.outcomes).toEqual({ completed: 16, crashed: 3, timed_out: 4, model_error: 1 });
  // On a slow machine, one with a short time limit can run out before its first request.
  const certain = Object.keys(FAULTS).filter((kind) => FAULTS[kind] !== "timed_out");
  expect(Object.keys(summary.faults)).toEqual(expect.arrayContaining(certain));
  expect(summary.latencyMs.subagent.count).toBe(24);
  expect([readdirSync(temp), readdirSync(home), git(root, "status", "--short")]).toEqual([[], [], ""]);
  expect(model.requestCount()).toBe(0);
});

test("hung commands are run and ended where there is no sandbox", async () => {
  const PATH = folder();
  for (const program of ["git", "bash", "sh", "sleep"]) symlinkSync(pathOf(program), join(PATH, program));
  const { cli } = await harness({}, { env: { PATH } });
  const { code, stdout } = await cli(stress("--subagents 2 --faults 1 --kinds hung-command --json"));
  expect(JSON.parse(stdout)).toMatchObject({
    faults: { "hung-command": 2 },
    outcomes: { completed: 2 },
    notes: ["The hung commands ran without a sandbox."],
  });
  expect(code).toBe(0);
});

test("the person's own agents do the work, on the scripted model whatever their files name", async () => {
  const agent = (name, fields) => `---\nname: ${name}\ndescription: Helps.\n${fields}\n---\nHelp.\n`;
  const { cli, model, root } = await harness(
    {},
    {
      files: {
        ".claude/agents/reader.md": agent("reader", "tools: Read\nmodel: openai/gpt-5"),
        ".claude/agents/behind.md": agent("behind", "background: true\nisolation: worktree"),
        ".claude/agents/brief.md": agent("brief", "maxTurns: 2"),
        ".codex/agents/auditor.toml": 'name = "auditor"\ndescription = "Audits."\ndeveloper_instructions = "Audit."\n',
      },
      homeFiles: { ".claude/agents/mine.md": agent("mine", "tools: []") },
    },
  );
  const { code, stdout } = await cli(stress("--own-agents --subagents 10 --faults 0 --json"));
  const summary = JSON.parse(stdout);
  expect(broken(summary)).toEqual([]);
  expect(summary.plan.agents.toSorted()).toEqual(["auditor", "behind", "brief", "mine", "reader"]);
  expect(summary.outcomes).toEqual({ completed: 8, turn_limit: 2 });
  expect([code, model.requestCount(), git(root, "worktree", "list").split("\n").length]).toEqual([0, 0, 1]);
});
