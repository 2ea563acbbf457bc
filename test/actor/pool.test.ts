import { availableParallelism } from "node:os";
import { expect, onTestFinished, test, vi } from "vitest";
import { Actor } from "../../src/actor/actor.js";
import { ActorPool } from "../../src/actor/pool.js";
import { systemClock } from "../../src/base/clock.js";
import { faultyActor } from "../../src/testing/index.js";
import { manualClock } from "../support/clock.js";
import { gate } from "../support/harness.js";

const STATUS = { mailbox: [], timeIsShort: false, bytes: 0, fixedBytes: 0, contextWindow: 1000 };
const STOPPED = { outcome: "stopped", text: "" };

/**
 * Real threads on a clock that the test moves. Each actor asks once, and is answered with `text` by `reply`.
 * After `reply(true)`, its answer is left waiting.
 */
function poolOf(threads, sharedMs = 0) {
  const clock = manualClock();
  const pool = new ActorPool({ entry: faultyActor(), threads, sharedMs, heapMb: 32, keepWarm: true }, clock);
  const entered = vi.spyOn(pool, "run");
  onTestFinished(() => pool.close());
  const start = (text) => {
    const [asked, replied] = [gate(), gate()];
    const effects = [];
    const actor = new Actor(
      pool,
      {
        start: () => ({ kind: "start", turnsLeft: 9, begun: "", compactOnly: false }),
        status: () => STATUS,
        async perform({ kind }) {
          effects.push(kind);
          if (kind === "offer")
            return (await replied.opened) ? new Promise(() => {}) : { kind: "offered", accepted: true, text };
          asked.open();
          await replied.opened;
          return { kind: "replied", reply: { text, callIds: [], finish: "stop" }, inputTokens: 1, requestBytes: 4 };
        },
      },
      { stepMs: 10_000, graceMs: 2000 },
    );
    const entries = () => entered.mock.calls.filter(([who]) => who === actor).length;
    return { actor, effects, entries, asked: asked.opened, reply: replied.open };
  };
  return { clock, start };
}

async function allAsk(actors) {
  await Promise.all(actors.map(({ asked }) => asked));
  return actors;
}

test("within the limit, each actor keeps one thread from its start to its end", async () => {
  const actors = await allAsk(["a", "b", "c"].map(poolOf(3).start));
  for (const { reply } of actors) reply();
  expect(await Promise.all(actors.map(({ actor }) => actor.ended))).toMatchObject([..."abc"].map((text) => ({ text })));
  expect(actors.map(({ entries }) => entries())).toEqual([1, 1, 1]);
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

test("past it, the longest waiter gives way to a newcomer, which then waits parked too, and each wakes where it left off", async () => {
  const { start } = poolOf(2);
  const actors = [];
  for (const text of "abc") actors.push(...(await allAsk([start(text)])));
  for (const { reply, actor } of actors.toReversed()) {
    reply();
    expect((await actor.ended).outcome).toBe("completed");
  }
  expect(actors.map(({ entries }) => entries())).toEqual([2, 1, 2]);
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
  expect([parked.effects, parked.entries(), queued.entries()]).toEqual([["ask"], 1, 0]);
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
