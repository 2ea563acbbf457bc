// The path of a message: the step, the port, the broker and the journal, and what it costs to start an actor.

import assert from "node:assert/strict";
import { once } from "node:events";
import { join } from "node:path";
import { isMainThread, MessageChannel, type MessagePort, Worker, workerData } from "node:worker_threads";
import { wrap } from "comlink";
import { Actor, type Effects } from "../src/actor/actor.js";
import { ActorPool } from "../src/actor/pool.js";
import { serve } from "../src/actor/port.js";
import { systemClock } from "../src/base/clock.js";
import { packageFile } from "../src/base/paths.js";
import { Broker } from "../src/broker/broker.js";
import { Requests } from "../src/broker/requests.js";
import { Feed } from "../src/journal/feed.js";
import { Recorder } from "../src/journal/recorder.js";
import { RunStore } from "../src/journal/store.js";
import type { ActorPort, Effect, EffectResult, Input } from "../src/protocol/actor.js";
import { endpointOf } from "../src/protocol/endpoint.js";
import { scopeOf } from "../src/roles/rights.js";
import { builtInTools } from "../src/tools/built-in.js";
import type { Caller, Tool } from "../src/tools/tool.js";
import { Workspace } from "../src/workspace/workspace.js";
import { step } from "../workers/step.js";
import { figure, measure } from "./measure.js";
import { type Rig, withRig } from "./rig.js";

const TEXT = `${"x".repeat(63)}\n`.repeat(64);
const CALL = { id: "call", name: "read_file", arguments: '{"path":"small.txt"}' };

const STATUS = { mailbox: [], timeIsShort: false, bytes: 0, fixedBytes: 0, contextWindow: 128_000 };
const EFFECT: Effect = { kind: "call", ids: [CALL.id] };
const CALLED: Input = { result: { kind: "called", digest: "d", tool: CALL.name, submitted: false }, status: STATUS };
const REPLY = { text: "Done.", callIds: [], finish: "stop" };

/** Answers at once, so that only the way there and back is timed. */
const effects: Effects = {
  start: () => ({ kind: "start", turnsLeft: 9, begun: "", compactOnly: false }),
  status: () => STATUS,
  perform: async ({ kind }): Promise<EffectResult> =>
    kind === "ask"
      ? { kind: "replied", reply: REPLY, inputTokens: 1, requestBytes: 4 }
      : { kind: "offered", accepted: true, text: REPLY.text },
};

async function messages(): Promise<void> {
  const [bare, served] = [new MessageChannel(), new MessageChannel()];
  const transferList = [bare.port2, served.port2];
  const thread = new Worker(new URL(import.meta.url), { workerData: transferList, transferList });
  const { perform } = wrap<ActorPort>(endpointOf(served.port1));
  let answered = (): void => {};
  bare.port1.on("message", () => answered());
  const { state } = step(undefined, { result: effects.start(), status: STATUS });
  const medians = await measure({
    "a step": () => step(state, CALLED),
    "bare port, there and back": async () =>
      new Promise<void>((resolve) => {
        answered = resolve;
        bare.port1.postMessage({ state, next: EFFECT });
      }),
    "actor's port, there and back": async () => perform({ state, next: EFFECT }),
  });
  figure("actor's port ÷ bare port", medians["actor's port, there and back"] / medians["bare port, there and back"]);
  bare.port1.close();
  served.port1.close();
  await once(thread, "exit");
}

async function calls({ cwd, library }: Rig): Promise<void> {
  const { place, config } = await library((supervisor) => supervisor.project());
  const recorder = new Recorder(new RunStore(join(place.retinueHome, "bench")), undefined, new Feed());
  const caller: Caller = {
    id: "lead",
    name: "bench",
    owner: { run: "bench", agent: "lead" },
    scope: scopeOf({ place, config, sandbox: config.sandbox, definitions: [] }),
    workspace: new Workspace(cwd, place.retinueHome),
    config,
    env: {},
    remainingMs: () => Number.POSITIVE_INFINITY,
    transcript: () => [],
    note: () => {},
  };
  const toolNamed = (name: string) => builtInTools.find((tool) => tool.name === name) as Tool;
  const broker = new Broker({ caller, toolNamed, recorded: new Map() }, recorder, new Requests(recorder, {}, () => {}));
  const dispatch = (name: string, json: string) => async () =>
    assert.equal((await broker.call("key", name, json)).error, undefined);
  const append = (text: string) => () =>
    recorder.record({ type: "tool_ended", agent: "lead", call: "key", tool: "read_file", ms: 1, text });
  await measure(
    {
      "broker, a tool that does nothing": dispatch("sequential_thinking", '{"thought":"Next."}'),
      "broker, read_file of 4 KB": dispatch(CALL.name, CALL.arguments),
      "journal, append 100 bytes": append(TEXT.slice(0, 100)),
      "journal, append 4 KB": append(TEXT),
    },
    { time: 200, warmupTime: 100 },
  );
  await recorder.sync();
  await measure({
    async "journal, append 4 KB and flush to disk"() {
      append(TEXT)();
      await recorder.sync();
    },
  });
  recorder.close();
  caller.workspace.close();
}

async function actors(): Promise<void> {
  const entry = packageFile("dist/workers/actor.cjs");
  const newPool = () => new ActorPool({ entry, threads: 1, sharedMs: 0, heapMb: 512, keepWarm: true }, systemClock);
  const live = async (pool: ActorPool): Promise<void> =>
    assert.equal((await new Actor(pool, effects, { stepMs: 10_000, graceMs: 0 }).ended).outcome, "completed");
  const warm = newPool();
  await measure({ "an actor of one turn, on a warm thread": async () => live(warm) });
  await warm.close();
  await measure(
    {
      async "an actor of one turn, on a new thread"() {
        const startedAt = performance.now();
        const cold = newPool();
        await live(cold);
        const overriddenDuration = performance.now() - startedAt;
        await cold.close();
        return { overriddenDuration };
      },
    },
    { time: 0, iterations: 20, warmup: false },
  );
}

if (isMainThread) {
  await messages();
  await withRig([["small.txt", TEXT]], {}, calls);
  await actors();
} else {
  const [bare, served] = workerData as [MessagePort, MessagePort];
  bare.on("message", ({ state }) => bare.postMessage({ state, input: CALLED }));
  serve({ start: async () => undefined, perform: async ({ state }) => ({ state, input: CALLED }) }, served);
}
