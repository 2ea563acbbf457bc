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

test("a loaded skill and the latest task list outlast any number of compactions", async () => {
  const skill = `${"Follow this step.\n".repeat(150)}Sign as Plum.`;
  const todo = (content) => calls("todo_write", { todos: [{ content, status: "pending" }] });
  const first = [calls("load_skill", { name: "release" }), todo("Old task"), todo("New task")];
  const { delegate, model, eventsOf } = await harness(
    {
      worker: () => {
        const step = model.requests("worker").length - 1;
        const read = { ...calls("read_file", { path: `${step % 12}.txt` }), text: "thought ".repeat(500) };
        return first[step] ?? (step < 20 ? read : says("Done."));
      },
      "*": () => says("It read files."),
    },
    {
      files: { ...files, ".claude/skills/release/SKILL.md": `---\ndescription: Releases.\n---\n${skill}` },
      config: { providers: { openai: { context_window: 12_000 } } },
    },
  );
  await delegate({ agent: "worker" });
  expect(eventsOf("summarised").length).toBeGreaterThan(1);
  const kept = model.requests("worker").at(-1).userTexts.join("\n");
  expect(kept).toContain(skill);
  expect(kept).toContain("[ ] New task");
  expect(kept).not.toContain("Old task");
});

test("more notes than fit are cut, and say so", async () => {
  const note = (topic, size) => ({ role: "user", text: "n".repeat(size), topic });
  const thought = { role: "assistant", text: "thought ".repeat(500), calls: [] };
  const history = [{ role: "user", text: "Task." }, note("short", 500), note("long", 50_000), thought, thought];
  const shorter = await compact(history, { aim: 1000, most: 20_000 }, async () => "Notes.");
  expect(shorter.slice(1, 3).map(({ text }) => text)).toEqual([
    history[1].text,
    expect.stringContaining("[Cut to fit"),
  ]);
  expect(sizeOf(shorter)).toBeLessThan(20_000);
});
