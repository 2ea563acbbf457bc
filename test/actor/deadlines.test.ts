import { expect, test } from "vitest";
import { Deadlines } from "../../src/actor/deadlines.js";
import { manualClock } from "../support/clock.js";

const MINUTE = 60_000;

function timed(limitMs) {
  const clock = manualClock();
  const agent = { working: true, calling: false, pausedMs: 0 };
  const heard = [];
  const deadlines = new Deadlines(
    {
      limitMs,
      stallMs: 5 * MINUTE,
      remainingMs: () => limitMs - clock.now() + agent.pausedMs,
      isWorking: () => agent.working,
      mayStall: () => agent.calling,
      onTimeIsShort: () => heard.push([clock.now(), "short"]),
      stop({ outcome, reason }) {
        heard.push([clock.now(), reason ?? outcome]);
        deadlines.end();
      },
    },
    clock,
  );
  deadlines.start();
  const waitForPerson = (ms) => {
    agent.working = false;
    deadlines.clockChanged();
    clock.advance(ms);
    Object.assign(agent, { working: true, pausedMs: agent.pausedMs + ms });
    deadlines.clockChanged();
  };
  return { clock, agent, heard, deadlines, waitForPerson };
}

test.each([
  [30 * MINUTE, 29 * MINUTE],
  [100_000, 85_000],
])("of a limit of %i ms, the end is kept for a last turn", (limit, short) => {
  const { clock, heard } = timed(limit);
  clock.advance(2 * limit);
  expect(heard).toEqual([
    [short, "short"],
    [limit, "timed_out"],
  ]);
  expect(clock.pending()).toBe(0);
});

test("waiting for a person counts against neither deadline", () => {
  const { clock, agent, heard, waitForPerson } = timed(30 * MINUTE);
  agent.calling = true;
  clock.advance(4 * MINUTE);
  waitForPerson(600 * MINUTE);
  clock.advance(4 * MINUTE);
  agent.calling = false;
  clock.advance(30 * MINUTE);
  expect(heard).toEqual([
    [629 * MINUTE, "short"],
    [630 * MINUTE, "timed_out"],
  ]);
});

test("tools stall only when none has given a result for the whole span", () => {
  const { clock, agent, heard, deadlines } = timed(Number.POSITIVE_INFINITY);
  clock.advance(60 * MINUTE);
  agent.calling = true;
  clock.advance(4 * MINUTE);
  deadlines.progressed();
  clock.advance(60 * MINUTE);
  expect(heard).toEqual([[69 * MINUTE, "A tool gave no result for 300 s (stall_seconds)."]]);
});
