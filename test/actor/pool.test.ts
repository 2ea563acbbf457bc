import { writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { Actor } from "../../src/actor/actor.js";
import { ActorPool } from "../../src/actor/pool.js";
import { systemClock } from "../../src/base/clock.js";
import { packageFile } from "../../src/base/paths.js";
import { faultyActor } from "../../src/testing/index.js";
import { manualClock } from "../support/clock.js";
import { folder } from "../support/files.js";
import { gate } from "../support/harness.js";
import { countThreads, until } from "./support.js";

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
    const [effects, threadIds, starts] = [[], [], []];
    const actor = new Actor(
      pool,
      {
        start() {
          starts.push(text);
          return { kind: "start", turnsLeft: 9, begun: "", compactOnly: false };
        },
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
    return { actor, effects, threadIds, starts, asked: asked.opened, reply: replied.open };
  };
  return { clock, start, pool };
}

/**
 * An actor that asks, offers and ends, and says with each effect which thread took the step.
 * The code in `onLoad` runs as a thread starts, and that in `onStep` in each step.
 */
function tellingThreads({ onLoad = "", onStep = "" } = {}) {
  const entry = join(folder(), "actor.cjs");
  writeFileSync(
    entry,
    `const { threadId } = require("node:worker_threads");
    const { act } = require(${JSON.stringify(packageFile("dist/workers/actor.cjs"))});
    ${onLoad};
    exports.act = (port) =>
      act(port, (steps = 0, { result }) => {
        ${onStep};
        const next = { kind: ["ask", "offer", "end"][steps], threadId, ending: { text: result.text } };
        return { state: steps + 1, next };
      });`,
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
  const threads = countThreads();
  const size = availableParallelism() + 1;
  const { start, clock } = poolOf(size, 1000);
  const actors = await allAsk(Array.from({ length: size }, () => start("a")));
  expect(threads.started).toBeLessThan(size);
  clock.advance(1000);
  for (const { reply } of actors) reply(true);
  await until(() => actors.every(({ effects }) => effects.length === 2));
  expect(threads.started).toBe(size);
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

test("actors whose threads exit without a word as they start fail, and wait no longer", async () => {
  const { start } = poolOf(2, 0, tellingThreads({ onLoad: "process.exit(3)" }));
  expect(await Promise.all(["a", "b", "c"].map((text) => start(text).actor.ended))).toMatchObject(
    Array(3).fill({ outcome: "crashed", reason: expect.stringContaining("could not start") }),
  );
});

const EXHAUST_HEAP = "() => { for (const hoard = []; ; ) hoard.push(new Array(10_000).fill(0)); }";
const dyingAfterAnswer = () =>
  tellingThreads({ onStep: `if (result.reply?.text === "last words") queueMicrotask(${EXHAUST_HEAP})` });

test("an actor that is given a dying thread takes its step in another, and starts once", async () => {
  const { start } = poolOf(1, 0, dyingAfterAnswer());
  const [first] = await allAsk([start("last words")]);
  first.reply(true);
  await new Promise(setImmediate);
  const heir = start("b");
  heir.reply();
  expect(await heir.actor.ended).toEqual({ text: "b" });
  expect(first.effects).toEqual(["ask", "offer"]);
  expect([heir.starts, heir.effects]).toEqual([["b"], ["ask", "offer"]]);
});

test("an actor that exhausts every heap still fails, though each of its threads was another's", async () => {
  const { start } = poolOf(1);
  const [hoarder] = await allAsk(["FAULT:heap", "other"].map(start));
  let isOver = false;
  const keepBusy = async () => {
    while (!isOver) {
      const { actor, reply } = start("busy");
      reply();
      expect((await actor.ended).text).toBe("busy");
    }
  };
  const busy = [keepBusy(), keepBusy()];
  hoarder.reply();
  expect((await hoarder.actor.ended).reason).toContain("32 MB");
  isOver = true;
  await Promise.all(busy);
});

test("an actor whose thread dies while it waits goes on in another", async () => {
  const threads = countThreads();
  // A thread that died by itself could be seen to do so before its answer is read, which is a crash in mid-step.
  const { start } = poolOf(
    1,
    0,
    tellingThreads({ onLoad: 'new BroadcastChannel("die").onmessage = () => process.exit()' }),
  );
  const [{ actor, reply }] = await allAsk([start("a")]);
  const channel = new BroadcastChannel("die");
  channel.postMessage("");
  channel.close();
  await until(() => threads.started > threads.live);
  reply();
  expect(await actor.ended).toEqual({ text: "a" });
});

test("a young actor waits no more than a tenth of a second behind one that is stuck", async () => {
  const { start, clock } = poolOf(8, 2000);
  const [spinning] = await allAsk([start("FAULT:spin")]);
  spinning.reply();
  await new Promise(setImmediate);
  const other = start("other");
  other.reply();
  // One core has no second thread to offer before the first counts as lost.
  clock.advance(availableParallelism() > 1 ? 100 : 750);
  expect(await other.actor.ended).toEqual({ outcome: "completed", text: "other" });
});

test("closing ends the actors that are parked, stuck, queued or late, and leaves no thread or timer", async () => {
  const threads = countThreads();
  const { start, pool, clock } = poolOf(1);
  const [parked, spinning] = await allAsk(["parked", "FAULT:spin"].map(start));
  spinning.reply();
  await new Promise(setImmediate);
  const queued = start("queued");
  await pool.close();
  parked.reply();
  const actors = [parked, spinning, queued, start("late")];
  expect(await Promise.all(actors.map(({ actor }) => actor.ended))).toMatchObject(
    Array(4).fill({ outcome: "crashed", reason: expect.stringContaining("closed") }),
  );
  expect([threads.started, threads.live, clock.pending()]).toEqual([1, 0, 0]);
});

test.each([1, 3])("on %i threads, however actors come, throw and are stopped, each ends as it should", async (size) => {
  const threads = countThreads();
  const { start, clock } = poolOf(size, 400);
  const fates = fc.constantFrom("answers", "throws", "stopped in the queue", "stopped waiting", "stopped waking");
  async function live([fate, turns], n) {
    for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
    const { actor, asked, reply, effects } = start(fate === "throws" ? "FAULT:throw" : `${n}`);
    if (fate !== "stopped in the queue") await asked;
    if (fate !== "stopped waiting") reply(fate === "stopped waking");
    if (fate === "stopped waking") await new Promise(setImmediate);
    if (fate.startsWith("stopped")) actor.stop(STOPPED);
    const done = [...effects];
    const ending = await actor.ended;
    if (fate === "answers") expect(ending).toEqual({ outcome: "completed", text: `${n}` });
    else if (fate === "throws") expect(ending.reason).toBe("The actor was told to crash.");
    else expect([ending, effects]).toEqual([STOPPED, done]);
  }
  await fc.assert(
    fc.asyncProperty(fc.array(fc.tuple(fates, fc.nat(20))), async (plans) => {
      const living = Promise.all(plans.map(live));
      // Too little for a step to count as stuck, and enough for actors to be due a thread.
      await new Promise(setImmediate);
      clock.advance(400);
      await living;
      clock.advance(1000);
    }),
    { numRuns: 30 },
  );
  expect(threads.started).toBeLessThanOrEqual(size);
});
