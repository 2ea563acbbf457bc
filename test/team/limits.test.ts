import { expect, test } from "vitest";
import { calls, callsAll, fails, inTurn, says } from "../../src/testing/index.js";
import { delegation, harness } from "../support/harness.js";

const endless = ({ turn, tools }) =>
  tools.length > 0 ? calls("list_directory", { path: `missing-${turn}` }) : says("Half done.");

test("the last turn has no tools, and its summary comes back as partial with the limit named", async () => {
  const { delegate, model } = await harness({ worker: endless }, { config: { agents: { max_turns: 3 } } });
  expect(await delegate({ agent: "worker" })).toMatchObject({
    outcome: "turn_limit",
    status: "partial",
    failed: true,
    text: "Half done.",
    reason: expect.stringContaining("3 turns"),
  });
  expect(model.requests("worker").map(({ tools }) => tools.length > 0)).toEqual([true, true, false]);
});

test("a delegation can lower a limit and never raise it", async () => {
  const { delegate } = await harness(
    { worker: [says("late", { delayMs: 5000 })] },
    { config: { agents: { job_max_runtime_seconds: 0.2 } } },
  );
  expect(await delegate({ agent: "worker", timeoutSeconds: 100 })).toMatchObject({ outcome: "timed_out" });
});

test("no request starts once the run's tokens are spent, and partial results come back", async () => {
  const usage = { input: 2900, output: 100 };
  const { run, model } = await harness(
    {
      lead: [calls(...delegation("worker"), { usage })],
      worker: ({ turn }) => calls("glob", { pattern: `${turn}` }, { usage, text: `step ${turn}` }),
    },
    { config: { max_tokens: 10_000 } },
  );
  expect(await run()).toMatchObject({
    outcome: "over_budget",
    usage: { inputTokens: 11_600 },
    reports: [{ outcome: "over_budget", text: "step 2", reason: expect.stringContaining("10000 tokens") }],
  });
  expect(model.requestCount()).toBe(4);
});

test("a subagent's own token budget ends it alone", async () => {
  const { run } = await harness({
    lead: [callsAll(delegation("worker", "a", { max_tokens: 1 }), delegation("explorer")), says("Done.")],
    worker: endless,
    explorer: [says("ok")],
  });
  expect(await run()).toMatchObject({
    answer: "Done.",
    reports: [{ outcome: "over_budget" }, { outcome: "completed" }],
  });
});

test("a money budget holds at the configured prices, and is refused without them", async () => {
  const providers = { openai: { models: { scripted: { price: { input: 1000, output: 1000 } } } } };
  const { delegate } = await harness({
    worker: ({ turn }) => calls("glob", { pattern: `${turn}` }, { usage: { input: 900, output: 100 } }),
  });
  expect(await delegate({ agent: "worker" }, { config: { max_cost: 2.5, providers } })).toMatchObject({
    outcome: "over_budget",
    usage: { cost: 3 },
  });
  await expect(delegate({ agent: "worker" }, { config: { max_cost: 2.5 } })).rejects.toThrow(/has no price/);
});

test.each([
  ["the same call", () => "missing", 5],
  ["two calls in turn", (turn) => `missing-${turn % 2}`, 10],
])("repeating %s brings a warning and then a stop", async (_, pathAt, requests) => {
  const { delegate, model } = await harness({ worker: ({ turn }) => calls("list_directory", { path: pathAt(turn) }) });
  expect(await delegate({ agent: "worker" })).toMatchObject({ outcome: "looping", failed: true });
  expect(model.requestCount()).toBe(requests);
  expect(model.requests().at(-1).userTexts.at(-1)).toMatch(/in a loop/);
});

test("the same check after each edit is no loop", async () => {
  const { delegate } = await harness({
    worker: ({ turn }) =>
      turn === 16
        ? says("Fixed.")
        : turn % 2
          ? calls("list_directory", { path: "missing" })
          : calls("write_file", { path: `try-${turn}`, content: "x" }),
  });
  expect(await delegate({ agent: "worker" })).toMatchObject({ outcome: "completed", text: "Fixed." });
});

test("an empty reply is asked for again, and is a failure with its finish reason if it stays empty", async () => {
  const { delegate, model } = await harness({
    worker: says("", { reasoning: "Hmm.", finish: "length" }),
    explorer: inTurn(says(""), says("Here.")),
  });
  expect(await delegate({ agent: "worker" })).toMatchObject({
    outcome: "model_error",
    failed: true,
    reason: expect.stringContaining("length"),
  });
  expect(model.requestCount("worker")).toBe(3);
  expect(await delegate({ agent: "explorer" })).toMatchObject({ outcome: "completed", text: "Here." });
});

test("an answer that ran into the output limit is completed", async () => {
  const { run } = await harness({ lead: [says("One, two, ", { finish: "length" }), says("three.")] });
  expect((await run()).answer).toBe("One, two, three.");
});

test("a last turn that fails still ends with the limit that caused it", async () => {
  const { delegate } = await harness(
    { worker: [calls("glob", { pattern: "*" }, { text: "Looking." }), fails(400, "no")] },
    { config: { agents: { max_turns: 2 } } },
  );
  expect(await delegate({ agent: "worker" })).toMatchObject({ outcome: "turn_limit", text: "Looking." });
});
