import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { calls, says } from "../../src/testing/index.js";
import { folder } from "../support/files.js";
import { harness } from "../support/harness.js";

const stress = (options) => ["stress", ...options.split(" ")];
const broken = ({ invariants }) => invariants.filter(({ held }) => !held);

test("the lead delegates in waves, and a person gets figures and verdicts", async () => {
  const { cli } = await harness();
  const { code, stdout } = await cli(stress("--subagents 260 --steps 0 --faults 0"));
  expect(stdout).toMatch(/Outcomes +completed: 260 /);
  expect(stdout).toMatch(/Peak +[\d.]+ MiB, [1-6] subagents?, /);
  expect(stdout.match(/^held /gm)).toHaveLength(5);
  expect(code).toBe(0);
});

test("a process that is left running breaks an invariant, and the exit code says so", async () => {
  const leak = `if (require("node:worker_threads").isMainThread) {
    const child = require("node:child_process").spawn("sleep", ["60"], { stdio: "ignore" });
    child.unref();
    process.on("exit", () => child.kill());
  }`;
  const preload = join(folder({ "leak.cjs": leak }), "leak.cjs");
  const { cli } = await harness({}, { env: { NODE_OPTIONS: `--require ${preload}` } });
  const { code, stdout } = await cli(stress("--subagents 1 --faults 0"));
  expect(stdout).toMatch(/BROKEN +nothing is left running \(1 time\)\n +process \d+: sleep 60\n/);
  expect(code).toBe(1);
});

test("--live states the cost, and sends nothing until there is a budget", async () => {
  const { cli, model } = await harness({ worker: [calls("read_file", { path: "notes/0.txt" }), says("Read.")] });
  const refused = await cli(stress("--live --subagents 3 --steps 1"));
  expect(refused.stderr).toMatch(/about 6 requests and \d+ tokens to scripted, at your cost.*--max-tokens \d+/);
  expect([refused.code, model.requestCount()]).toEqual([2, 0]);

  const { code, stdout } = await cli(stress("--live --subagents 3 --steps 1 --max-tokens 100000 --json"));
  expect(JSON.parse(stdout)).toMatchObject({ ok: true, outcomes: { completed: 3 } });
  expect([code, model.requestCount(), model.requestCount("worker")]).toEqual([0, 6, 6]);
  expect(model.requests("worker")[0].tools).not.toContain("write_file");
  expect(model.requests("worker")[0].tools).not.toContain("web_fetch");
});

test("--live without a key is refused, and never passes on the scripted model", async () => {
  const { cli } = await harness({}, { env: { OPENAI_API_KEY: undefined, OPENAI_BASE_URL: undefined } });
  const { code, stdout, stderr } = await cli(stress("--live --max-tokens 100"));
  expect(stderr).toContain("needs a key");
  expect([code, stdout]).toEqual([2, ""]);
});

test("a spent budget cuts a live run short without breaking an invariant", async () => {
  const { cli, model } = await harness({ worker: says("Read.") });
  const { code, stdout } = await cli(stress("--live --subagents 5 --max-threads 1 --max-tokens 10 --json"));
  const summary = JSON.parse(stdout);
  expect(summary).toMatchObject({ ok: false, cutShort: expect.stringContaining("budget") });
  expect([code, broken(summary), model.requestCount()]).toEqual([1, [], 1]);
});

test("Ctrl-C ends the run in order and removes its folder", async () => {
  const temp = folder();
  const { start } = await harness({}, { env: { TMPDIR: temp } });
  const { child, output, done } = start(stress("--subagents 20 --latency 60000 --faults 0 --debug --json"));
  await vi.waitUntil(() => output.stderr.includes('"model_requested","agent":"worker-1"'), 30_000);
  child.kill("SIGINT");
  const { code, stdout } = await done;
  expect(JSON.parse(stdout).outcomes).toEqual({ stopped: 20 });
  expect([code, broken(JSON.parse(stdout)), readdirSync(temp)]).toEqual([130, [], []]);
});

test.each([
  ["--faults 10", "from 0 to 1"],
  ["--subagents 0", "from 1 to 100000"],
  ["--kinds 429,fire", 'no fault named "fire"'],
  ["--model big", "add --live"],
  ["--live --faults 0.1", "leave out --live"],
  ["--own-agents", "No agent file"],
  ["--own-agents nobody", "nobody"],
  ["--max-threads 5000", "1024"],
])("%s is wrong usage", async (options, cause) => {
  const { code, stderr } = await (await harness()).cli(stress(options));
  expect(stderr).toContain(cause);
  expect(code).toBe(2);
});
