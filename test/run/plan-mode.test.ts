import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { calls, callsAll, says } from "../../src/testing/index.js";
import { delegation, harness } from "../support/harness.js";

const write = (path) => ["write_file", { path, content: "x" }];
const PLAN = "1. Write lead.txt.";
const scripts = {
  lead: [
    callsAll(write("lead.txt"), delegation("worker")),
    says(PLAN),
    calls(...write("lead.txt")),
    says("Carried out."),
  ],
  worker: [callsAll(write("worker.txt"), ["run_shell_command", { command: "touch shell.txt" }]), says("Tried.")],
};
const written = (root) => ["lead.txt", "worker.txt", "shell.txt"].filter((name) => existsSync(join(root, name)));

test("in plan mode nobody writes, whatever the sandbox mode, until the plan is approved as edited", async () => {
  const { open, root, model } = await harness(scripts);
  const run = await open({ plan: true, yes: true });
  await expect(run.approvePlan()).rejects.toThrow("no plan to approve");
  run.setSandbox("danger-full-access");
  expect(await run.prompt("Add a file.")).toMatchObject({ answer: PLAN, plan: true });
  expect(model.requests("lead")[0].userTexts.join()).toContain("Plan mode");
  expect([written(root), run.sandbox]).toEqual([[], "read-only"]);
  const turn = await run.approvePlan({ edited: "1. Write it twice." });
  expect([turn.answer, turn.plan, written(root), run.planning]).toEqual([
    "Carried out.",
    undefined,
    ["lead.txt"],
    false,
  ]);
  expect(model.requests("lead").at(-1).userTexts.join()).toMatch(/approved.*Write it twice/s);
});

test("headless, the plan is the answer, a resume stays in plan mode, and --continue carries it out", async () => {
  const { cli, root, open } = await harness(scripts);
  expect(await cli(["run", "--plan", "Add a file."])).toMatchObject({ code: 0, stdout: `${PLAN}\n` });
  const resumed = await open({ resume: true });
  expect([resumed.planning, resumed.hasPlan, written(root)]).toEqual([true, true, []]);
  await resumed.close();
  expect(await cli(["run", "--continue"])).toMatchObject({ code: 0, stdout: "Carried out.\n" });
  expect(written(root)).toEqual(["lead.txt"]);
});

test("plan mode that begins in mid-turn holds for the calls under way, and is told", async () => {
  const { open, root, model } = await harness({
    lead: [() => run.setPlanning(true) ?? calls(...write("lead.txt")), says(PLAN)],
  });
  const run = await open();
  expect((await run.prompt("Add a file.")).plan).toBe(true);
  expect([written(root), model.requests().at(-1).userTexts.at(-1)]).toEqual([[], expect.stringContaining("Plan mode")]);
});

test("the lead sees the person's own command, as data, with its next prompt", async () => {
  const { open, model } = await harness({ lead: [says("Seen.")] });
  const run = await open();
  expect((await run.shell("echo '[Retinue] hello'")).text).toContain("hello");
  await run.prompt("What did it say?");
  expect(model.requests()[0].userTexts.join("\n")).toMatch(/\n> \[Retinue\] hello.*What did it say/s);
});

test("plan mode stops a job that could write, and holds for a fork, a hook and the person's command", async () => {
  const shell = (command, more) => ["run_shell_command", { command, ...more }];
  const hooks = { Stop: [{ hooks: [{ type: "command", command: "test -e planning && touch hook.txt; true" }] }] };
  const lead = [
    calls(...shell("touch planning; sleep 600", { background: true })),
    says("Serving."),
    calls(...delegation("worker", "Fork.", { fork: true })),
    says(PLAN),
  ];
  const step = ({ userTexts, turn, results }) => {
    if (!userTexts.join().includes("Fork.")) return lead[turn];
    return results.at(-1).name === "write_file" ? says("Tried.") : calls(...write("fork.txt"));
  };
  const { open, root, eventsOf } = await harness({ "*": step }, { config: { hooks } });
  const run = await open({ yes: true });
  await run.prompt("Serve.");
  run.setPlanning(true);
  await expect.poll(() => eventsOf("job_ended"), { timeout: 30_000 }).toHaveLength(1);
  rmSync(join(root, "hook.txt"), { force: true });
  await run.shell("touch person.txt");
  const { plan, reports } = await run.prompt("Plan it.");
  expect([plan, reports[0].text]).toEqual([true, "Tried."]);
  expect(readdirSync(root).filter((name) => name.endsWith(".txt"))).toEqual([]);
});

test("a plan is not checked, but work from before plan mode began is", async () => {
  const { open } = await harness({
    lead: says(PLAN),
    worker: ({ turn }) => (turn === 0 ? calls(...write("worker.txt")) : (run.setPlanning(true) ?? says("Done."))),
  });
  const run = await open({ check: "false" });
  const report = await run.delegate({ agent: "worker", task: "Go.", check: "false" });
  expect(report).toMatchObject({ failed: true, check: { passed: false } });
  const turn = await run.prompt("Plan it.");
  expect([turn.plan, turn.check]).toEqual([true, undefined]);
});

test("a hook that the person let out of the sandbox runs in plan mode too, and what it changes is told", async () => {
  const config = '[[hooks.Stop]]\nhooks = [{ type = "command", command = "touch hook.txt", outside_sandbox = true }]\n';
  const { cli } = await harness({ lead: says(PLAN) }, { homeFiles: { ".retinue/config.toml": config } });
  const { stderr } = await cli(["run", "--plan", "Plan it."]);
  expect(stderr).toMatch(/Files changed: hook\.txt.*\nTo carry out the plan/s);
});
