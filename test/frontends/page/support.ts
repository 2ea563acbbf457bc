import { vi } from "vitest";
import { buildPageData } from "../../../src/frontends/page/build.js";
import { PHASES } from "../../../src/frontends/page/data.js";

export const until = (holds) => vi.waitUntil(holds, { timeout: 30_000, interval: 10 });

/** The page's data for the latest run, and its agents by id. */
export async function dataOf(supervisor, limits?) {
  const { runs } = await supervisor.project();
  const { run, live } = runs.locate();
  const changes = await runs.changes(run, { all: true });
  const data = buildPageData({ run, live, events: () => runs.events(run), changes }, limits);
  return { ...data, byId: Object.fromEntries(data.agents.map((agent) => [agent.id, agent])) };
}

export const msIn = (agent, phase) => agent.phaseMs[PHASES.indexOf(phase)];

export const standings = ({ agents }) => Object.fromEntries(agents.map(({ id, standing }) => [id, standing]));

export const USAGE = { inputTokens: 90, outputTokens: 10, cachedTokens: 0, estimated: false };

/** The events of a batch of `rows` subagents, too many to run in a test, each closed when it has ended. */
export function* batchEvents(rows, { steps = 1, text = "read", fails = (_row) => false } = {}) {
  let at = 1_700_000_000_000;
  yield { type: "run_started", run: "batch", root: "/project", cwd: "/project", settings: {}, at };
  for (let row = 1; row <= rows; row++) {
    const agent = `worker-${row}`;
    const model = "scripted";
    const message = { role: "user", text: `Row ${row}. ${text}` };
    const delegation = { agent: "worker", task: message.text };
    yield { type: "agent_queued", agent, name: "worker", model, delegation, message, reportsBy: "host", at };
    yield { type: "agent_started", agent, model, at: ++at };
    yield { type: "input", agent, message, at: ++at };
    for (let step = 1; step <= steps; step++) {
      const calls = [{ id: "c", name: "run_shell_command", arguments: JSON.stringify({ command: text }) }];
      const reply = { message: { role: "assistant", text: `step ${step}`, calls }, finish: "tool_calls", usage: USAGE };
      const facts = { command: { command: text, exitCode: 0 } };
      at += 30;
      yield { type: "reply", agent, model, ms: 30, ...reply, at };
      at += 10;
      yield { type: "tool_ended", agent, call: `${step}:c`, tool: "run_shell_command", ms: 10, text, facts, at };
    }
    const failed = fails(row);
    const outcome = failed ? "timed_out" : "completed";
    const report = { outcome, failed, text, unsupported: [], observed: { filesChanged: [], calls: steps } };
    yield { type: "agent_ended", agent, report, at };
    yield { type: "agent_closed", agent, at };
  }
}
