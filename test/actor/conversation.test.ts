import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import * as z from "zod";
import { calls, callsAll, inTurn, raw, says } from "../../src/testing/index.js";
import { harness } from "../support/harness.js";

const long = (text) => says(`${text} ${"words ".repeat(500)}`);

test.each(["prompt", "continue"])("a run that is interrupted in a call, resumed and compacted can %s", async (how) => {
  const slow = { name: "slow", description: "Waits.", input: z.object({}), readOnly: true };
  let made = 0;
  const { open, model, eventsOf } = await harness(
    { lead: inTurn(long("A"), long("B"), calls("slow"), says("Done.")), "*": says("They spoke of A and B.") },
    {
      tools: [{ ...slow, run: () => (made++ === 0 ? new Promise(() => {}) : "The result.") }],
      config: { agents: { grace_seconds: 0 } },
    },
  );
  const first = await open();
  for (const prompt of ["A", "B"]) await first.prompt(prompt);
  const interrupted = first.prompt("C");
  await vi.waitFor(() => expect(made).toBe(1), 30_000);
  await Promise.all([first.close(), interrupted]);
  const run = await open({ resume: true });
  await run.compact();
  expect(eventsOf("compacted")).toHaveLength(1);
  // The scripted server refuses a request with a call that has no result.
  expect(await (how === "prompt" ? run.prompt("D") : run.continue())).toMatchObject({ answer: "Done." });
  expect(model.toolResults("lead")).toEqual([
    expect.stringContaining(how === "prompt" ? "interrupted" : "The result."),
  ]);
});

test("a change of mode in mid-turn changes the next request's tools, and is told once", async () => {
  const switchTo = (mode) => () => run.setSandbox(mode) ?? calls("list_directory", { path: "." });
  const write = calls("write_file", { path: "new.txt", content: "x" });
  const { open, model, root } = await harness(
    { lead: [switchTo("workspace-write"), write, switchTo("read-only"), says("Done.")] },
    { config: { sandbox: "read-only" } },
  );
  const run = await open();
  await run.prompt("Go.");
  const requests = model.requests("lead");
  expect(requests.map(({ tools }) => tools.includes("write_file"))).toEqual([false, true, true, false]);
  expect(existsSync(join(root, "new.txt"))).toBe(true);
  expect(new Set(requests.map(({ system }) => system)).size).toBe(1);
  expect(requests.at(-1).userTexts).toEqual([
    "Go.",
    expect.stringContaining("now workspace-write"),
    expect.stringContaining("now read-only"),
  ]);
});

test("a subagent is told only of a change that reaches it, also one between its assignments", async () => {
  const { open, model, eventsOf } = await harness({ "*": () => says("ok") });
  const run = await open();
  for (const agent of ["worker", "explorer"]) await run.delegate({ agent, task: "Go." });
  run.setSandbox("read-only");
  for (const agent of ["worker", "explorer"]) run.send("Again.", agent);
  await vi.waitFor(() => expect(eventsOf("agent_ended")).toHaveLength(4), 30_000);
  const heard = (role) => model.requests(role).at(-1).userTexts;
  expect(heard("worker")).toEqual(["Go.", expect.stringContaining("now read-only"), "Again."]);
  expect(heard("explorer")).toEqual(["Go.", "Again."]);
});

test("reasoning streams as events, and every event's number is higher than the last, also after a resume", async () => {
  const chunk = (delta, finish_reason) => ({ choices: [{ index: 0, delta, finish_reason }] });
  const thinking = raw([chunk({ reasoning_content: "Hm." }), chunk({ content: "A" }, "stop")]);
  const { open, events, eventsOf } = await harness({ lead: [thinking, says("B")] });
  for (const resume of [undefined, true]) {
    const run = await open({ resume });
    await run.prompt("Go.");
    await run.close();
  }
  expect(eventsOf("reasoning")).toMatchObject([{ agent: "lead", delta: "Hm." }]);
  expect(events.map(({ seq }) => seq)).toEqual(events.map((_, index) => index + 1));
});

test("a conversation is held under its cap in bytes, however large the window", async () => {
  const photo = Buffer.concat([Buffer.from("\x89PNG\r\n\x1a\n", "latin1"), Buffer.alloc(2_100_000)]);
  const looks = callsAll(...Array(25).fill(["analyze_multimedia", { path: "photo.png" }]));
  const { run, model, eventsOf } = await harness(
    { lead: [looks, says("Done.")] },
    { files: { "photo.png": photo }, config: { providers: { openai: { context_window: 10_000_000 } } } },
  );
  expect((await run()).answer).toBe("Done.");
  expect(eventsOf("compacted")).toHaveLength(1);
  expect(model.requests().at(-1).bytes).toBeLessThan(64 * 2 ** 20);
});
