import { expect, test } from "vitest";
import { calls, callsAll, faultyActor, misbehaves, says } from "../../src/testing/index.js";
import { stoppedClock } from "../support/clock.js";
import { delegation, gate, harness } from "../support/harness.js";
import { countThreads, until } from "./support.js";

const numbers = (length) => Array.from({ length }, (_, n) => `${n}`);

test("among 128 live subagents on a few threads, one that spins and one that exhausts its heap each fail alone", async () => {
  const [threads, clock] = [countThreads(), stoppedClock()];
  const [allLive, spinning, faultsOver] = [gate(), gate(), gate()];
  const tasks = ["spin", "heap", ...numbers(126)];
  let asked = 0;
  const { run, eventsOf, model } = await harness(
    {
      lead: [callsAll(...tasks.map((task) => delegation("worker", task))), says("Done.")],
      async worker({ task, turn }) {
        if (turn === 1) return faultsOver.opened.then(() => says(`Answer ${task}`));
        if (++asked === tasks.length) allLive.open();
        await (task === "spin" ? allLive : spinning).opened;
        return task === "spin" || task === "heap" ? misbehaves(task) : calls("read_file", { path: "a.txt" });
      },
    },
    {
      files: { "a.txt": "a" },
      actorEntry: faultyActor(),
      config: { agents: { max_threads: 128, heap_mb: 16 } },
    },
  );
  const running = run();
  await until(() => eventsOf("reply", "worker-1").length === 1);
  clock.advance(1000);
  spinning.open();
  await until(() => eventsOf("agent_ended").length === 1 && model.requestCount("worker") === 128 + 126);
  clock.advance(11_000);
  await until(() => eventsOf("agent_started", "worker-1").length === 2);
  clock.advance(11_000);
  await until(() => eventsOf("agent_ended").length === 2);
  faultsOver.open();
  const { reports, answer } = await running;
  expect(answer).toBe("Done.");
  expect(reports.slice(0, 2)).toMatchObject([
    { task: "spin", outcome: "crashed", reason: expect.stringContaining("did not respond") },
    { task: "heap", outcome: "crashed", reason: expect.stringContaining("16 MB") },
  ]);
  expect(reports.slice(2).map(({ text }) => text)).toEqual(numbers(126).map((task) => `Answer ${task}`));
  expect(eventsOf("agent_restarted")).toHaveLength(2);
  expect(threads.peak, "eight, and a few in place of those that were stuck or dying").toBeLessThanOrEqual(12);
});

test("mail and stops reach parked actors exactly once", async () => {
  const threads = countThreads();
  stoppedClock();
  const released = gate();
  const { open, model, eventsOf } = await harness(
    { worker: ({ userTexts }) => released.opened.then(() => says(userTexts.join(" "))) },
    { config: { agents: { max_threads: 12, worker_threads: 1 } } },
  );
  const run = await open();
  const reports = Promise.all(numbers(12).map((task) => run.delegate({ agent: "worker", task })));
  await until(() => model.requestCount("worker") === 12);
  const ids = numbers(12).map((n) => `worker-${+n + 1}`);
  for (const id of ids) for (const text of ["first", "second"]) run.send(text, id);
  await Promise.all(ids.slice(0, 6).flatMap((id) => [run.stop(id), run.stop(id)]));
  released.open();
  expect(await reports).toMatchObject(
    numbers(12).map((n) => (n < 6 ? { outcome: "stopped", unread: 2 } : { text: `${n} first second` })),
  );
  expect([eventsOf("agent_ended").length, model.requestCount("worker"), threads.peak]).toEqual([12, 18, 1]);
});

test("each run's heap limit holds, whichever came first", async () => {
  const { delegate } = await harness({ worker: () => misbehaves("heap") }, { actorEntry: faultyActor() });
  for (const heap_mb of [16, 24]) {
    const { reason } = await delegate({ agent: "worker" }, { config: { agents: { heap_mb } } });
    expect(reason).toContain(`${heap_mb} MB`);
  }
});
