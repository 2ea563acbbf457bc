import fc from "fast-check";
import { expect, test } from "vitest";
import { step } from "../../workers/step.js";

const STATUS = { mailbox: [], timeIsShort: false, bytes: 1000, fixedBytes: 1000, contextWindow: 10_000 };
const start = (more) => ({ kind: "start", turnsLeft: 50, begun: "", compactOnly: false, ...more });
const replied = (text, callIds = [], finish = "stop") => ({
  kind: "replied",
  reply: { text, callIds, finish },
  inputTokens: 500,
  requestBytes: 2000,
});
const called = (digest, submitted = false) => ({ kind: "called", digest, tool: "read_file", submitted });
const overflow = { kind: "failed", failure: { kind: "context_overflow", message: "Too long." } };

/** What follows each result. A result may come with changes to the status. */
function play(...inputs) {
  let state = null;
  return inputs.map((input) => {
    const [result, status] = [input].flat();
    const taken = step(state, { result, status: { ...STATUS, ...status } });
    state = taken.state;
    return taken.next;
  });
}

test("it asks, makes the calls, asks again, and ends once its answer is accepted", () => {
  const offered = { kind: "offered", accepted: true, text: "Done." };
  expect(
    play([start(), { mailbox: [{ id: 1, bytes: 9 }] }], replied("", ["a"]), called("x"), replied("Done."), offered),
  ).toEqual([
    { kind: "ask", add: [{ mail: 1 }], withoutTools: false },
    { kind: "call", ids: ["a"] },
    { kind: "ask", add: [], withoutTools: false },
    { kind: "offer", text: "Done." },
    { kind: "end", ending: { outcome: "completed", text: "Done." } },
  ]);
});

test("a resumed actor first deals with the reply that it had not", () => {
  const unfinished = { text: "end", callIds: [], finish: "stop" };
  expect(play(start({ unfinished, begun: "The " }))).toEqual([{ kind: "offer", text: "The end" }]);
});

test("mail that would overfill the window is compacted before it is sent", () => {
  const [, summarise, ask] = play(
    start(),
    [{ kind: "offered", accepted: false, text: "" }, { mailbox: [{ id: 7, bytes: 31_000 }] }],
    { kind: "summarised", shorter: true },
  );
  expect(summarise).toEqual({ kind: "summarise", add: [{ mail: 7 }], budget: { aim: 19_500, most: 31_200 } });
  expect(ask).toMatchObject({ kind: "ask", add: [] });
});

test("an overflow is tried again only if the conversation got shorter", () => {
  const summarised = (shorter) => ({ kind: "summarised", shorter });
  const next = play(start(), overflow, summarised(true), overflow, summarised(false));
  expect(next.map(({ kind }) => kind)).toEqual(["ask", "summarise", "ask", "summarise", "end"]);
  expect(next.at(-1).ending).toMatchObject({ modelFailure: "context_overflow", reason: "Too long." });
});

test("the last turn has no tools, and keeps its outcome even if it fails", () => {
  const [ask, end] = play([start(), { timeIsShort: true }], { kind: "over_budget", reason: "Spent." });
  expect(ask).toMatchObject({ withoutTools: true, add: [{ note: expect.stringContaining("time limit") }] });
  expect(end.ending).toEqual({ outcome: "timed_out", text: "" });
});

test("a repeated turn is warned of and then stopped, unless something new happens in between", () => {
  const turns = (digests) => play(start(), ...[...digests].flatMap((digest) => [replied("", ["a"]), called(digest)]));
  expect(turns("aaa").at(-1).add).toEqual([{ note: expect.stringContaining("loop") }]);
  expect(turns("ababababab").at(-1).ending.outcome).toBe("looping");
  expect(turns("aaaabaaaac").at(-1).kind).toBe("ask");
});

test("whatever comes back, it ends within its turns, reads each mail once, and keeps a small state unchanged", () => {
  const dice = fc.infiniteStream(fc.nat(99));
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 40 }), dice, (turnsLeft, stream) => {
      const roll = () => stream.next().value;
      const pick = (...choices) => choices[roll() % choices.length];
      const answers = {
        ask: () => pick(overflow, replied("A", [], pick("stop", "length")), ...Array(9).fill(replied("", ["a"]))),
        call: () => called(`${roll()}`, roll() < 5),
        summarise: () => ({ kind: "summarised", shorter: roll() < 90 }),
        offer: ({ text }) => ({ kind: "offered", text, accepted: roll() < 20 }),
      };
      let [state, result, mailbox, posted, replies] = [undefined, start({ turnsLeft }), [], 0, 0];
      const read = [];
      for (;;) {
        if (roll() < 30) mailbox = [...mailbox, { id: ++posted, bytes: roll() * 500 }];
        const input = { result, status: { ...STATUS, mailbox } };
        const before = structuredClone(state);
        const taken = step(state, input);
        expect(state).toEqual(before);
        expect(step(before, input), "a parked copy goes on alike").toEqual(taken);
        expect(JSON.stringify(taken.state).length).toBeLessThan(1000);
        if (taken.next.kind === "end") break;
        read.push(...(taken.next.add ?? []).flatMap(({ mail }) => mail ?? []));
        mailbox = mailbox.filter(({ id }) => !read.includes(id));
        [state, result] = [taken.state, answers[taken.next.kind](taken.next)];
        if (result.kind === "replied") replies++;
      }
      expect(replies).toBeLessThanOrEqual(turnsLeft);
      expect([...read, ...mailbox.map(({ id }) => id)]).toEqual(Array.from({ length: posted }, (_, n) => n + 1));
    }),
  );
});
