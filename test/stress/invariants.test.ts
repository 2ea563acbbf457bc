import { spawn } from "node:child_process";
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { MessageChannel, Worker } from "node:worker_threads";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { audit } from "../../src/stress/audit.js";
import { judge } from "../../src/stress/invariants.js";
import { Census, hangingCommand, isRunning } from "../../src/stress/leftovers.js";
import { FAULTS, taskOf } from "../../src/stress/plan.js";
import { runStress } from "../../src/stress/run.js";

const PLAN = { subagents: 6, threads: 2, steps: 2, latencyMs: 0, faults: 0, kinds: Object.keys(FAULTS), seed: 1 };
const events = [];
const { evidence: healthy } = await runStress(PLAN, { onEvent: (event) => events.push(event) });

const brokenIn = (evidence) => judge(evidence).flatMap(({ name, held }) => (held ? [] : name));
const isOf = (type) => (event) => event.type === type && event.agent === "worker-3";
const rewritten = (type, change) => (evidence) => {
  evidence.journal = audit(events.flatMap((event) => (isOf(type)(event) ? change(event) : event))).journal;
};
const reportWith = (fields) =>
  rewritten("agent_ended", (event) => ({ ...event, report: { ...event.report, ...fields } }));

test("the evidence of a healthy run breaks nothing", () => {
  expect(brokenIn(healthy)).toEqual([]);
  expect(brokenIn({ ...healthy, journal: audit(events).journal })).toEqual([]);
  expect([healthy.server.heard.size, healthy.journal.toolCalls]).toEqual([6, 12]);
});

const BREACHES = {
  "one report for each delegation": {
    "a report that is not in the journal": rewritten("agent_ended", () => []),
    "a report that is in the journal twice": rewritten("agent_ended", (event) => [event, event]),
    "a report that the lead never got": ({ server }) => server.heard.delete("worker-3"),
    "a report that the lead got twice": ({ server }) => server.heard.set("worker-3", 2),
    "a report that is not in the result": ({ returned }) => returned.pop(),
    "a task that was never queued": ({ plan }) => plan.subagents++,
    "a lead that crashed": ({ lead }) => Object.assign(lead, { outcome: "crashed" }),
  },
  "the thread limit is never passed": {
    "too many at once in the journal": (evidence) => {
      const late = (event) => +(event.type === "agent_ended");
      const during = events.filter(({ agent }) => agent);
      evidence.journal = audit(during.toSorted((a, b) => late(a) - late(b))).journal;
    },
    "too many at once at the server": ({ server }) => server.lastRequest.fill(1000),
    "too many threads": (evidence) => Object.assign(evidence, { peakThreads: 4 + availableParallelism() }),
  },
  "a fault harms only its own subagent": {
    "a healthy subagent that crashed": reportWith({ outcome: "crashed" }),
    "a time-out long before the limit": reportWith({ outcome: "timed_out" }),
    "another's answer": reportWith({ text: "Task 0 is done." }),
    "a crash that passed for success": ({ plan }) => Object.assign(plan, { faults: 1, kinds: ["crash"] }),
    "another's file": ({ server }) => server.misled.push(2),
  },
  "no work is done twice or goes uncounted": {
    "a call that was made twice": rewritten("tool_ended", (event) => [event, event]),
    "a turn that was paid for twice": rewritten("reply", (event) => [event, event]),
    "tokens missing from a report": reportWith({ usage: { inputTokens: 0, outputTokens: 0 } }),
  },
  "nothing is left running": {
    "a command that outlived its result": ({ outlived }) => outlived.push("sleep 600"),
  },
};

for (const [invariant, breaches] of Object.entries(BREACHES)) {
  test.each(Object.entries(breaches))(`%s breaks "${invariant}"`, (_, tamper) => {
    const evidence = structuredClone(healthy);
    tamper(evidence);
    expect(brokenIn(evidence)).toContain(invariant);
  });
}

test("the census finds a thread, an open port, and a hung command that has lost its parent", async () => {
  const census = new Census();
  const thread = new Worker("setInterval(() => {}, 1000)", { eval: true });
  const port = new MessageChannel().port1.on("message", () => {});
  const parent = spawn("sh", ["-c", `${hangingCommand(7)} >/dev/null 2>&1 & echo $!`]);
  const [[pid]] = await Promise.all([once(parent.stdout, "data"), once(parent, "close"), once(thread, "online")]);
  onTestFinished(async () => {
    process.kill(Number(pid));
    port.close();
    await thread.terminate();
  });
  await expect.poll(() => isRunning(hangingCommand(7))).toBe(true);
  expect(await census.end(0)).toEqual(
    expect.arrayContaining([
      `thread ${thread.threadId}`,
      `process ${Number(pid)}: ${hangingCommand(7)}`,
      "a MessagePort that keeps the process alive",
    ]),
  );
});

test("a seed fixes the faults, in about the share that was asked for", () => {
  const faultsOf = (plan) => Array.from({ length: 1000 }, (_, index) => taskOf(plan, healthy.roles, index).fault);
  fc.assert(
    fc.property(fc.nat(), fc.integer({ min: 10, max: 100 }), (seed, percent) => {
      const plan = { ...PLAN, seed, faults: percent / 100 };
      const faults = faultsOf(plan);
      expect(faultsOf({ ...plan, threads: 32, steps: 9 })).toEqual(faults);
      expect(faultsOf({ ...plan, seed: seed + 1 })).not.toEqual(faults);
      expect(Math.abs(faults.filter(Boolean).length - 10 * percent)).toBeLessThan(80);
    }),
    { numRuns: 10 },
  );
});
