import fc from "fast-check";
import { expect, test } from "vitest";
import { TAIL_LENGTH, ViewState } from "../../src/frontends/state.js";
import { STANDINGS } from "../../src/protocol/report.js";
import { calls, says } from "../../src/testing/index.js";
import { harness } from "../support/harness.js";
import { batchEvents, USAGE } from "./page/support.js";
import { delegatesAll } from "./terminal/support.js";

const agent = "worker-1";
const queued = (id, retryOf?) => ({ type: "agent_queued", agent: id, name: "w", model: "m", delegation: { retryOf } });

function folded(events) {
  const state = new ViewState();
  for (const event of events) state.apply(event);
  return state;
}

test("the live events and the journal give the same account as the run's result", async () => {
  const { supervisor } = await harness({
    lead: [delegatesAll(["worker", "Write"], ["explorer", "Look"]), says("Done.")],
    worker: [calls("write_file", { path: "a.txt", content: "a" }), says("Written.")],
    explorer: [calls("glob", { pattern: "*.md" }), says("Seen.")],
  });
  const live = new ViewState();
  const subjects = [];
  const onEvent = (event) => {
    const { call } = live.apply(event);
    if (event.type === "tool_ended") subjects.push(`${call.tool} ${call.subject}`);
  };
  const { usage, reports, observed } = await supervisor.run("Go", { onEvent }).result;
  expect(subjects).toContain("glob *.md");
  expect(live).toMatchObject({ usage, subagents: 2, inTurn: false, standings: { completed: 2, running: 0 } });
  expect(live.counts.calls).toBe(reports.reduce((sum, report) => sum + report.observed.calls, observed.calls));
  expect([...live.agents.get(agent).filesChanged]).toEqual(["a.txt"]);
  expect(folded((await supervisor.project()).runs.events())).toEqual(live);
});

test("closed subagents are forgotten, and stay in the totals", () => {
  const state = folded(batchEvents(10_000, { fails: (row) => row % 100 === 0 }));
  expect(state).toMatchObject({ subagents: 10_000, standings: { failed: 100, completed: 9900 } });
  expect([state.agents.size, state.busy.size, state.counts.calls]).toEqual([0, 0, 10_000]);
});

test("reasoning and a call's output keep a bounded end of whole characters", () => {
  const piece = fc.tuple(fc.constantFrom("a", "😀", "好\n", "b😀"), fc.nat(6000)).map(([text, n]) => text.repeat(n));
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 6 }), (deltas) => {
      const { reasoning, running } = folded([
        queued(agent),
        { type: "tool_started", agent, call: "1:c", tool: "run_shell_command", subject: "make" },
        ...deltas.flatMap((delta) => ["reasoning", "tool_output"].map((type) => ({ type, agent, call: "1:c", delta }))),
      ]).agents.get(agent);
      const whole = deltas.join("");
      for (const tail of [reasoning, running.get("1:c").output]) {
        expect(whole.endsWith(tail) && tail.isWellFormed()).toBe(true);
        expect(tail.length).toBeGreaterThanOrEqual(Math.min(whole.length, TAIL_LENGTH));
        expect(tail.length).toBeLessThanOrEqual(TAIL_LENGTH * 2);
      }
    }),
    { seed: 1 },
  );
});

test("what was streamed is void once its request is sent again", () => {
  const streamed = (delta) => ["text", "reasoning"].map((type) => ({ type, agent, delta }));
  const state = folded([queued(agent), ...streamed("old"), { type: "model_waiting", agent }, ...streamed("new")]);
  expect(state.agents.get(agent)).toMatchObject({ text: "new", reasoning: "new" });
});

test("a resume withdraws the requests, and leaves those that had work unfinished", () => {
  const state = folded([queued(agent), { type: "request_opened", agent, request: { id: 1, kind: "question" } }]);
  expect([...state.requests.keys()]).toEqual([1]);
  state.apply({ type: "run_resumed" });
  expect([state.requests.size, state.busy.size, state.agents.get(agent).standing]).toEqual([0, 0, "unfinished"]);
});

test("in any order of events, the totals are the sums over the agents", () => {
  const id = fc.constantFrom("w-1", "w-2", "w-3");
  const report = fc.record({
    failed: fc.boolean(),
    interrupted: fc.boolean(),
    outcome: fc.constantFrom("completed", "stopped"),
    unsupported: fc.array(fc.constant({})),
    observed: fc.record({ filesChanged: fc.constant([]), calls: fc.nat(5) }),
  });
  const type = fc.constantFrom(
    "agent_started",
    "mail_posted",
    "summarised",
    "tool_ended",
    "agent_ended",
    "run_resumed",
  );
  const event = fc.oneof(
    fc.tuple(id, fc.option(id)).map(([id, retryOf]) => queued(id, retryOf)),
    { weight: 4, arbitrary: fc.record({ type, agent: id, report, usage: fc.constant(USAGE), call: id }) },
  );
  fc.assert(
    fc.property(fc.array(event, { maxLength: 40, size: "max" }), (events) => {
      const { agents, standings, counts, usage } = folded(events);
      const sum = (of) => [...agents.values()].reduce((total, one) => total + of(one), 0);
      for (const name of STANDINGS) expect(standings[name]).toBe(sum((one) => one.standing === name));
      for (const name of Object.keys(counts)) expect(counts[name]).toBe(sum((one) => one[name]));
      expect(usage.inputTokens).toBe(sum((one) => one.usage.inputTokens));
    }),
    { seed: 1 },
  );
});
