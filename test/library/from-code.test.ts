import { AsyncLocalStorage } from "node:async_hooks";
import { expect, test, vi } from "vitest";
import * as z from "zod";
import { calls, callsAll, says } from "../../src/testing/index.js";
import { delegatesTo, harness } from "../support/harness.js";
import { PATIENTLY } from "./host.js";

const tool = (name, run, more) => ({ name, description: `${name}.`, input: z.looseObject({}), run, ...more });
const agent = (name, more) => ({ name, description: `${name}.`, prompt: `Act as ${name}.`, ...more });

test("agents in code lead and follow, with their prompts, tools and rules", async () => {
  const { run, model } = await harness(
    { lead: delegatesTo("clerk"), clerk: [calls("read_file", { path: "ledger.csv" }), says("ok")] },
    {
      files: { "ledger.csv": "1" },
      agents: [agent("chief"), agent("clerk", { tools: ["read_file"], permission: { read: { "*.csv": "deny" } } })],
    },
  );
  const { reports } = await run("Go.", { agent: "chief" });
  expect(model.requests("lead")[0].system).toContain("Act as chief.");
  expect(model.requests("clerk")[0].tools.toSorted()).toEqual(["read_file", "submit_report"]);
  expect(reports[0].observed.refused).toMatchObject([{ tool: "read_file" }]);
});

test("a host tool gets parsed arguments, and its result or its error goes to the model", async () => {
  const input = z.object({ id: z.int().describe("The order"), copies: z.int().default(1) });
  const run = vi.fn(({ id }) => (id > 0 ? { id, state: "sent" } : Promise.reject(new Error("No such order."))));
  const { delegate, model, eventsOf } = await harness(
    { worker: [callsAll(["order", { id: 7 }], ["order", { id: "seven" }], ["order", { id: 0 }]), says("ok")] },
    { tools: [tool("order", run, { input })] },
  );
  await delegate({ agent: "worker" });
  expect(model.toolResults("worker")).toEqual([
    '{"id":7,"state":"sent"}',
    expect.stringMatching(/Invalid arguments.*id/),
    "Error: No such order.",
  ]);
  const context = { run: eventsOf("run_started")[0].run, agent: "worker-1", signal: expect.any(AbortSignal) };
  expect(run).toHaveBeenNthCalledWith(1, { id: 7, copies: 1 }, context);
  expect(JSON.stringify(model.requests()[0].body.tools)).toContain("The order");
});

test("a host tool may be a class, and its schema may check asynchronously", async () => {
  class Lookup {
    name = "lookup";
    description = "Looks up.";
    input = z.object({ id: z.string().refine(async (id) => id === "a", "is unknown") });
    #found = "found";
    run() {
      return this.#found;
    }
  }
  const { delegate, model } = await harness(
    { worker: [callsAll(["lookup", { id: "a" }], ["lookup", { id: "b" }]), says("ok")] },
    { tools: [new Lookup()] },
  );
  await delegate({ agent: "worker" });
  expect(model.toolResults("worker")).toEqual(["found", expect.stringContaining("is unknown")]);
});

test("host tools are under policy: denied, asked with nobody there, or kept from a read-only agent", async () => {
  const run = vi.fn(() => "ran");
  const names = ["denied", "asked", "writes", "reads"];
  const { delegate, model } = await harness(
    { "*": [callsAll(...names.map((name) => [name])), says("ok")] },
    {
      tools: names.map((name) => tool(name, run, { readOnly: name !== "writes" })),
      config: { permission: { denied: "deny", asked: "ask" } },
    },
  );
  const report = await delegate({ agent: "worker", readOnly: true });
  expect(report.observed.refused.map(({ tool }) => tool).toSorted()).toEqual(["asked", "denied", "writes"]);
  expect(model.toolResults("worker").at(-1)).toBe("ran");
  expect(run).toHaveBeenCalledOnce();
});

test("an approval callback that throws, or answers nonsense, refuses the call", async () => {
  const run = vi.fn();
  const { delegate } = await harness(
    { worker: [calls("pay"), says("ok")] },
    { tools: [tool("pay", run)], config: { permission: { pay: "ask" } } },
  );
  for (const onApproval of [() => Promise.reject(new Error("Offline.")), () => "maybe", () => {}])
    expect((await delegate({ agent: "worker" }, { onApproval })).observed.refused).toHaveLength(1);
  expect(run).not.toHaveBeenCalled();
});

test("a run's option that is undefined leaves the supervisor's in force", async () => {
  const run = vi.fn();
  const { delegate } = await harness(
    { worker: [calls("pay"), says("ok")] },
    { tools: [tool("pay", run)], config: { permission: { pay: "ask" } }, onApproval: () => ({ decision: "once" }) },
  );
  await delegate({ agent: "worker" }, { onApproval: undefined });
  expect(run).toHaveBeenCalledOnce();
});

test("stopping aborts a host tool's signal, and does not wait for a tool that ignores it", async () => {
  let signal: AbortSignal | undefined;
  const stuck = (_, context) => new Promise(() => (signal = context.signal));
  const { supervisor } = await harness(
    { worker: calls("stuck") },
    { tools: [tool("stuck", stuck)], config: { agents: { grace_seconds: 0.05 } } },
  );
  const handle = supervisor.delegate({ agent: "worker", task: "Go." });
  await vi.waitFor(() => expect(signal).toBeDefined(), PATIENTLY);
  await handle.stop();
  expect([signal.aborted, (await handle.result).outcome]).toEqual([true, "stopped"]);
});

test.each([1, 3])(
  "a host's code runs in the asynchronous context of its own run, with %i at a time",
  async (maxActors) => {
    const tenant = new AsyncLocalStorage();
    const { supervisor } = await harness(
      { worker: [calls("tenant"), ({ results }) => says(results[0].text)] },
      { tools: [tool("tenant", () => tenant.getStore())], maxActors },
    );
    const strays = [];
    const runAs = (name) => {
      const onEvent = ({ type }) => tenant.getStore() !== name && strays.push(type);
      return tenant.run(name, () => supervisor.delegate({ agent: "worker", task: "Go." }, { onEvent }).result);
    };
    const reports = await Promise.all(["a", "b", "c"].map(runAs));
    expect(reports.map(({ text }) => text)).toEqual(["a", "b", "c"]);
    expect(strays).toEqual([]);
  },
);

const SCHEMAS = {
  zod: z.object({ count: z.int() }),
  "JSON Schema": { type: "object", properties: { count: { type: "integer" } }, required: ["count"] },
};

test.each(Object.entries(SCHEMAS))("a result by %s is checked, and corrected once", async (_, schema) => {
  const steps = [says('{"count":"3"}'), ({ task }) => says(task.startsWith("Learn") ? '{"count":3}' : "Three.")];
  const { run, delegate } = await harness({ "*": steps });
  expect((await run("Learn.", { schema })).result).toEqual({ count: 3 });
  expect((await delegate({ agent: "worker", task: "Learn." }, { schema })).result).toEqual({ count: 3 });
  const report = await delegate({ agent: "worker" }, { schema });
  expect(report).toMatchObject({ failed: true, result: undefined, reason: expect.stringContaining("schema") });
  expect(await run("Go.", { schema })).toMatchObject({ outcome: "model_error" });
});

test("a zod result is the schema's output", async () => {
  const { delegate } = await harness({ worker: says('{"due":"2030-01-02","sum":"5"}') });
  const schema = z.object({ due: z.coerce.date(), sum: z.string().transform(BigInt) });
  expect((await delegate({ agent: "worker" }, { schema })).result).toEqual({ due: new Date("2030-01-02"), sum: 5n });
});
