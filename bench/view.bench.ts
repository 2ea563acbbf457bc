// The front ends' reducer, with every subagent live at once.
import { ViewState } from "../src/frontends/state.js";
import { NO_USAGE, type RunEvent } from "../src/index.js";
import { figure } from "./measure.js";

const STEPS = 5;
const DELTAS = 10;

function* stepOf(agent: string, step: number): Generator<object> {
  const call = { agent, call: `${step}:c`, tool: "run_shell_command" };
  for (const type of ["reasoning", "text"]) for (let i = 0; i < DELTAS; i++) yield { type, agent, delta: "a word " };
  yield { type: "reply", agent, usage: NO_USAGE, message: { calls: [{ id: "c", arguments: '{"command":"make"}' }] } };
  yield { type: "tool_started", ...call, subject: "make" };
  for (let i = 0; i < DELTAS; i++) yield { type: "tool_output", ...call, delta: "a line of output\n" };
  yield { type: "tool_ended", ...call, facts: { changed: [`out/${step}.o`] } };
}

function heapBytes(): number {
  globalThis.gc?.();
  return process.memoryUsage().heapUsed;
}

function eventsOf(count: number): RunEvent[] {
  const ids = Array.from({ length: count }, (_, index) => `worker-${index}`);
  return [
    ...ids.map((agent) => ({ type: "agent_queued", agent, name: "worker", model: "m", delegation: {} })),
    ...Array.from({ length: STEPS }, (_, step) => ids.flatMap((agent) => [...stepOf(agent, step)])).flat(),
  ] as RunEvent[];
}

function measure(count: number): void {
  const events = eventsOf(count);
  const before = heapBytes();
  const state = new ViewState();
  const start = performance.now();
  for (const event of events) state.apply(event);
  const ms = performance.now() - start;
  const bytes = heapBytes() - before;
  figure(`${count} subagents, µs an event`, (ms * 1000) / events.length);
  figure(`${count} subagents, KiB each`, bytes / 1024 / state.agents.size);
}

measure(1000);
measure(10_000);
