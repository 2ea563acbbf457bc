// How a batch's memory and time grow with its rows, and its speed with its workers.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { createSupervisor, runBatch } from "../src/index.js";
import { says, scriptedServer } from "../src/testing/index.js";
import { startRedis } from "../test/support/redis.js";
import { figure } from "./measure.js";
import { scratchFolder } from "./scratch.js";

const CLI = resolve("dist/cli.js");
const QUEUED_ROWS = 1200;
const spec = { agent: "explorer", task: "Review {path} for {owner}" };
const cwd = scratchFolder();

const envFor = ({ url }: { url: string }) => ({
  PATH: process.env.PATH,
  HOME: join(cwd, "home"),
  OPENAI_BASE_URL: url,
  OPENAI_API_KEY: "bench",
  RETINUE_MODEL: "scripted",
});

function inputOf(rows: number): string {
  const lines = Array.from({ length: rows }, (_, row) => `src/module-${row}/index.ts,team ${row % 40}\n`);
  writeFileSync(join(cwd, `${rows}.csv`), `path,owner\n${lines.join("")}`);
  return `${rows}.csv`;
}

/** The whole command, in a process of its own. */
async function onOneMachine(rows: number): Promise<{ peakMb: number; msPerRow: number }> {
  const model = await scriptedServer({ "*": says("Nothing to report.") }, { record: false });
  const reporter = join(cwd, "peak.cjs");
  writeFileSync(
    reporter,
    'process.on("exit", () => require("fs").writeSync(3, process.resourceUsage().maxRSS + " "));',
  );
  const args = ["batch", inputOf(rows), "--agent", spec.agent, "--task", spec.task, "--out", `${rows}.out.csv`];
  const startedAt = performance.now();
  const child = spawn(process.execPath, ["--require", reporter, CLI, ...args], {
    cwd,
    env: envFor(model),
    stdio: ["ignore", "ignore", "ignore", "pipe"],
  });
  const [peaks, [code]] = await Promise.all([text(child.stdio[3] as NodeJS.ReadableStream), once(child, "exit")]);
  const msPerRow = (performance.now() - startedAt) / rows;
  await model.close();
  if (code !== 0 || model.requestCount() !== rows) throw new Error(`The batch of ${rows} rows did not succeed.`);
  return { peakMb: Math.max(...peaks.split(" ").map(Number)) / 1024, msPerRow };
}

/** In seconds, on worker processes that are up and have run a few rows. */
async function throughQueue(count: number): Promise<number> {
  const redis = await startRedis();
  const model = await scriptedServer({ "*": says("Nothing to report.") }, { record: false, latencyMs: 200 });
  const env = envFor(model);
  const supervisor = createSupervisor({ cwd, env });
  const workers = Array.from({ length: count }, () =>
    spawn(process.execPath, [CLI, "worker", "--queue", redis.url], { cwd, env, stdio: ["ignore", "ignore", "pipe"] }),
  );
  async function secondsFor(rows: number): Promise<number> {
    const options = { ...spec, file: inputOf(rows), out: `${count}-${rows}.out.csv`, queue: redis.url };
    const startedAt = performance.now();
    const { succeeded } = await runBatch(supervisor, options);
    if (succeeded !== rows) throw new Error(`Only ${succeeded} of ${rows} rows succeeded.`);
    return (performance.now() - startedAt) / 1000;
  }
  try {
    await Promise.all(workers.map(({ stderr }) => once(stderr, "data").then(() => stderr.resume())));
    await secondsFor(count * 12);
    return await secondsFor(QUEUED_ROWS);
  } finally {
    for (const worker of workers) worker.kill("SIGKILL");
    await Promise.all([supervisor.close(), model.close(), redis.close()]);
  }
}

const [one, four] = [await throughQueue(1), await throughQueue(4)];
figure(`${QUEUED_ROWS} rows at 200 ms of latency, one worker, s`, one);
figure(`${QUEUED_ROWS} rows at 200 ms of latency, four workers, s`, four);
figure("speed of four workers against one", one / four);
figure("time of four workers against one", four / one, 0.2857);

const [small, large] = [await onOneMachine(10_000), await onOneMachine(100_000)];
console.table({ "10,000 rows": small, "100,000 rows": large });
figure("peak memory, 100,000 rows against 10,000", large.peakMb / small.peakMb, 1.25);
figure("time a row, 100,000 rows against 10,000", large.msPerRow / small.msPerRow, 1.1);
