import { execFile } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { calls, callsAll, fails, hangs, inTurn, says } from "../../src/testing/index.js";
import { writeFiles } from "../support/files.js";
import { CLI, delegatesTo, delegation, harness } from "../support/harness.js";
import { has } from "../support/programs.js";
import { testKills } from "./kill-trial.js";

const until = (holds) => vi.waitUntil(holds, { timeout: 30_000, interval: 5 });

test("an actor rebuilt from its journal sends the same request as the live one did", async () => {
  const { supervisor, model } = await harness(
    {
      lead: delegatesTo("worker"),
      worker: [callsAll(["read_file", { path: "a" }], ["glob", { pattern: "*" }]), inTurn(hangs(), says("ok"))],
    },
    { files: { a: "text", "AGENTS.md": "As recorded." } },
  );
  const controller = new AbortController();
  const first = supervisor.run("Go.", { signal: controller.signal });
  await until(() => model.requestCount("worker") === 2);
  controller.abort();
  expect(await first.result).toMatchObject({ outcome: "stopped", reports: [{ interrupted: true }] });
  writeFiles((await supervisor.project()).place.root, { a: "changed since", "AGENTS.md": "Changed since." });
  expect(await supervisor.resume().result).toMatchObject({
    answer: "Done.",
    reports: [{ outcome: "completed", observed: { calls: 2 } }],
  });
  const [, live, rebuilt] = model.requests("worker");
  expect(rebuilt.body).toEqual(live.body);
  expect(model.requestCount("lead")).toBe(2);
});

test.skipIf(!has("bwrap"))(
  "killed in mid-command, it keeps finished work and does not repeat the command",
  async () => {
    const { start, cli, model, root } = await harness({
      lead: [
        callsAll(delegation("explorer"), delegation("worker")),
        calls(...delegation("explorer", "New.")),
        says("Done."),
      ],
      explorer: [says("found")],
      worker: [calls("run_shell_command", { command: "echo ran >> log; sleep 600" }), says("checked")],
    });
    const { child, output, done } = start(["run", "Go."]);
    await until(() => existsSync(join(root, "log")) && output.stderr.includes("explorer-1 ended"));
    expect(await cli(["runs", "resume"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`is live in process ${child.pid}`),
    });
    child.kill("SIGKILL");
    await done;
    expect((await cli(["runs", "list"])).stdout).toContain("unfinished");
    expect(await cli(["runs", "resume"])).toMatchObject({ code: 0, stdout: "Done.\n" });
    expect(model.toolResults("worker")).toEqual([expect.stringContaining("outcome is unknown")]);
    expect(model.toolResults("lead")[1]).toContain('commands: "echo ran >> log; sleep 600" killed');
    expect(model.requests("explorer").map(({ task }) => task)).toEqual(["Go.", "New."]);
    expect(readFileSync(join(root, "log"), "utf8")).toBe("ran\n");
  },
);

test("a resumed run has its spent budget, today's policy and none of its approvals", async () => {
  const write = (path) => calls("write_file", { path, content: "x" }, { usage: { input: 100, output: 0 } });
  const { supervisor, model } = await harness({
    lead: [write("a"), inTurn(fails(400, "down"), write("a2")), write("b"), says("Done.")],
  });
  const config = { permission: { edit: "ask" } };
  await supervisor.run("Go.", { config: { ...config, max_tokens: 300 }, onApproval: () => ({ decision: "always" }) })
    .result;
  const resumed = await supervisor.resume(undefined, { config }).result;
  expect(resumed).toMatchObject({ outcome: "over_budget", filesChanged: ["a"], usage: { inputTokens: 300 } });
  expect(model.toolResults("lead")[1]).toMatch(/^Refused/);
  expect((await supervisor.resume(undefined, { config: { max_tokens: 100_000 } }).result).answer).toBe("Done.");
});

test("resuming a finished run asks the model nothing, and gives its answer again", async () => {
  const { run, supervisor, model } = await harness({ lead: delegatesTo("worker"), worker: [says("ok")] });
  const { run: id } = await run();
  expect(await supervisor.resume(id.slice(-8)).result).toMatchObject({
    run: id,
    answer: "Done.",
    reports: [{ id: "worker-1" }],
  });
  expect(model.requestCount()).toBe(3);
});

test("a subagent whose file has gone fails alone on resume", async () => {
  const files = { ".claude/agents/scout.md": "---\nname: scout\ndescription: Looks\n---\nLook." };
  const { supervisor, model, root } = await harness({ lead: delegatesTo("scout"), scout: hangs() }, { files });
  const controller = new AbortController();
  const first = supervisor.run("Go.", { signal: controller.signal });
  await until(() => model.requestCount("scout") === 1);
  controller.abort();
  await first.result;
  writeFiles(root, { ".claude/agents/scout.md": "Just notes now." });
  expect(await supervisor.resume().result).toMatchObject({
    answer: "Done.",
    reports: [{ outcome: "crashed", reason: expect.stringContaining("scout") }],
  });
});

test("a journal that cannot grow stops the run with that reason, and the run can then be resumed", async () => {
  const { root, env, cli } = await harness(
    {
      lead: delegatesTo("worker"),
      worker: ({ turn }) => (turn < 8 ? calls("read_file", { path: "big", offset: turn }) : says("ok")),
    },
    { files: { big: "a line of text\n".repeat(1500) } },
  );
  const limited = ["-c", 'trap "" XFSZ; ulimit -f 100; exec "$@"', "bash", process.execPath, CLI, "run", "Go."];
  const [code, stderr] = await new Promise((resolve) =>
    execFile("bash", limited, { cwd: root, env }, (error, _, stderr) => resolve([error?.code, stderr])).stdin.end(),
  );
  expect([code, stderr]).toEqual([1, expect.stringMatching(/journal cannot be written.*EFBIG/)]);
  expect(await cli(["runs", "resume"])).toMatchObject({ code: 0, stdout: "Done.\n" });
});

test("with nowhere to write a journal, no request is sent", async () => {
  const { cli, env, home, model } = await harness();
  writeFileSync(join(home, "file"), "");
  expect(await cli(["run", "Go."], { env: { ...env, RETINUE_HOME: join(home, "file/retinue") } })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("RETINUE_HOME"),
  });
  expect(model.requestCount()).toBe(0);
});

testKills(2, [8, 1]);

test("a prompt that went straight to a subagent and failed is taken up by that subagent", async () => {
  const { run, supervisor, model } = await harness({ worker: inTurn(fails(400, "down"), says("Up again.")) });
  expect((await run("@worker Go.")).outcome).toBe("model_error");
  expect(await supervisor.resume().result).toMatchObject({
    answer: "Up again.",
    reports: [{ id: "worker-1", failed: false }],
  });
  expect(model.requestCount("lead")).toBe(0);
});

test("subagents that a used-up quota cut short with the lead carry on with it", async () => {
  let hasCredit = false;
  const paid = (step) => () => (hasCredit ? step : fails(429, "insufficient_quota"));
  const { run, supervisor, model } = await harness({
    lead: ({ turn }) =>
      turn === 0
        ? callsAll(delegation("worker"), delegation("explorer", "Go.", { background: true }))
        : paid(says("Done.")),
    "*": [calls("glob", { pattern: "*" }), paid(says("found"))],
  });
  expect((await run()).outcome).toBe("model_error");
  hasCredit = true;
  expect(await supervisor.resume().result).toMatchObject({
    answer: "Done.",
    reports: Array(2).fill({ text: "found", failed: false, observed: { calls: 1 } }),
  });
  expect(JSON.stringify(model.requests("lead").at(-1).body).match(/> found/g)).toHaveLength(2);
});

test("a raised budget carries on its subagents, but not one whose failure the lead has dealt with", async () => {
  const { run, supervisor, model } = await harness({
    lead: ({ turn }) => (turn < 2 ? calls(...delegation(turn === 0 ? "explorer" : "worker")) : says("Done.")),
    explorer: fails(401, "no"),
    worker: [calls("glob", { pattern: "*" }, { usage: { input: 100_000, output: 1 } }), says("found")],
  });
  expect((await run("Go.", { config: { max_tokens: 100_000 } })).outcome).toBe("over_budget");
  expect((await supervisor.resume().result).outcome).toBe("over_budget");
  const { reports } = await supervisor.resume(undefined, { config: { max_tokens: 200_000 } }).result;
  expect(reports.map(({ outcome }) => outcome)).toEqual(["model_error", "completed"]);
  expect([model.requestCount("explorer"), model.requestCount("worker")]).toEqual([1, 2]);
});
