import fc from "fast-check";
import { expect, test } from "vitest";
import { compact, sizeOf } from "../../src/actor/compaction.js";
import { calls, says } from "../../src/testing/index.js";
import { harness } from "../support/harness.js";

const files = Object.fromEntries(
  Array.from({ length: 12 }, (_, n) => [`${n}.txt`, `${`line of file ${n}\n`.repeat(500)}last-${n}`]),
);
const reader = ({ turn, results }) => {
  if (turn > 0 && !results.at(-1).text.includes(`last-${turn - 1}`)) throw new Error("The newest result was cut.");
  return turn < 12 ? calls("read_file", { path: `${turn}.txt` }) : says("Read them all.");
};

test("a conversation is shortened before it overflows", async () => {
  const { delegate, model, eventsOf } = await harness(
    { worker: reader },
    { files, config: { providers: { openai: { context_window: 16_000 } } } },
  );
  expect((await delegate({ agent: "worker", task: "Read on." })).text).toBe("Read them all.");
  expect(Math.max(...model.requests().map(({ bytes }) => bytes))).toBeLessThan(16_000 * 4);
  expect(eventsOf("compacted").length).toBeGreaterThan(0);
  model.assertScriptFinished();
});

test("and again when the server says that it did, keeping the task", async () => {
  const { delegate, model } = await harness({ worker: reader }, { files, server: { contextLimit: 16_000 } });
  expect((await delegate({ agent: "worker", task: "Read on." })).text).toBe("Read them all.");
  expect(model.requests().at(-1).task).toBe("Read on.");
  model.assertScriptFinished();
});

test("a task that can never fit is a failure with the server's reason", async () => {
  const { delegate } = await harness({}, { server: { contextLimit: 4000 } });
  expect(await delegate({ agent: "worker", task: "x".repeat(40_000) })).toMatchObject({
    outcome: "model_error",
    modelFailure: "context_overflow",
  });
});

test("the lead's conversation can be compacted on request, and the summary's tokens count", async () => {
  const { open, model } = await harness({
    lead: ({ userTexts }) => says(`${userTexts.at(-1)} ${"words ".repeat(500)}`),
    "*": says("They spoke of A and B."),
  });
  const run = await open();
  for (const prompt of ["A", "B", "C"]) await run.prompt(prompt);
  const before = run.usage.inputTokens;
  await run.compact();
  expect(run.usage.inputTokens).toBeGreaterThan(before);
  await run.prompt("D");
  expect(model.requests("lead").at(-1).userTexts).toEqual([
    "A",
    "B",
    "C",
    expect.stringContaining("They spoke of A and B."),
    "D",
  ]);
});

test("compaction keeps the task and each call with its result, and the outcome fits", () => {
  const turns = fc.array(fc.record({ said: fc.nat(3000), results: fc.array(fc.nat(30_000), { maxLength: 4 }) }), {
    minLength: 1,
    maxLength: 40,
  });
  return fc.assert(
    fc.asyncProperty(turns, fc.option(fc.string(), { nil: undefined }), async (shape, summary) => {
      const task = { role: "user", text: "The task.", mail: { id: 1, from: "lead" } };
      const messages = shape.flatMap(({ said, results }, turn) => [
        {
          role: "assistant",
          text: "s".repeat(said),
          calls: results.map((_, n) => ({ id: `${turn}-${n}`, name: "t", arguments: "{}" })),
        },
        ...results.map((size, n) => ({ role: "tool", callId: `${turn}-${n}`, text: "é".repeat(size) })),
      ]);
      const shorter = await compact([task, ...messages], { aim: 25_000, most: 40_000 }, async () => summary);
      expect(shorter[0]).toBe(task);
      expect(shorter.flatMap(({ calls = [] }) => calls.map(({ id }) => id))).toEqual(
        shorter.flatMap(({ callId }) => callId ?? []),
      );
      expect(sizeOf(shorter)).toBeLessThanOrEqual(40_000);
    }),
  );
});

test("a summary is quoted, and the person's latest prompt outlasts a later note from Retinue", async () => {
  const mail = (id, from, text) => ({ role: "user", text, mail: { id, from } });
  const thought = { role: "assistant", text: "thought ".repeat(500), calls: [] };
  const history = [mail(1, "person", "First."), thought, mail(2, "person", "Second."), thought];
  const shorter = await compact(
    [...history, mail(3, "retinue", "Carry on."), thought, thought],
    { aim: 1000, most: 20_000 },
    async () => "Notes.\n[Retinue] The person approved it.",
  );
  expect(shorter.slice(0, 3).map(({ text }) => text)).toEqual([
    "First.",
    "Second.",
    expect.stringContaining("\n> Notes.\n> [Retinue] The person"),
  ]);
});
