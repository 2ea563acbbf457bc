import { expect, test, vi } from "vitest";
import { calls, fails, hangs, says } from "../../../src/testing/index.js";
import { folder } from "../../support/files.js";
import { delegatesTo, harness, startCli } from "../../support/harness.js";
import { has } from "../../support/programs.js";

test("the answer goes to standard output, and each subagent's outcome to standard error", async () => {
  const { cli } = await harness({ lead: delegatesTo("worker"), worker: [says("ok")] });
  expect(await cli(["run", "Go."])).toMatchObject({
    code: 0,
    stdout: "Done.\n",
    stderr: expect.stringContaining("worker-1: completed"),
  });
});

test("--json prints an event a line, and the last holds the result", async () => {
  const { cli } = await harness({ lead: delegatesTo("worker"), worker: [says("ok")] });
  const events = (await cli(["run", "Go.", "--json"])).stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(events.filter(({ type }) => type === "reply").map(({ agent }) => agent)).toEqual(["lead", "worker-1", "lead"]);
  expect(events.at(-1)).toMatchObject({
    type: "run_ended",
    run: events[0].run,
    answer: "Done.",
    reports: [{ id: "worker-1" }],
    usage: { estimated: false },
  });
});

test("the prompt can come from standard input, and escape sequences in the answer do not reach the terminal", async () => {
  const { cli } = await harness({ lead: ({ task }) => says(`\u001b[2J${task}\u0007`) });
  expect((await cli(["run", "-"], { input: "from a pipe" })).stdout).toBe("from a pipe\n");
});

test("the exit code tells a failed subagent from a failed run", async () => {
  const partly = await harness({ lead: delegatesTo("worker"), worker: fails(400, "no") });
  expect(await partly.cli(["run", "Go."])).toMatchObject({ code: 3, stdout: "Done.\n" });
  const wholly = await harness({ lead: fails(400, "bad request") });
  expect(await wholly.cli(["run", "Go."])).toMatchObject({ code: 1, stderr: expect.stringContaining("bad request") });
});

test.each([
  [["run"], /missing required argument/],
  [["run", " "], /empty/],
  [["run", "Go.", "--max-threads", "0"], /whole number from 1/],
  [["run", "Go.", "--sandbox", "none"], /read-only/],
  [["run", "Go.", "--agent", "nobody"], /nobody/],
  [["run", "@worker Go.", "--no-agents"], /turned off/],
])("wrong usage exits with 2 and no stack trace: %j", async (args, message) => {
  const { code, stderr } = await (await harness()).cli(args);
  expect([code, stderr]).toEqual([2, expect.stringMatching(message)]);
  expect(stderr).not.toMatch(/^\s+at /m);
});

test("with no key or model, one line says what to set; DEBUG=1 adds the trace", async () => {
  const place = { cwd: folder(), env: { HOME: folder() } };
  expect(await startCli(["run", "Go."], place).done).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/^.*OPENAI_API_KEY.*--model.*\n$/),
  });
  expect((await startCli(["run", "Go."], { ...place, env: { ...place.env, DEBUG: "1" } }).done).stderr).toMatch(
    /^\s+at /m,
  );
});

test("with no terminal an ask is refused at once, and the output says so", async () => {
  const { cli } = await harness({
    lead: delegatesTo("worker"),
    worker: [calls("run_shell_command", { command: "git push" }), says("ok")],
  });
  expect((await cli(["run", "Go."])).stderr).toMatch(/refused run_shell_command git push: .*approval/);
});

test("Ctrl-C stops every agent, exits with 130 and says how to carry on", async () => {
  const { start, model } = await harness({ lead: delegatesTo("worker"), worker: hangs("half") });
  const { child, done } = start(["run", "Go."]);
  await vi.waitUntil(() => model.requestCount("worker") === 1, { timeout: 30_000 });
  child.kill("SIGINT");
  expect(await done).toMatchObject({
    code: 130,
    stderr: expect.stringMatching(/worker-1: stopped.*retinue runs resume/s),
  });
});

test.skipIf(!has("bwrap"))("the demo needs no key, runs the sample's tests and shows a refusal", async () => {
  const { code, stdout, stderr } = await startCli(["demo"], {
    cwd: folder(),
    env: { HOME: folder(), PATH: process.env.PATH },
  }).done;
  expect([code, stdout]).toEqual([0, expect.stringContaining("`node --test` ran and passed")]);
  expect(stderr).toMatch(/model in this demo is scripted.*refused read_file \.env.*node --test \(exit 0\)/s);
  expect(stderr).toMatch(/All tests pass.*is sent back: the check "node --test" failed.*is accepted/s);
  expect(stderr).not.toContain("unsupported");
});
