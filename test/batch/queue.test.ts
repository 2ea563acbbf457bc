import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { hostname } from "node:os";
import { inspect } from "node:util";
import { Queue } from "bullmq";
import { Redis } from "ioredis";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createSupervisor, redisRateLimit, startWorker } from "../../src/index.js";
import { calls, fails, hangs, inTurn, says } from "../../src/testing/index.js";
import { folder, git, repository } from "../support/files.js";
import { gate } from "../support/harness.js";
import { has } from "../support/programs.js";
import { freePort } from "../support/redis.js";
import { answers, batchOf, echoes, QUOTA, range, redisForTest, rowOf, until } from "./support.js";

/** A batch whose workers run in this process, each in a checkout of its own. */
async function queued(...args) {
  const rig = await batchOf(...args);
  const { url: queue } = await redisForTest();
  async function addWorker({ cwd = repository({ "a.txt": "one\n" }), onNotice, ...options } = {}) {
    const supervisor = createSupervisor({ cwd, env: rig.env, ...options });
    const worker = await startWorker(supervisor, { queue, onNotice });
    onTestFinished(() => worker.close().then(() => supervisor.close()));
    return { worker, cwd };
  }
  return { ...rig, queue, addWorker, batch: (more) => rig.batch({ queue, ...more }), local: rig.batch };
}

const costs100 = (request) => says(`Answer ${rowOf(request)}`, { usage: { input: 90, output: 10 } });
const oneAtATime = { agents: { max_threads: 1 } };
const writes = (path) => [calls("write_file", { path, content: "new\n" }), says("Done.")];

describe.skipIf(!has("redis-server"))("a queued batch", () => {
  test("gives the output of a local one, and leaves no job behind", async () => {
    const rig = await queued(8, (request) => says(rowOf(request) === 3 ? "Prose." : `{"n": ${rowOf(request)}}`));
    const schema = { type: "object", properties: { n: { type: "integer" } } };
    await rig.addWorker();

    expect(await rig.batch({ schema })).toMatchObject({ succeeded: 7, failed: 1 });
    expect(await rig.batch({ schema, retryFailed: true })).toMatchObject({ ran: 1, failed: 1 });
    await rig.local({ schema, out: "local.csv" });

    expect(rig.text()).toBe(rig.text("local.csv"));
    expect(rig.asked().filter((n) => n === 3)).toHaveLength(6);
    const redis = new Redis(rig.queue);
    onTestFinished(() => redis.disconnect());
    expect(await redis.keys("retinue:rows:*-*-*")).toEqual([]);
  });

  test.each([
    [undefined, undefined],
    [1800, 1800],
  ])("with the time limit %s written sends its workers %s", async (written, sent) => {
    const rig = await queued(1, echoes, { config: { agents: { job_max_runtime_seconds: written } } });
    const redis = new Redis(rig.queue);
    const queue = new Queue("rows", { connection: redis, prefix: "retinue" });
    onTestFinished(() => queue.close().then(() => redis.disconnect()));

    const batch = rig.batch();
    const job = await until(async () => (await queue.getWaiting())[0]);
    await rig.addWorker();

    expect(await batch).toMatchObject({ succeeded: 1 });
    expect(job.data.timeoutSeconds).toBe(sent);
  });

  test("returns a row's edits as a patch, and leaves the worker's checkout as it was", async () => {
    const rig = await queued(4, (request) => writes(`row-${rowOf(request)}.txt`)[request.turn]);
    const { cwd } = await rig.addWorker();

    await rig.batch({ agent: "worker" });

    expect([git(cwd, "status", "--short"), git(cwd, "branch")]).toEqual(["", "* main"]);
    execFileSync("git", ["apply"], { cwd: rig.root, input: rig.column("patch").join("") });
    expect(range(4).map((n) => rig.text(`row-${n}.txt`))).toEqual(Array(4).fill("new\n"));
  });

  test.each([
    [
      "the worker's rule",
      { yes: true, config: { sandbox: "danger-full-access" } },
      () => ({ config: { permission: { edit: { "b.*": "ask" } } } }),
    ],
    ["the submitter's read-only mode", { config: { sandbox: "read-only" } }, () => ({})],
    ["a worker that has no repository", {}, () => ({ cwd: folder() })],
  ])("cannot write past %s", async (_, submitter, worker) => {
    const rig = await queued(1, writes("b.txt"), submitter);
    await rig.addWorker(worker());

    await rig.batch({ agent: "worker" });

    expect(rig.output()).toMatchObject([{ refused: expect.stringContaining("write_file"), files_changed: "" }]);
  });

  test("is not run from a job that asks for more than a job may", async () => {
    const rig = await queued(1);
    await rig.addWorker();
    const connection = new Redis(rig.queue);
    const queue = new Queue("rows", { connection, prefix: "retinue" });
    onTestFinished(() => queue.close().then(() => connection.disconnect()));
    await connection.hset("retinue:batch:b", "submission", "s");

    const job = await queue.add("row", { format: 1, batch: "b", agent: "worker", task: "Row 1", yes: true });
    await until(() => job.isCompleted());

    expect((await queue.getJob(job.id)).returnvalue.halt).toMatch(/does not understand the job.*yes/);
    expect(rig.model.requestCount()).toBe(0);
  });

  test("starts no more rows after a spent quota, and later runs the others", async () => {
    const spentOnce = inTurn(fails(429, QUOTA), echoes);
    const rig = await queued(20, (request) => (rowOf(request) === 4 ? spentOnce : echoes));
    await rig.addWorker({ config: oneAtATime });

    expect(await rig.batch()).toMatchObject({ succeeded: 3, failed: 0, stopped: expect.stringContaining("quota") });
    expect(rig.asked()).toEqual(range(4));

    expect(await rig.batch()).toMatchObject({ ran: 17 });
    expect(rig.column("result")).toEqual(answers(20));
  });

  test("keeps to the submitter's budget", async () => {
    const rig = await queued(10, costs100, { config: { max_tokens: 300 } });
    await rig.addWorker({ config: oneAtATime });

    expect(await rig.batch()).toMatchObject({ succeeded: 3, stopped: expect.stringContaining("300 tokens") });
    expect(await rig.batch()).toMatchObject({ ran: 0, left: 7 });
    expect(rig.model.requestCount()).toBe(3);
  });

  test.each([404, 401])("loses no row to a worker whose model answers %i beside a healthy one", async (status) => {
    const rig = await queued(40, (request) => (request.body.model === "gone" ? fails(status, "No.") : echoes));
    await rig.addWorker({ config: { model: "gone" } });
    await rig.addWorker({ config: oneAtATime });

    expect(await rig.batch()).toMatchObject({ succeeded: 40 });
    expect(rig.model.requestCount()).toBeGreaterThan(40);
  });

  test("loses no row to a worker that cannot set its worktrees up", async () => {
    const healthy = gate();
    const rig = await queued(3, () => healthy.opened.then(() => echoes));
    await rig.addWorker({ config: oneAtATime });
    const result = rig.batch({ agent: "worker" });
    await until(() => rig.model.requestCount() === 1);

    const notices = [];
    const onNotice = ({ message }) => notices.push(message) && healthy.open();
    await rig.addWorker({ config: { worktree_setup: "exit 7", ...oneAtATime }, onNotice });

    expect(await result).toMatchObject({ succeeded: 3 });
    expect(notices[0]).toMatch(/leaves its rows to the others.*worktree_setup/);
  });

  test("fails a row that fails on every worker, and names the machine", async () => {
    const rig = await queued(4, (request) => (rowOf(request) === 2 ? fails(400, "No.") : echoes));
    await Promise.all([rig.addWorker(), rig.addWorker()]);

    const failures = [{ row: 2, error: expect.stringContaining(`On the worker at ${hostname()}`) }];
    expect(await rig.batch()).toMatchObject({ succeeded: 3, failures });
  });

  test("passes a row to another worker when one is closed in the middle of it", async () => {
    const rig = await queued(1, inTurn(hangs(), echoes));
    const { worker } = await rig.addWorker();
    const result = rig.batch();
    await until(() => rig.model.requestCount() === 1);

    await worker.close();
    await rig.addWorker();

    expect(await result).toMatchObject({ succeeded: 1 });
    expect(rig.column("result")).toEqual(answers(1));
  });

  test("passes to another worker when one has spent its own budget", async () => {
    const rig = await queued(5, costs100);
    const { worker } = await rig.addWorker({ config: { max_tokens: 200, ...oneAtATime } });
    const result = rig.batch();

    expect(await worker.ended).toContain("200 tokens");
    await rig.addWorker();

    expect(await result).toMatchObject({ succeeded: 5 });
    expect(rig.asked()).toEqual(range(5));
  });

  test.each([
    ["lacks the agent", { agent: "mine" }, {}, /On the worker at .*mine/],
    ["would have to ask", {}, { permission: { task: { explorer: "ask" } } }, /rules do not allow/],
    ["cannot keep to max_cost", { config: { max_cost: 1 } }, {}, /has no price/],
  ])("stops with the reason when a worker %s", async (_, options, config, reason) => {
    const rig = await queued(3, echoes, { agents: [{ name: "mine", description: "Mine.", prompt: "Go." }] });
    await rig.addWorker({ config });

    expect(await rig.batch(options)).toMatchObject({ left: 3, stopped: expect.stringMatching(reason) });
  });

  test("shares a provider's rate limit and its pauses", async () => {
    const { url } = await redisForTest();
    const [one, other] = await Promise.all([redisRateLimit(url), redisRateLimit(url)]);
    onTestFinished(() => [one, other].forEach((limit) => void limit.close()));

    expect(await one.claim("a", 1)).toBe(0);
    expect(await other.claim("a", 1)).toBeGreaterThan(30_000);
    expect(await other.claim("b", undefined)).toBe(0);
    await one.pause("b", 60_000);
    expect(await other.claim("b", undefined)).toBeGreaterThan(30_000);
  });

  test("holds one worker process back for a request that another has made", async () => {
    const homeFiles = { ".retinue/config.toml": "[providers.openai]\nrequests_per_minute = 1" };
    const rig = await queued(4, echoes, { homeFiles });
    const workers = range(2).map(() => rig.start(["worker", "--queue", rig.queue, "--max-threads", "1"]));
    rig.start(rig.args("--queue", rig.queue));

    await until(() => rig.recorded() === 1 && workers.some(({ output }) => output.stderr.includes("is shared")));

    expect(rig.model.requestCount()).toBe(1);
  });

  test("names a wrong password as the cause, and never shows it", async () => {
    const rig = await batchOf(1);
    const { url } = await redisForTest({ password: "right" });

    const error = await rig.batch({ queue: url.replace("right", "s3cr3t") }).catch((error) => error);

    expect(error).toMatchObject({ code: "queue_unavailable", message: expect.stringContaining("WRONGPASS") });
    expect(inspect(error, { depth: 9 })).not.toContain("s3cr3t");
  });
});

describe("a queue that cannot be used", () => {
  test("ends the batch and the worker with a clear error", async () => {
    const rig = await batchOf(1);
    const url = `redis://:s3cr3t@127.0.0.1:${await freePort()}`;

    const ends = await Promise.all([rig.cli(rig.args("--queue", url)), rig.cli(["worker", "--queue", url, "--debug"])]);

    for (const { code, stderr } of ends) {
      expect([code, stderr]).toEqual([1, expect.stringMatching(/Redis at redis:\/\/127.*ECONNREFUSED/)]);
      expect(stderr).not.toContain("s3cr3t");
    }
  });

  test("is given up on when it accepts and never answers", async () => {
    const rig = await batchOf(1);
    const silent = createServer((socket) => socket.resume()).listen(0, "127.0.0.1");
    onTestFinished(() => void silent.close());
    const connected = once(silent, "connection");
    const timeout = new AbortController();
    const spy = vi.spyOn(AbortSignal, "timeout").mockReturnValue(timeout.signal);
    onTestFinished(() => spy.mockRestore());
    void connected.then(() => timeout.abort());
    await once(silent, "listening");

    await expect(rig.batch({ queue: `redis://127.0.0.1:${silent.address().port}` })).rejects.toThrow("does not answer");
  });

  test.each(["", "s3cr3t", "redis://:s3cr3t/x@", "redis:s3cr3t"])("at %j is refused unrepeated", async (queue) => {
    const rig = await batchOf(1);

    await expect(rig.batch({ queue })).rejects.toThrow(/^A queue's address looks like(?!.*s3cr3t)/);
  });
});
