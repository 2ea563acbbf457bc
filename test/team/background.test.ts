import { expect, test, vi } from "vitest";
import { calls, callsAll, fails, hangs, says } from "../../src/testing/index.js";
import { delegation, gate, harness } from "../support/harness.js";
import { has } from "../support/programs.js";

const inBackground = (agent, task) => delegation(agent, task, { background: true });
const timesIn = (request, text) => JSON.stringify(request.body).split(text).length - 1;
const until = (holds) => vi.waitUntil(holds, { timeout: 30_000, interval: 10 });

test("waiting costs no request, and a report arrives once", async () => {
  const finish = gate();
  const { run, model, eventsOf } = await harness({
    lead: [
      callsAll(inBackground("worker"), inBackground("explorer")),
      calls("wait_for_agents", { all: true }),
      says("Done."),
    ],
    worker: [() => finish.opened.then(() => says("slow result"))],
    explorer: [says("quick result")],
  });
  const running = run();
  await until(() => eventsOf("agent_ended").length === 1 && eventsOf("tool_started", "lead").length === 3);
  expect(model.requestCount("lead")).toBe(2);
  finish.open();
  await running;
  const last = model.requests("lead").at(-1);
  expect([model.requestCount("lead"), timesIn(last, "slow result"), timesIn(last, "quick result")]).toEqual([3, 1, 1]);
});

test("a wait ends at the first report, or at its own time limit", async () => {
  const finish = gate();
  const { run, model } = await harness({
    lead: [
      callsAll(inBackground("worker"), inBackground("explorer")),
      calls("wait_for_agents", { timeout_seconds: 0.05 }),
      () => {
        finish.open();
        return calls("wait_for_agents");
      },
      calls("stop_agent", { id: "worker" }),
      says("Done."),
    ],
    worker: [hangs("half")],
    explorer: [() => finish.opened.then(() => says("quick result"))],
  });
  expect((await run()).reports).toMatchObject([{ outcome: "stopped", failed: false }, { outcome: "completed" }]);
  expect(model.toolResults("lead")[2]).toMatch(/Still at work: worker-1.*explorer-1/);
  expect(timesIn(model.requests("lead")[3], "quick result")).toBe(1);
});

test("a lead that ends its turn early is given the results before the run ends", async () => {
  const finish = gate();
  const { run, eventsOf } = await harness({
    lead: [
      calls(...inBackground("worker")),
      says("Started."),
      ({ userTexts }) => says(`Got: ${userTexts.at(-1).split("> ")[1]}`),
    ],
    worker: [() => finish.opened.then(() => says("42"))],
  });
  const running = run();
  await until(() => eventsOf("reply", "lead").length === 2);
  finish.open();
  expect((await running).answer).toBe("Got: 42");
});

test("a message appears in the subagent's next request, once, and the lead is told of the person's", async () => {
  const sent = gate();
  const { open, model } = await harness({
    lead: [calls(...delegation("worker")), says("Done.")],
    worker: [
      () => sent.opened.then(() => calls("glob", { pattern: "*" })),
      calls("glob", { pattern: "**" }),
      says("ok"),
    ],
  });
  const run = await open();
  const turn = run.prompt("Go.");
  await until(() => model.requestCount("worker") === 1);
  run.send("Skip the docs.", "worker-1");
  sent.open();
  await turn;
  expect(model.requests("worker").map((request) => timesIn(request, "Skip the docs."))).toEqual([0, 1, 1]);
  expect(model.toolResults("lead")[0]).toContain('The person: "said: Skip the docs."');
});

test("a message that arrives with the last reply is not lost", async () => {
  const sent = gate();
  const { open, model } = await harness({
    lead: [() => sent.opened.then(() => says("First.")), ({ userTexts }) => says(userTexts[1])],
  });
  const run = await open();
  const turn = run.prompt("Go.");
  await until(() => model.requestCount() === 1);
  run.send("And this.");
  sent.open();
  expect((await turn).answer).toBe("And this.");
});

test("a follow-up keeps the history, and its success clears the failure", async () => {
  const { run, model } = await harness(
    {
      lead: [
        calls(...delegation("worker")),
        calls("message_agent", { id: "worker-1", message: "Try again." }),
        calls("wait_for_agents"),
        says("Done."),
      ],
      worker: [
        calls("read_file", { path: "a.txt" }),
        ({ userTexts }) => (userTexts.length === 1 ? fails(400, "no") : says("Second time lucky.")),
      ],
    },
    { files: { "a.txt": "kept" } },
  );
  expect((await run()).reports).toMatchObject([{ outcome: "completed", failed: false, observed: { calls: 1 } }]);
  expect(model.toolResults("worker")[0]).toContain("kept");
  expect(timesIn(model.requests("lead").at(-1), "Second time lucky.")).toBe(1);
});

test.skipIf(!has("bwrap"))(
  "stopping one in mid-command returns its partial work and leaves the others running",
  async () => {
    const finish = gate();
    const { open, eventsOf } = await harness({
      worker: [calls("run_shell_command", { command: "sleep 600" }, { text: "Building." })],
      explorer: [() => finish.opened.then(() => says("ok"))],
    });
    const run = await open();
    const [stopped, other] = ["worker", "explorer"].map((agent) => run.delegate({ agent, task: "Go." }));
    await until(() => eventsOf("tool_started").length === 1);
    await run.stop("worker-1");
    expect(await stopped).toMatchObject({
      outcome: "stopped",
      text: "Building.",
      lastActivity: "run_shell_command sleep 600",
    });
    finish.open();
    expect((await other).outcome).toBe("completed");
  },
);

test("after an interrupt the lead is told who was stopped, and they can be continued", async () => {
  const { open, model } = await harness({
    lead: [
      calls(...delegation("worker")),
      calls("message_agent", { id: "worker-1", message: "Go on." }),
      calls("wait_for_agents"),
      says("Done."),
    ],
    worker: [
      calls("glob", { pattern: "*" }),
      ({ userTexts }) => (userTexts.length === 1 ? hangs("half") : says("whole")),
    ],
  });
  const run = await open();
  const first = run.prompt("Go.");
  await until(() => model.requestCount("worker") === 2);
  await run.stop();
  expect(await first).toMatchObject({ outcome: "stopped", reports: [{ outcome: "stopped" }] });
  expect(await run.prompt("Carry on.")).toMatchObject({
    answer: "Done.",
    reports: [{ outcome: "completed", text: "whole" }],
  });
  expect(model.requests("lead")[1].userTexts[1]).toContain("Report of worker-1: stopped");
});

test("a mailbox is bounded", async () => {
  const { open } = await harness();
  const run = await open();
  for (let n = 0; n < 100; n++) run.send("More.");
  expect(() => run.send("More.")).toThrow(expect.objectContaining({ code: "mailbox_full" }));
  expect(() => run.send("x".repeat(3 << 20))).toThrow(/larger than 2 MB/);
});

test("what the person says meanwhile can attach a file, or go straight to a subagent", async () => {
  const sent = gate();
  const { open, model, eventsOf } = await harness(
    {
      lead: ({ turn }) => (turn === 0 ? sent.opened.then(() => says("First.")) : says("Done.")),
      explorer: [says("found it")],
    },
    { files: { "notes.md": "buy milk" } },
  );
  const run = await open();
  const turn = run.prompt("Go.");
  await until(() => model.requestCount("lead") === 1);
  run.send("@explorer Look too.");
  run.send("See @notes.md");
  await until(() => eventsOf("mail_posted", "lead").length === 2);
  sent.open();
  expect((await turn).reports).toMatchObject([{ task: "Look too." }]);
  expect(["buy milk", "found it"].map((text) => timesIn(model.requests("lead").at(-1), text))).toEqual([1, 1]);
});

test("a subagent that is closed is not set to work again by a message that came meanwhile", async () => {
  const { open, model, events } = await harness({ worker: [hangs("half")] });
  const run = await open();
  void run.delegate({ agent: "worker", task: "Work." });
  await until(() => model.requestCount("worker") === 1);
  const closing = run.closeAgent("worker-1");
  run.send("One more thing.", "worker-1");
  await closing;
  await run.close();
  expect(events.findLast(({ agent }) => agent === "worker-1").type).toBe("agent_closed");
});
