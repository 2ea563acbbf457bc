import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { calls, callsAll, says } from "../../src/testing/index.js";
import { delegation, harness } from "../support/harness.js";
import { has } from "../support/programs.js";

const TASKS = ["a", "b", "c", "d"];

/** Declares `count` seeded trials, which take the values of `worker_threads` in turn. With under 5, actors are parked. */
export function testKills(count, threadCounts) {
  const trials = fc.sample(fc.tuple(fc.nat(70), fc.nat(12)), count);
  test.skipIf(!has("bwrap")).each(trials.map((moments, n) => [threadCounts[n % threadCounts.length], ...moments]))(
    "on %i threads, killed after %i records and again after %i more, it ends with every report once and nothing done twice",
    killAndResume,
  );
}

async function killAndResume(threads, ...moments) {
  const repeated = [];
  let finished = new Set();
  const step = (reply) => (request) => {
    const who = request.role === "lead" ? "lead" : `worker-${TASKS.indexOf(request.task) + 1}`;
    if (finished.has(`${who} ${request.turn}`)) repeated.push(`${who} ${request.turn}`);
    return reply(request);
  };
  const { start, cli, model, root, supervisor } = await harness(
    {
      lead: step(({ turn }) =>
        turn === 0
          ? callsAll(...TASKS.map((task, n) => delegation("worker", task, { background: n < 2 })))
          : turn === 1
            ? calls("wait_for_agents")
            : says("Done."),
      ),
      worker: step(({ turn, task }) =>
        turn < 2
          ? calls("run_shell_command", { command: `echo ${task}${turn} >> ${task}.log` })
          : turn === 2
            ? calls("glob", { pattern: "*" })
            : says(`report-${task}`),
      ),
    },
    { server: { latencyMs: 5 }, homeFiles: { ".retinue/config.toml": `[agents]\nworker_threads = ${threads}` } },
  );
  const { runs } = await supervisor.project();
  const recorded = () => (runs.list().length > 0 ? [...runs.events()] : []);
  const nextCommand = () =>
    recorded().some(({ type }) => type === "turn_started") ? ["runs", "resume"] : ["run", "Go."];
  for (const moment of moments) {
    const target = recorded().length + moment;
    const { child, done } = start(nextCommand());
    await vi.waitUntil(() => child.exitCode !== null || recorded().length > target, { timeout: 30_000, interval: 1 });
    child.kill("SIGKILL");
    await done;
    const repliers = recorded().flatMap(({ type, agent }) => (type === "reply" ? agent : []));
    finished = new Set(
      repliers.map((agent, at) => `${agent} ${repliers.slice(0, at).filter((other) => other === agent).length}`),
    );
  }
  const { code, stdout } = await cli([...nextCommand(), "--json"]);
  expect([code, JSON.parse(stdout.trimEnd().split("\n").at(-1)).answer, repeated]).toEqual([0, "Done.", []]);
  expect(
    recorded()
      .flatMap(({ report }) => report?.text ?? [])
      .sort(),
  ).toEqual(TASKS.map((task) => `report-${task}`));
  const heard = JSON.stringify(model.requests("lead").at(-1).body);
  for (const task of TASKS) {
    expect(heard.split(`report-${task}`)).toHaveLength(2);
    const log = join(root, `${task}.log`);
    const lines = existsSync(log) ? readFileSync(log, "utf8").trimEnd().split("\n") : [];
    expect(lines).toEqual([...new Set(lines)]);
  }
}
