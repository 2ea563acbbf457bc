import { writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Actor } from "../../src/actor/actor.js";
import { ActorPool } from "../../src/actor/pool.js";
import { systemClock } from "../../src/base/clock.js";
import { packageFile } from "../../src/base/paths.js";
import { faultyActor } from "../../src/testing/index.js";
import { manualClock } from "../support/clock.js";
import { folder } from "../support/files.js";
import { gate } from "../support/harness.js";

const STATUS = { mailbox: [], timeIsShort: false, bytes: 0, fixedBytes: 0, contextWindow: 1000 };
const STOPPED = { outcome: "stopped", text: "" };

/**
 * Real threads on a clock that the test moves. Each actor asks once, and is answered with `text` by `reply`.
 * After `reply(true)`, its answer is left waiting.
 */
function poolOf(threads, sharedMs = 0, entry = faultyActor()) {
  const clock = manualClock();
  const pool = new ActorPool({ entry, threads, sharedMs, heapMb: 32, keepWarm: true }, clock);
  onTestFinished(() => pool.close());
  const start = (text) => {
    const [asked, replied] = [gate(), gate()];
    const [effects, threadIds] = [[], []];
    const actor = new Actor(
      pool,
      {
        start: () => ({ kind: "start", turnsLeft: 9, begun: "", compactOnly: false }),
        status: () => STATUS,
        async perform({ kind, threadId }) {
          effects.push(kind);
          threadIds.push(threadId);
          if (kind === "offer")
            return (await replied.opened) ? new Promise(() => {}) : { kind: "offered", accepted: true, text };
          asked.open();
          await replied.opened;
          return { kind: "replied", reply: { text, callIds: [], finish: "stop" }, inputTokens: 1, requestBytes: 4 };
        },
      },
      { stepMs: 10_000, graceMs: 2000 },
    );
    return { actor, effects, threadIds, asked: asked.opened, reply: replied.open };
  };
  return { clock, start };
}

/** An actor that asks, offers and ends, and says with each effect which thread took the step. */
function tellingThreads() {
  const entry = join(folder(), "actor.cjs");
  writeFileSync(
    entry,
    `const { threadId } = require("node:worker_threads");
    const { act } = require(${JSON.stringify(packageFile("dist/workers/actor.cjs"))});
    exports.act = (port) =>
      act(port, (steps = 0, { result }) => ({
        state: steps + 1,
        next: { kind: ["ask", "offer", "end"][steps], threadId, ending: { text: result.text } },
      }));`,
  );
  return entry;
}

async function allAsk(actors) {
  await Promise.all(actors.map(({ asked }) => asked));
  return actors;
}

test("within the limit, each actor keeps one thread from its start to its end", async () => {
  const actors = await allAsk(["a", "b", "c"].map(poolOf(3, 0, tellingThreads()).start));
  for (const { reply } of actors) reply();
  expect(await Promise.all(actors.map(({ actor }) => actor.ended))).toMatchObject([..."abc"].map((text) => ({ text })));
  expect(actors.map(({ threadIds }) => new Set(threadIds).size)).toEqual([1, 1, 1]);
  expect(new Set(actors.flatMap(({ threadIds }) => threadIds)).size).toBe(3);
});

test("new actors share the threads that there are cores for, and those that last end up with one each", async () => {
  const started = [];
  const count = (thread) => started.push(thread);
  process.on("worker", count);
  onTestFinished(() => void process.off("worker", count));
  const size = availableParallelism() + 1;
  const { start, clock } = poolOf(size, 1000);
  const actors = await allAsk(Array.from({ length: size }, () => start("a")));
  expect(started.length).toBeLessThan(size);
  clock.advance(1000);
  for (const { reply } of actors) reply(true);
  await vi.waitFor(() => expect(actors.map(({ effects }) => effects.length)).toEqual(Array(size).fill(2)), 30_000);
  expect(started).toHaveLength(size);
});

test("past it, the longest waiter gives way to a newcomer, and each wakes where it left off", async () => {
  const { start } = poolOf(2, 0, tellingThreads());
  const actors = [];
  for (const text of "abc") actors.push(...(await allAsk([start(text)])));
  const [a, b, c] = actors.map(({ threadIds }) => threadIds);
  expect(c).toEqual(a);
  for (const { reply, actor } of actors.toReversed()) {
    reply();
    await actor.ended;
  }
  expect(b).toEqual([b[0], b[0]]);
  expect(await Promise.all(actors.map(({ actor }) => actor.ended))).toEqual([..."abc"].map((text) => ({ text })));
  expect(actors.map(({ effects }) => effects)).toEqual(Array(3).fill(["ask", "offer"]));
});

test("a parked or queued actor stops without a thread, and a late reply wakes nobody", async () => {
  const { start } = poolOf(1);
  const [parked, other] = await allAsk(["a", "b"].map(start));
  const [entering, queued] = ["c", "d"].map(start);
  for (const { actor } of [parked, queued, entering]) actor.stop(STOPPED);
  for (const { reply } of [parked, other]) reply();
  expect(await Promise.all([parked, queued, other].map(({ actor }) => actor.ended))).toMatchObject([
    STOPPED,
    STOPPED,
    { text: "b" },
  ]);
  expect([parked.effects, entering.effects, queued.effects]).toEqual([["ask"], [], []]);
});

test("an actor that spins starves no other, and is killed at the step's deadline", async () => {
  const { start, clock } = poolOf(1);
  const [fine, spinning] = await allAsk(["fine", "FAULT:spin"].map(start));
  spinning.reply();
  await new Promise(setImmediate);
  fine.reply();
  clock.advance(1000);
  expect((await fine.actor.ended).text).toBe("fine");
  clock.advance(10_000);
  expect(await spinning.actor.ended).toMatchObject({ outcome: "crashed", reason: "It did not respond for 10 s." });
});

test("nothing is done for an actor once it is stopped, even in mid-step", async () => {
  const [stopped] = await allAsk([poolOf(1).start("answer")]);
  stopped.reply();
  await Promise.resolve().then().then().then();
  stopped.actor.stop(STOPPED);
  expect(await stopped.actor.ended).toBe(STOPPED);
  expect(stopped.effects).toEqual(["ask"]);
});

test.each([true, false])("actors whose threads cannot start fail with the cause (warm: %s)", async (keepWarm) => {
  const pool = new ActorPool({ entry: `${faultyActor()}.gone`, threads: 2, heapMb: 32, keepWarm }, systemClock);
  onTestFinished(() => pool.close());
  const actors = Array.from({ length: 3 }, () => new Actor(pool, {}, { stepMs: 10_000, graceMs: 2000 }));
  expect(await Promise.all(actors.map(({ ended }) => ended))).toMatchObject(
    Array(3).fill({ outcome: "crashed", reason: expect.stringContaining(".gone") }),
  );
});
