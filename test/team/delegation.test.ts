import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { calls, callsAll, says } from "../../src/testing/index.js";
import { delegatesTo, delegation, gate, harness } from "../support/harness.js";

test("delegations in one turn run at the same time, and each report reaches the lead", async () => {
  const together = gate();
  let arrived = 0;
  const meet = async ({ task }) => {
    if (++arrived === 3) together.open();
    await together.opened;
    return calls("read_file", { path: `${task}.txt` });
  };
  const { run, model } = await harness(
    {
      lead: [callsAll(...["a", "b", "c"].map((task) => delegation("explorer", task))), says("Merged.")],
      explorer: [meet, ({ results }) => says(`found ${/secret-\w/.exec(results[0].text)}`)],
    },
    { files: { "a.txt": "secret-a", "b.txt": "secret-b", "c.txt": "secret-c" } },
  );
  const result = await run();
  expect(result).toMatchObject({ outcome: "completed", answer: "Merged." });
  expect(model.toolResults("lead").map((text) => /found (\S+)/.exec(text)?.[1])).toEqual([
    "secret-a",
    "secret-b",
    "secret-c",
  ]);
  expect(result.reports.map(({ id, observed }) => [id, observed.calls])).toEqual([
    ["explorer-1", 1],
    ["explorer-2", 1],
    ["explorer-3", 1],
  ]);
  model.assertScriptFinished();
});

test("a subagent that tries to delegate is refused and carries on", async () => {
  const { run, model, eventsOf } = await harness(
    { lead: delegatesTo("greedy"), greedy: [calls(...delegation("worker")), says("Did it myself.")] },
    {
      files: {
        ".claude/agents/greedy.md": "---\nname: greedy\ndescription: Wants it all\ntools: Read, Agent\n---\nGo.",
      },
    },
  );
  const { reports } = await run();
  expect(model.requests("greedy")[0].tools).not.toContain("delegate_to_agent");
  expect(eventsOf("tool_ended", "greedy-1")).toMatchObject([{ error: "depth_limit" }]);
  expect(reports).toMatchObject([{ outcome: "completed", observed: { refused: [{ tool: "delegate_to_agent" }] } }]);
});

test("delegations past the limit queue, and the queue does not count against their time", async () => {
  const { run, model, eventsOf } = await harness(
    { lead: [callsAll(...Array(3).fill(delegation("worker"))), says("Done.")], worker: [says("ok", { delayMs: 50 })] },
    { config: { agents: { max_threads: 1 } } },
  );
  const { reports } = await run();
  expect(reports.map(({ outcome }) => outcome)).toEqual(Array(3).fill("completed"));
  expect(model.peakConcurrent("worker")).toBe(1);
  const [[started], [ended]] = ["agent_started", "agent_ended"].map((type) => eventsOf(type, "worker-3"));
  expect(ended.report.workedMs).toBeLessThanOrEqual(ended.at - started.at + 1);
});

test("with delegation off the lead has no tool for it", async () => {
  const { run, model } = await harness({ lead: delegatesTo("worker") }, { config: { agents: { max_depth: 0 } } });
  expect((await run()).reports).toEqual([]);
  expect(model.requests("lead")[0].tools).not.toContain("delegate_to_agent");
  expect(model.toolResults("lead")[0]).toMatch(/^Refused/);
});

test.each([
  [{ agent_name: "nobody", task: "x" }, /nobody.*explorer/s],
  [{ agent_name: "worker", task: " " }, /task: must not be empty/],
  [{ agent_name: "worker", task: "x", owns: ["/etc"] }, /outside the workspace/],
  [{ agent_name: "worker", task: "x", readonyl: true }, /readonyl.*did you mean read_only/],
  [{ agent_name: "worker", task: "x", retry_of: "worker-9" }, /No subagent has the id/],
])("a delegation that cannot start says why: %j", async (args, message) => {
  const { run, model } = await harness({ lead: [calls("delegate_to_agent", args), says("Done.")] });
  expect((await run()).reports).toEqual([]);
  expect(model.toolResults("lead")[0]).toMatch(message);
});

test("every agent gets AGENTS.md, else CLAUDE.md, and instances of a role get the same prompt", async () => {
  const scripts = {
    lead: [callsAll(delegation("worker", "1"), delegation("worker", "2")), says("Done.")],
    worker: [says("ok")],
  };
  const both = await harness(scripts, { files: { "AGENTS.md": "\ufeffUse tabs.\r\n", "CLAUDE.md": "Use spaces." } });
  await both.run();
  for (const { system } of both.model.requests()) expect(system).toMatch(/# AGENTS.md\nUse tabs\.$/m);
  expect(new Set(both.model.requests("worker").map(({ system }) => system)).size).toBe(1);
  const fallback = await harness(scripts, { files: { "CLAUDE.md": "Use spaces." } });
  await fallback.run();
  expect(fallback.model.requests("worker")[0].system).toContain("Use spaces.");
});

test("a prompt that starts with @name goes straight to that subagent, and the lead hears of it later", async () => {
  const { open, model } = await harness({ explorer: [says("It is in a.txt.")], lead: [says("Noted.")] });
  const run = await open();
  expect(await run.prompt("@Explorer where is it?")).toMatchObject({
    answer: "It is in a.txt.",
    reports: [{ task: "where is it?" }],
  });
  expect(model.requestCount("lead")).toBe(0);
  await run.prompt("Thanks.");
  expect(model.requests("lead")[0].userTexts).toEqual([expect.stringContaining("> It is in a.txt."), "Thanks."]);
  await expect(run.prompt("@explorre again")).rejects.toMatchObject({ code: "unknown_agent" });
});

test("@path attaches a file, unless it may not be read", async () => {
  const { run, model, eventsOf } = await harness(
    { lead: [says("Seen.")] },
    { files: { "notes.txt": "buy milk", ".env": "DB_PASS=plum42" } },
  );
  await run("Look at @notes.txt, @.env and mail@example.invalid.");
  expect(model.requests("lead")[0].task).toContain("buy milk");
  expect(JSON.stringify(model.requests()[0].body)).not.toContain("plum42");
  expect(eventsOf("notice")).toMatchObject([{ message: expect.stringContaining(".env was not attached") }]);
});

test("with every tool, requests average at most 11 KiB", async () => {
  const { run, model } = await harness(
    { lead: delegatesTo("explorer"), explorer: [calls("read_file", { path: "a.txt" }), says("ok")] },
    { files: { "a.txt": "A line of plain text for a subagent to read, as long as lines are.\n".repeat(60) } },
  );
  await run();
  expect(model.requests().reduce((sum, { bytes }) => sum + bytes, 0) / 4).toBeLessThan(11 * 1024);
});

test("a host can bring in a worktree subagent's work, under the run's rules", async () => {
  const { open, root } = await harness(
    { worker: [calls("write_file", { path: "new.txt", content: "x" }), says("ok")] },
    { files: { a: "a" } },
  );
  const run = await open();
  const { id } = await run.delegate({ agent: "worker", task: "Go.", worktree: true });
  run.setSandbox("read-only");
  expect([(await run.applyChanges(id)).error, existsSync(join(root, "new.txt"))]).toEqual(["refused", false]);
  run.setSandbox("workspace-write");
  expect([(await run.applyChanges(id)).error, existsSync(join(root, "new.txt"))]).toEqual([undefined, true]);
});
