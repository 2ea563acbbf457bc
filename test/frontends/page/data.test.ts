import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import * as z from "zod/mini";
import { itemsOf, PHASES } from "../../../src/frontends/page/data.js";
import { totalTokens } from "../../../src/index.js";
import { calls, callsAll, fails, faultyActor, hangs, inTurn, misbehaves, says } from "../../../src/testing/index.js";
import { delegatesTo, delegation, harness } from "../../support/harness.js";
import { dataOf, msIn, standings, until } from "./support.js";

const givesUp = calls("submit_report", { status: "failed", conclusion: "I could not." });
const titles = (agent) => itemsOf(agent.transcript).map(({ title }) => title);

test("time is told apart: queued, model, tools, waiting for approval and waiting for subagents", async () => {
  const slow = { name: "slow", description: "Takes a while.", input: z.object({}), run: () => sleep(150, "ok") };
  const { run, supervisor } = await harness(
    {
      lead: [callsAll(delegation("worker"), delegation("explorer")), says("Done.")],
      worker: [calls("slow"), says("ok", { delayMs: 150 })],
      explorer: [says("found")],
    },
    { tools: [slow], config: { agents: { max_threads: 1 }, permission: { slow: "ask" } } },
  );
  await run("Go.", { onApproval: () => sleep(150, { decision: "once" }) });
  const data = await dataOf(supervisor);
  const { lead, "worker-1": worker, "explorer-1": explorer } = data.byId;
  for (const phase of ["model", "tools", "person"]) expect(msIn(worker, phase), phase).toBeGreaterThan(140);
  expect(msIn(explorer, "queued")).toBeGreaterThan(420);
  expect(msIn(lead, "subagents")).toBeGreaterThan(420);
  expect(msIn(explorer, "person") + msIn(lead, "person") + msIn(lead, "tools")).toBe(0);
  for (const { spans } of data.agents) {
    const times = spans.flatMap(([, from, to]) => [from, to]);
    expect([0, ...times, data.ms]).toEqual([0, ...times, data.ms].toSorted((a, b) => a - b));
  }
});

test("the total is the run's own, and is the sum of the agents' and of the roles'", async () => {
  const { run, supervisor } = await harness({
    lead: [callsAll(delegation("worker"), delegation("worker"), delegation("explorer")), says("Done.")],
    worker: [says("ok", { usage: { input: 700, output: 30, cached: 100 } })],
    explorer: [says("found", { usage: false })],
  });
  const { usage } = await run();
  const data = await dataOf(supervisor);
  const sum = (parts) => parts.reduce((total, part) => total + totalTokens(part.usage), 0);
  expect(data.usage).toEqual({ ...usage, estimated: true });
  expect([sum(data.agents), sum(itemsOf(data.byRole))]).toEqual([totalTokens(usage), totalTokens(usage)]);
  expect(data.byId["worker-2"].usage).toMatchObject({ inputTokens: 700, cachedTokens: 100, estimated: false });
});

test("a claim stands beside what was observed, with what the record does not bear out", async () => {
  const evidence = [{ file: "a.ts", line: 1 }, { command: "npm test" }];
  const { run, supervisor } = await harness(
    {
      lead: delegatesTo("worker"),
      worker: [
        callsAll(["read_file", { path: "a.ts" }], ["read_file", { path: ".env" }]),
        calls("write_file", { path: "b.ts", content: "one\ntwo" }),
        calls("submit_report", { status: "success", conclusion: "Fixed gone.ts:3.", evidence }),
      ],
    },
    { files: { "a.ts": "text", ".env": "A=1" } },
  );
  await run();
  const data = await dataOf(supervisor);
  const worker = data.byId["worker-1"];
  expect(data).toMatchObject({ refusals: 1, unsupported: 2, shortened: false, agentsLeftOut: 0 });
  expect(itemsOf(worker.claimed.evidence).map(({ cites, unsupported }) => [cites, unsupported])).toEqual([
    ["npm test", "this command never ran"],
    ["gone.ts:3", "this file does not exist"],
    ["a.ts:1", undefined],
  ]);
  expect(itemsOf(data.files)).toMatchObject([{ path: "b.ts", agent: "worker-1", status: "added", added: 2 }]);
  expect(itemsOf(worker.refused)).toMatchObject([{ tool: "read_file", subject: ".env" }]);
  expect(itemsOf(worker.transcript)).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ title: "read_file", subject: ".env", fault: "refused" }),
      expect.objectContaining({ title: "write_file", given: "path: b.ts\ncontent:\none\ntwo" }),
    ]),
  );
});

test("a retry or a follow-up clears a failure, and closing a subagent does not", async () => {
  const { open, supervisor, eventsOf } = await harness({
    worker: [givesUp, says("Now done.")],
    explorer: [says("ok")],
  });
  const run = await open();
  for (const task of ["Retried.", "Followed up.", "Closed."]) await run.delegate({ agent: "worker", task });
  await run.delegate({ agent: "explorer", task: "Again.", retryOf: "worker-1" });
  run.send("Try once more.", "worker-2");
  await until(() => eventsOf("agent_ended", "worker-2").length === 2);
  await run.closeAgent("worker-3");
  await run.close();
  const data = await dataOf(supervisor);
  expect(standings(data)).toEqual({
    "worker-1": "retried",
    "worker-2": "completed",
    "worker-3": "failed",
    "explorer-1": "completed",
  });
  expect(data).toMatchObject({ state: "completed", subagents: 4, standings: { failed: 1, retried: 1 } });
  expect([data.byId["worker-1"].retriedBy, data.byId["explorer-1"].retryOf]).toEqual(["explorer-1", "worker-1"]);
  expect(data.byId["worker-2"].claimed.text).toBe("Now done.");
  expect(titles(data.byId["worker-2"]).filter((title) => title.startsWith("Ended"))).toHaveLength(2);
});

test("a restart is on record, and a request that never returns counts as the model's time", async () => {
  const { run, supervisor } = await harness(
    {
      lead: [callsAll(delegation("worker"), delegation("explorer", "Go.", { timeout_seconds: 0.5 })), says("Done.")],
      worker: misbehaves("throw"),
      explorer: hangs(),
    },
    { actorEntry: faultyActor() },
  );
  await run();
  const { byId } = await dataOf(supervisor);
  expect(byId["worker-1"].facts).toContainEqual(["Restarts", "1"]);
  expect(byId["explorer-1"]).toMatchObject({ standing: "failed", outcome: "timed_out" });
  expect(msIn(byId["explorer-1"], "model") + msIn(byId["explorer-1"], "other")).toBeGreaterThan(400);
  expect(msIn(byId["explorer-1"], "tools")).toBe(0);
});

test("turns are listed, the time between them is cut, and the lead stands as its own last turn left it", async () => {
  const { open, supervisor } = await harness({ lead: [says("First."), fails(400, "No.")], explorer: [says("Found.")] });
  const run = await open();
  await run.prompt("One.");
  await run.compact();
  await sleep(200);
  await run.prompt("Two.");
  await run.prompt("@explorer Three.");
  await run.close();
  const data = await dataOf(supervisor);
  expect(itemsOf(data.turns)).toMatchObject([
    { prompt: "One.", answer: "First." },
    { prompt: "Two.", outcome: "model_error" },
    { prompt: "@explorer Three.", answer: "Found." },
  ]);
  expect(data.breaks.map(({ label }) => label)).toEqual(["Turn 2", "Turn 3"]);
  expect(data.breaks[0].idleMs).toBeGreaterThan(190);
  expect(data.byId.lead).toMatchObject({ standing: "failed", outcome: "model_error" });
  expect(data.byId.lead.spans.at(-1)[2]).toBeLessThanOrEqual(Math.ceil(data.breaks[1].at));
});

test("a run is shown while live, once killed, and after its resume", async () => {
  const { start, supervisor, model } = await harness({
    lead: [callsAll(delegation("worker"), delegation("explorer")), says("Done.")],
    worker: [inTurn(hangs(), says("ok"))],
    explorer: [says("found")],
  });
  const { child, done } = start(["run", "Go.", "--max-threads", "1"]);
  await until(() => model.requestCount("worker") === 1);
  await sleep(20);
  const live = await dataOf(supervisor);
  expect(live.state).toBe("live");
  expect(standings(live)).toEqual({ lead: "running", "worker-1": "running", "explorer-1": "queued" });
  const [phase, , to] = live.byId["worker-1"].spans.at(-1);
  expect([PHASES[phase], live.ms - to <= 1]).toEqual(["model", true]);

  child.kill("SIGKILL");
  await done;
  const killed = await dataOf(supervisor);
  expect(killed.state).toBe("unfinished");
  expect(new Set(Object.values(standings(killed)))).toEqual(new Set(["unfinished"]));
  expect(itemsOf(killed.byId.lead.transcript).filter(({ fault }) => fault === "no result")).toHaveLength(2);

  await sleep(200);
  await supervisor.resume().result;
  const resumed = await dataOf(supervisor);
  expect(resumed).toMatchObject({ state: "completed", subagents: 2, breaks: [{ label: "Resumed" }] });
  expect(Math.ceil(resumed.breaks[0].at)).toBe(killed.ms);
  expect(resumed.breaks[0].idleMs).toBeGreaterThan(190);
  expect(new Set(Object.values(standings(resumed)))).toEqual(new Set(["completed"]));
  expect(itemsOf(resumed.byId.lead.transcript).filter(({ fault }) => fault)).toEqual([]);
  expect(titles(resumed.byId["worker-1"])).toContain("The run was resumed");
});

test("an interrupted run is unfinished, and has no failure", async () => {
  const { run, supervisor, model } = await harness({ lead: delegatesTo("worker"), worker: hangs() });
  const controller = new AbortController();
  const result = run("Go.", { signal: controller.signal });
  await until(() => model.requestCount("worker") === 1);
  controller.abort();
  await result;
  const data = await dataOf(supervisor);
  expect(data.state).toBe("unfinished");
  expect(standings(data)).toEqual({ lead: "unfinished", "worker-1": "unfinished" });
});

test("a batch has no lead, and its rows stay on the page after they are closed", async () => {
  const { cli, supervisor } = await harness(
    { worker: ({ task }) => (task.includes("second") ? givesUp : says("ok")) },
    { files: { "rows.csv": "name\nfirst\nsecond\nthird\n" } },
  );
  const batch = await cli(["batch", "rows.csv", "--agent", "worker", "--task", "Do the {name}.", "--out", "out.csv"]);
  expect(batch.code, batch.stderr).toBe(3);
  const data = await dataOf(supervisor);
  expect(data).toMatchObject({ state: "completed", subagents: 3, standings: { failed: 1, completed: 2 } });
  expect(data.agents.filter(({ standing }) => standing === "failed")).toMatchObject([{ task: "Do the second." }]);
  expect(data.byId.lead).toBeUndefined();
  expect(data.verdict).toEqual({ text: "completed, 3 rows: 2 succeeded, 1 failed", tone: "bad" });
});
