import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import * as z from "zod";
import { calls, callsAll, fails, faultyActor, hangs, misbehaves, says } from "../../src/testing/index.js";
import { stoppedClock } from "../support/clock.js";
import { delegatesTo, delegation, harness } from "../support/harness.js";
import { countThreads, until } from "./support.js";

const byTask = (steps) => (request) => steps[request.task];
const outcomes = (reports) => Object.fromEntries(reports.map(({ task, outcome }) => [task, outcome]));
const fanOut = (...tasks) => [callsAll(...tasks.map((task) => delegation("worker", task))), says("Done.")];
const threads = () => readdirSync("/proc/self/task").length;
const never = {
  name: "never",
  description: "Hangs.",
  input: z.object({}),
  readOnly: true,
  run: () => new Promise(() => {}),
};

test("an actor stuck in a busy loop is killed at its time limit, and fails alone", async () => {
  const [workers, clock] = [countThreads(), stoppedClock()];
  const { run, eventsOf } = await harness(
    { lead: fanOut("spin", "fine"), worker: byTask({ spin: misbehaves("spin"), fine: says("ok") }) },
    {
      actorEntry: faultyActor(),
      config: { agents: { job_max_runtime_seconds: 5, grace_seconds: 1, worker_threads: 3 } },
    },
  );
  const running = run();
  await until(() => eventsOf("reply", "worker-1").length === 1 && eventsOf("agent_ended").length === 1);
  clock.advance(7000);
  const result = await running;
  expect(result.answer).toBe("Done.");
  expect(outcomes(result.reports)).toEqual({ spin: "timed_out", fine: "completed" });
  expect(workers.started - workers.live, "the thread that was spinning has exited").toBe(1);
});

test("an actor that exhausts its heap is restarted once, and then fails alone", async () => {
  const { run, eventsOf, model } = await harness(
    { lead: fanOut("heap", "fine"), worker: byTask({ heap: misbehaves("heap"), fine: says("ok") }) },
    { actorEntry: faultyActor(), config: { agents: { heap_mb: 32 } } },
  );
  const { reports, answer } = await run();
  expect(answer).toBe("Done.");
  expect(reports).toMatchObject([
    { outcome: "crashed", failed: true, reason: expect.stringContaining("32 MB") },
    { outcome: "completed" },
  ]);
  expect(eventsOf("agent_restarted")).toHaveLength(1);
  expect(model.requestCount("worker"), "the restart comes from the journal").toBe(2);
});

test("a lead that stops responding is found by the stall timer", async () => {
  const clock = stoppedClock();
  const { run, eventsOf } = await harness(
    { lead: [misbehaves("spin")] },
    { actorEntry: faultyActor(), config: { agents: { stall_seconds: 0.5, grace_seconds: 0 } } },
  );
  const running = run();
  await until(() => eventsOf("reply").length === 1);
  clock.advance(1000);
  await until(() => eventsOf("agent_started").length === 2);
  clock.advance(1000);
  expect(await running).toMatchObject({ outcome: "crashed", reason: "It did not respond for 0.5 s." });
});

test("a tool that never returns is found by the stall timer", async () => {
  const clock = stoppedClock();
  const { delegate, eventsOf } = await harness(
    { worker: [calls("never")] },
    { tools: [never], config: { agents: { stall_seconds: 0.5, grace_seconds: 0 } } },
  );
  const report = delegate({ agent: "worker" });
  await until(() => eventsOf("tool_started").length === 1);
  clock.advance(500);
  expect(await report).toMatchObject({ outcome: "timed_out", lastActivity: "never {}" });
});

test("a silent stream and a hung tool time out with their partial work, and a sibling's result is intact", async () => {
  const clock = stoppedClock();
  const { run, model, eventsOf } = await harness(
    {
      lead: fanOut("silent", "hung", "fine"),
      worker: byTask({
        silent: hangs("So far: one"),
        hung: calls("never", {}, { text: "Trying it" }),
        fine: says("All good."),
      }),
    },
    { tools: [never], config: { agents: { job_max_runtime_seconds: 2, grace_seconds: 0 } } },
  );
  const running = run();
  const streamed = () => eventsOf("text", "worker-1").map(({ delta }) => delta);
  await until(() => streamed().join("") === "So far: one");
  await until(() => eventsOf("tool_started", "worker-2").length === 1 && eventsOf("agent_ended").length === 1);
  clock.advance(2000);
  const { reports } = await running;
  const report = (task) => reports.find((each) => each.task === task);
  expect(report("silent")).toMatchObject({
    outcome: "timed_out",
    text: "So far: one",
    lastActivity: "waiting for the model",
  });
  expect(report("hung")).toMatchObject({ outcome: "timed_out", text: "Trying it", lastActivity: "never {}" });
  expect(model.toolResults("lead")).toEqual([
    expect.stringMatching(/FAILED, timed_out.*limit of 2 s.*So far: one/s),
    expect.stringContaining("FAILED"),
    expect.stringContaining("All good."),
  ]);
});

test("a task is tried once more after a passing fault, and never after a refusal", async () => {
  const { run, model } = await harness(
    {
      lead: fanOut("down", "rejected"),
      worker: byTask({ down: fails(503, "busy"), rejected: fails(400, "bad tool") }),
    },
    { config: { providers: { openai: { max_retries: 0 } } } },
  );
  const { reports } = await run();
  expect(reports.map(({ outcome, reason }) => [outcome, reason])).toEqual([
    ["model_error", expect.stringContaining("busy")],
    ["model_error", expect.stringContaining("bad tool")],
  ]);
  expect(
    model
      .requests("worker")
      .map(({ task }) => task)
      .sort(),
  ).toEqual(["down", "down", "rejected"]);
});

test("200 subagents in waves all report, on a level number of threads, and none is left after closing", async () => {
  const wave = (turn) =>
    callsAll(
      ...Array.from({ length: 20 }, (_, n) => delegation("worker", `${turn * 20 + n}`, { background: n === 0 })),
    );
  const counts = [];
  const workers = countThreads();
  stoppedClock();
  const { run, model, supervisor } = await harness(
    {
      lead: ({ turn }) => {
        counts.push(threads());
        if (turn >= 20) return says("Done.");
        return turn % 2 === 0 ? wave(turn / 2) : calls("stop_agent", { id: `worker-${(turn - 1) * 10 + 1}` });
      },
      worker: ({ task }) => (task % 20 === 0 ? hangs() : task % 20 === 1 ? fails(400, "no") : says("ok")),
    },
    { config: { agents: { max_threads: 4 } } },
  );
  const { reports } = await run();
  const count = (outcome) => reports.filter((report) => report.outcome === outcome).length;
  expect([count("completed"), count("model_error"), count("stopped")]).toEqual([180, 10, 10]);
  expect(model.peakConcurrent("worker")).toBeLessThanOrEqual(4);
  expect(Math.max(...counts) - counts[0]).toBeLessThanOrEqual(4 + 4);
  await supervisor.close();
  expect(workers.live).toBe(0);
});

test("a lead that crashes finds its subagent again instead of starting another", async () => {
  const { run, model } = await harness(
    { lead: [delegatesTo("worker")[0], misbehaves("throw")], worker: [says("ok")] },
    { actorEntry: faultyActor() },
  );
  expect(await run()).toMatchObject({ outcome: "crashed", reports: [{ outcome: "completed" }] });
  expect([model.requestCount("lead"), model.requestCount("worker")]).toEqual([2, 1]);
});

test("an actor that throws never takes down the one that gets its thread next", async () => {
  const tasks = Array.from({ length: 120 }, (_, n) => `${n}`);
  const { run, eventsOf } = await harness(
    { lead: fanOut(...tasks), worker: ({ task }) => (task % 2 ? misbehaves("throw") : says("ok")) },
    { actorEntry: faultyActor(), config: { agents: { max_threads: 32 } } },
  );
  await run();
  expect(eventsOf("agent_restarted").map(({ reason }) => reason)).toEqual(
    Array(60).fill("The actor was told to crash."),
  );
});
