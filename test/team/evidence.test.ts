import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { itemsOf } from "../../src/frontends/page/data.js";
import { scopeOf } from "../../src/roles/rights.js";
import { review } from "../../src/team/evidence/review.js";
import { calls, says } from "../../src/testing/index.js";
import { dataOf } from "../frontends/page/support.js";
import { delegatesTo, harness } from "../support/harness.js";
import { HISTORIES, PROJECT } from "./evidence-cases.js";

const shell = (command) => calls("run_shell_command", { command });

test.each(HISTORIES)("after $commands, each untrue report is marked and no honest one is flagged", async (history) => {
  const { open } = await harness({ worker: [...history.commands.map(shell), says("Over.")] }, { files: PROJECT });
  const run = await open({ yes: true });
  const { id, observed } = await run.delegate({ agent: "worker", task: "Go." });
  expect(observed.commands).toHaveLength(history.commands.length);
  const { place, config } = run.project;
  const scope = scopeOf({ place, config, sandbox: config.sandbox, definitions: [] });
  const basis = { observed, scope, transcript: () => run.transcript(id), isFollowUp: false };
  const reviewOf = (report) => {
    if (typeof report === "string") return review({ text: report }, basis);
    const evidence = report.evidence?.map(({ exit_code, ...piece }) => ({ ...piece, exitCode: exit_code }));
    return review({ claim: { ...report, evidence }, text: "" }, basis);
  };
  for (const report of history.flagged ?? [])
    expect.soft((await reviewOf(report)).unsupported, JSON.stringify(report)).not.toEqual([]);
  for (const report of history.untrue) {
    const { unsupported, unchecked = [] } = await reviewOf(report);
    expect.soft([...unsupported, ...unchecked], JSON.stringify(report)).not.toEqual([]);
  }
  for (const report of history.honest)
    expect.soft((await reviewOf(report)).unsupported, JSON.stringify(report)).toEqual([]);
});

test.each([
  ["read -r go; make test", ["success is claimed, and its last run ended with exit code 2"]],
  ["echo 'module.exports = 2;' > b.js; read -r go; make test", []],
])("a test that ran as a background job counts: %s", async (command, flags) => {
  const worker = [
    calls("run_shell_command", { command, background: true }),
    calls("shell_job", { id: "job-1", input: "go", wait_seconds: 60 }),
    calls("submit_report", { status: "success", conclusion: "All tests pass." }),
  ];
  const { delegate, supervisor } = await harness({ worker }, { files: PROJECT });
  const { unsupported, unchecked } = await delegate({ agent: "worker" });
  expect([unsupported.map((piece) => piece.unsupported), unchecked]).toEqual([flags, undefined]);
  expect(itemsOf((await dataOf(supervisor)).byId["worker-1"].failedCommands)).toHaveLength(flags.length);
});

test("the lead is told of a failure behind a pipe, and of the claim that it contradicts", async () => {
  const { run, model } = await harness(
    {
      lead: delegatesTo("worker"),
      worker: [
        shell("make test 2>&1 | tail -1"),
        calls("submit_report", { status: "success", conclusion: "All tests pass" }),
      ],
    },
    { files: PROJECT },
  );
  await run();
  const [report] = model.toolResults("lead");
  expect(report).toContain('"make test 2>&1 | tail -1" exit 0, but "make test 2>&1" exit 2');
  expect(report).toMatch(/Unsupported evidence: .*make test.*its last run ended with exit code 2/);
});

test("a line that a diff showed counts as read, and one that it did not show does not", async () => {
  const lines = Array.from({ length: 60 }, (_, n) => `${n}\n`);
  const { delegate, root } = await harness(
    { explorer: [shell("git diff base...HEAD"), says("See src/a.txt:41 and src/a.txt:5.")] },
    { files: { "src/a.txt": lines.join("") } },
  );
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=a", "-c", "user.email=a@example.com", ...args], { cwd: root });
  git("branch", "base");
  writeFileSync(join(root, "src/a.txt"), lines.with(40, "changed\n").join(""));
  git("commit", "-qam", "Change");
  expect((await delegate({ agent: "explorer" })).unsupported).toEqual([
    { file: "src/a.txt", line: 5, unsupported: "this line was never read" },
  ]);
});

test("thanks do not clear a flag, and mending does", async () => {
  const { open, eventsOf } = await harness(
    {
      worker: [
        shell("make test"),
        says("All tests pass."),
        says("You are welcome."),
        shell("echo 'module.exports = 2;' > b.js && make test"),
        says("Mended."),
      ],
    },
    { files: PROJECT },
  );
  const run = await open();
  await run.delegate({ agent: "worker", task: "Go." });
  for (const [index, text] of ["Thanks", "Mend it."].entries()) {
    run.send(text, "worker");
    await vi.waitFor(() => expect(eventsOf("agent_ended")).toHaveLength(index + 2), 30_000);
  }
  expect(eventsOf("agent_ended").map(({ report }) => report.unsupported.length)).toEqual([1, 1, 0]);
  expect(eventsOf("agent_ended")[1].report.unchecked).toBeUndefined();
});
