import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import * as z from "zod";
import { calls, callsAll, says } from "../../src/testing/index.js";
import { stoppedClock } from "../support/clock.js";
import { delegatesTo, delegation, harness } from "../support/harness.js";

const config = { permission: { edit: "ask" } };
const writes = [({ task }) => calls("write_file", { path: task, content: "new\n" }), says("ok")];

async function asking(tasks, options = {}) {
  const made = await harness({ worker: writes }, { config, interactive: true, ...options });
  const run = await made.open();
  const reports = tasks.map((task) => run.delegate({ agent: "worker", task }));
  await vi.waitUntil(() => made.eventsOf("request_opened").length === tasks.length, { timeout: 30_000 });
  return { ...made, run, reports, requests: made.eventsOf("request_opened").map(({ request }) => request) };
}

test("with nobody to ask, an ask is a refusal that names the rule", async () => {
  const { delegate, root, model } = await harness({ worker: writes }, { config });
  expect((await delegate({ agent: "worker", task: "a.txt" })).observed.refused).toMatchObject([
    { tool: "write_file", subject: "a.txt", rule: { key: "edit" } },
  ]);
  expect(model.toolResults("worker")[0]).toMatch(/Nobody is here to ask/);
  expect(existsSync(join(root, "a.txt"))).toBe(false);
});

test("--yes answers an ask, but neither a deny nor one that needs a person", async () => {
  const { delegate, home, eventsOf } = await harness(
    { worker: writes },
    { config: { permission: { edit: { "*": "ask", "b.txt": "deny" } } }, yes: true },
  );
  const changed = async (task) => (await delegate({ agent: "worker", task })).observed.filesChanged;
  expect([await changed("a.txt"), await changed("b.txt"), await changed(join(home, "c.txt"))]).toEqual([
    ["a.txt"],
    [],
    [],
  ]);
  expect(eventsOf("request_closed").map(({ by }) => by)).toEqual(["--yes", "nobody"]);
});

test("a request names its agent and shows the diff, and once approves that call alone", async () => {
  const { run, requests, reports, eventsOf } = await asking(["a.txt", "b.txt"]);
  const [first, second] = requests.toSorted((a, b) => a.agent.localeCompare(b.agent));
  expect(first).toMatchObject({
    agent: "worker-1",
    agentName: "worker",
    tool: "write_file",
    diff: expect.stringContaining("+new"),
  });
  run.answer(first.id, { decision: "once" });
  expect(await reports[0]).toMatchObject({
    observed: { filesChanged: ["a.txt"] },
    person: [expect.stringMatching(/^approved: write_file/)],
  });
  expect(eventsOf("request_closed")).toHaveLength(1);
  run.answer(second.id, { decision: "no", reason: "not that one" });
  expect((await reports[1]).observed).toMatchObject({
    filesChanged: [],
    refused: [{ reason: expect.stringContaining("not that one") }],
  });
});

test("always settles the waiting calls that its rule covers, and save also keeps the rule", async () => {
  const fetching = [({ task }) => calls("notify", { text: task }), says("ok")];
  const notify = { name: "notify", description: "Tells.", input: z.object({ text: z.string() }), run: () => "sent" };
  const { open, eventsOf, home } = await harness(
    { worker: fetching },
    { tools: [notify], config: { permission: { notify: "ask" } }, interactive: true },
  );
  const run = await open();
  const reports = ["x", "x"].map((task) => run.delegate({ agent: "worker", task }));
  await vi.waitUntil(() => eventsOf("request_opened").length === 2, { timeout: 30_000 });
  run.answer(1, { decision: "save" });
  expect((await Promise.all(reports)).map(({ observed }) => observed.refused)).toEqual([[], []]);
  expect(eventsOf("request_closed").map(({ by }) => by)).toEqual(["person", "rule"]);
  await run.close();
  expect(readFileSync(join(home, ".retinue/config.toml"), "utf8")).toMatch(/notify.*allow/s);
});

test("waiting for a person does not count against the time limit", async () => {
  const clock = stoppedClock();
  const { run, requests, reports } = await asking(["a.txt"], {
    config: { ...config, agents: { job_max_runtime_seconds: 200, stall_seconds: 150 } },
  });
  clock.advance(250_000);
  run.answer(requests[0].id, { decision: "once" });
  clock.advance(1000);
  const { outcome, workedMs } = await reports[0];
  expect(outcome).toBe("completed");
  expect(workedMs).toBeLessThan(200_000);
});

test("a stopped agent's request is withdrawn, and a late answer does nothing", async () => {
  const { run, requests, eventsOf, root } = await asking(["a.txt"]);
  await run.stop("worker-1");
  run.answer(requests[0].id, { decision: "once" });
  expect(eventsOf("request_closed")).toMatchObject([{ by: "nobody" }]);
  expect(existsSync(join(root, "a.txt"))).toBe(false);
});

test("narrowing the mode refuses a call that is waiting", async () => {
  const { run, reports } = await asking(["a.txt"]);
  run.setSandbox("read-only");
  expect((await reports[0]).observed).toMatchObject({ filesChanged: [], refused: [{ tool: "write_file" }] });
});

test.each([() => true, () => ({ decision: "yes" }), () => Promise.reject(new Error("down"))])(
  "a callback that gives no proper approval refuses: %#",
  async (onApproval) => {
    const { delegate } = await harness({ worker: writes }, { config, onApproval });
    expect((await delegate({ agent: "worker", task: "a.txt" })).observed.filesChanged).toEqual([]);
  },
);

test("a rule can ask before a delegation", async () => {
  const { run, model } = await harness(
    { lead: delegatesTo("Worker") },
    { config: { permission: { task: { worker: "ask" } } } },
  );
  expect((await run()).observed.refused).toMatchObject([{ tool: "delegate_to_agent", subject: "worker" }]);
  expect(model.requestCount("worker")).toBe(0);
});

test("bad calls come back as errors, and later calls of a turn see the effects of earlier ones", async () => {
  const { run, model } = await harness({
    lead: [
      callsAll(
        ["read_fil", {}],
        ["read_file", "{oops"],
        ["read_file", { path: true }],
        ["write_file", { path: "a", content: "written" }],
        ["read_file", { path: "a", limit: null }],
      ),
      says("Done."),
    ],
  });
  await run();
  expect(model.toolResults("lead")).toEqual(
    [/Did you mean read_file/, /not valid JSON/, /path: .*expected string/, /./, /written/].map((pattern) =>
      expect.stringMatching(pattern),
    ),
  );
});

test("a catch-all deny still lets agents report and wait, and a rule that names such a tool holds", async () => {
  const { run, model } = await harness(
    {
      lead: [
        calls(...delegation("worker")),
        callsAll(["wait_for_agents"], ["read_report", { id: "worker-1" }]),
        says("Done."),
      ],
      worker: [calls("submit_report", { status: "success", conclusion: "Fine." })],
    },
    { config: { permission: { "*": "deny", task: "allow", read_report: "deny" } } },
  );
  expect((await run()).reports).toMatchObject([{ status: "success" }]);
  expect(model.toolResults("lead").slice(1)).toEqual([
    expect.stringMatching(/^Waited/),
    expect.stringMatching(/^Refused/),
  ]);
});
