import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { hangs } from "../../src/testing/index.js";
import { answers, batchOf, echoes, range, redisForTest, rowOf, until } from "../batch/support.js";
import { gate } from "../support/harness.js";
import { has } from "../support/programs.js";

const ROWS = 30;

/** Three worker processes, each with its own key, that have finished ten rows and are in the middle of six more. */
async function midBatch({ step = () => echoes, lease = "30", ...redisOptions } = {}) {
  const released = gate();
  const rig = await batchOf(ROWS, (request) => (rowOf(request) <= 10 ? echoes : released.opened.then(() => step)));
  const redis = await redisForTest(redisOptions);
  const workers = range(3).map((n) =>
    rig.start(["worker", "--queue", redis.url, "--max-threads", "2", "--lease", lease], {
      env: { ...rig.env, OPENAI_API_KEY: `key-${n}` },
    }),
  );
  const submit = () =>
    rig.start(rig.args("--queue"), { env: { ...rig.env, OPENAI_API_KEY: "", RETINUE_QUEUE: redis.url } });
  const submitter = submit();
  await until(() => rig.recorded() === 10 && rig.model.requestCount() >= 16);

  async function expectEveryRowOnce({ done }) {
    expect(await done).toMatchObject({ code: 0 });
    expect(rig.column("result")).toEqual(answers(ROWS));
    expect(readFileSync(rig.stored("results.jsonl"), "utf8").trimEnd().split("\n")).toHaveLength(ROWS);
  }
  return { rig, redis, workers, submitter, submit, release: released.open, expectEveryRowOnce };
}

const isFromFirst = ({ headers }) => headers.authorization === "Bearer key-1";

describe.skipIf(!has("redis-server"))("with three workers, every row is in the output once", () => {
  test.each([
    ["SIGKILL", "3"],
    ["SIGTERM", "600"],
  ])("when one gets %s in mid-row", async (signal, lease) => {
    const step = (request) => (isFromFirst(request) ? hangs() : echoes);
    const { rig, workers, submitter, release, expectEveryRowOnce } = await midBatch({ step, lease });
    workers[0].child.kill(signal);
    await workers[0].done;
    release();

    await expectEveryRowOnce(submitter);
    const cutShort = rig.model
      .requests()
      .filter(isFromFirst)
      .map(rowOf)
      .filter((n) => n > 10);
    expect(cutShort).not.toEqual([]);
    for (const n of cutShort) expect(rig.asked().filter((asked) => asked === n).length).toBeGreaterThan(1);
  });

  test.each([
    ["keeps", true],
    ["loses", false],
  ])("when Redis restarts and %s its data", async (_, durable) => {
    const { rig, redis, submitter, release, expectEveryRowOnce } = await midBatch({ durable, password: "s3cr3t/pw" });
    await redis.kill();
    release();
    await until(() => submitter.output.stderr.includes("Waiting for it"));
    await redis.start();

    await expectEveryRowOnce(submitter);
    expect(rig.asked().slice(0, 11)).toEqual(range(11));
    expect(submitter.output.stderr + readFileSync(rig.stored("batch.json"))).not.toContain("s3cr3t");
  });

  test.each(["SIGKILL", "SIGINT"])("and is run once, when the submitter gets %s and starts again", async (signal) => {
    const { rig, submitter, submit, release, expectEveryRowOnce } = await midBatch();
    submitter.child.kill(signal);
    await submitter.done;
    release();

    await expectEveryRowOnce(submit());
    expect(rig.asked()).toEqual(range(ROWS));
  });
});

test.skipIf(!has("redis-server"))("workers and the submitter can be interrupted while Redis is away", async () => {
  const { rig, redis, workers, submitter } = await midBatch();
  await redis.kill();
  await until(() => workers[0].output.stderr.includes("is lost"));

  const everyone = [submitter, ...workers];
  for (const { child } of everyone) child.kill("SIGINT");

  expect(await Promise.all(everyone.map(async ({ done }) => (await done).code))).toEqual([130, 130, 130, 130]);
  expect(rig.column("outcome")).toEqual(range(ROWS).map((n) => (n <= 10 ? "completed" : "not_run")));
});

test.skipIf(!has("redis-server"))("a row that outlives three workers fails, and ends no fourth", async () => {
  const rig = await batchOf(1, hangs());
  const { url } = await redisForTest();
  const addWorker = () => rig.start(["worker", "--queue", url, "--lease", "1"]);
  const result = rig.batch({ queue: url });

  for (const attempts of range(3)) {
    const { child } = addWorker();
    await until(() => rig.model.requestCount() >= attempts);
    child.kill("SIGKILL");
  }
  addWorker();

  expect((await result).failures).toMatchObject([{ outcome: "crashed", error: expect.stringContaining("dying") }]);
  expect(rig.model.requestCount()).toBe(3);
});

test.skipIf(!has("redis-server"))("a batch says when no worker is there", async () => {
  const rig = await batchOf(1);
  const { url } = await redisForTest();
  const controller = new AbortController();
  const notices = [];
  const onNotice = ({ message }) => notices.push(message) && controller.abort();

  expect(await rig.batch({ queue: url, signal: controller.signal, onNotice })).toMatchObject({ left: 1 });
  expect(notices).toEqual([expect.stringContaining("No worker is connected")]);
});
