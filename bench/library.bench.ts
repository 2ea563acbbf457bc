// The library inside a service. The scripted server has a process of its own.
import { execFileSync, fork } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { Agent, request } from "node:http";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { text } from "node:stream/consumers";
import { createSupervisor, type RunEvent, type Supervisor } from "../src/index.js";
import { isolatedVmPath } from "../src/scripts/isolated-vm.js";
import { calls, type Script, says, scriptedServer } from "../src/testing/index.js";
import { figure, measure, median } from "./measure.js";
import { scratchFolder } from "./scratch.js";

const RUNS = 5000;
const ACTORS = 32;
const SCRIPT_CALLS = 1000;

// The service's model takes a moment, as any does. Without that, the delay would only show that the CPU is full.
const THINKING = { delayMs: 50 };

const SCRIPTS: Record<string, Script> = {
  worker: [calls("read_file", { path: "notes.txt" }, THINKING), says("done", THINKING)],
  default: [({ task }) => calls("run_script", { code: task }), says("done")],
};

async function completed(work: Promise<{ outcome: string; reason?: string }>): Promise<void> {
  const { outcome, reason } = await work;
  if (outcome !== "completed") throw new Error(`${outcome}: ${reason}`);
}

async function delegation(supervisor: Supervisor, url: string, sentBody: () => Promise<string>): Promise<void> {
  const task = { agent: "explorer", task: "Go." };
  const run = await supervisor.open();
  await completed(run.delegate(task));
  const body = await sentBody();
  const agent = new Agent({ keepAlive: true });
  const medians = await measure(
    {
      "its model request alone": async () => {
        const sent = request(`${url}/chat/completions`, { method: "POST", agent }).end(body);
        await text((await once(sent, "response"))[0]);
      },
      "a delegation in an open run": () => completed(run.delegate(task)),
      "a delegation in a run of its own": () => completed(supervisor.delegate(task).result),
    },
    { time: 1500, warmupTime: 1000 },
  );
  const extra = (name: keyof typeof medians): number => medians[name] - medians["its model request alone"];
  figure("ms that a warm delegation adds, in an open run", extra("a delegation in an open run"), 2);
  figure("ms that it adds in a run of its own", extra("a delegation in a run of its own"), 2);
  agent.destroy();
  await run.close();
}

async function service(supervisor: Supervisor): Promise<void> {
  async function serve(runs: number): Promise<{ heap: number; resident: number }> {
    let left = runs;
    const client = async (): Promise<void> => {
      while (left-- > 0) await completed(supervisor.delegate({ agent: "worker", task: "Go." }).result);
    };
    await Promise.all(Array.from({ length: ACTORS }, client));
    delay.disable();
    globalThis.gc?.();
    const { heapUsed, rss } = process.memoryUsage();
    return { heap: heapUsed / 2 ** 20, resident: rss / 2 ** 20 };
  }
  const delay = monitorEventLoopDelay({ resolution: 1 });
  const early = await serve(RUNS / 5);
  delay.enable();
  const startedAt = performance.now();
  const late = await serve(RUNS - RUNS / 5);
  figure(`runs a second, ${ACTORS} at a time`, (RUNS - RUNS / 5) / ((performance.now() - startedAt) / 1000));
  figure("p99 delay of the event loop, ms", delay.percentile(99) / 1e6, 20);
  figure(`MB of heap gained from run ${RUNS / 5} to run ${RUNS}`, late.heap - early.heap, 2);
  figure(`MB resident at run ${RUNS / 5}`, early.resident);
  figure(`MB resident at run ${RUNS}`, late.resident);
}

async function scripts(supervisor: Supervisor): Promise<void> {
  async function msOf(code: string): Promise<number> {
    const ended: RunEvent[] = [];
    const onEvent = (event: RunEvent): unknown => event.type === "tool_ended" && ended.push(event);
    await supervisor.delegate({ agent: "default", task: code }, { onEvent }).result;
    const last = ended.at(-1);
    if (last?.type !== "tool_ended" || last.error) throw new Error(JSON.stringify(last));
    return last.ms;
  }
  const times = async (count: number, code: string): Promise<number[]> => {
    const all = [];
    while (all.length < count) all.push(await msOf(code));
    return all;
  };
  figure("ms for the first script", await msOf("return 1"));
  figure("ms for a later script", median(await times(50, "return 1")));
  const loop = `for (let i = 0; i < ${SCRIPT_CALLS}; i++) await tools.sequential_thinking({ thought: "a" })`;
  figure("ms for a tool call from a script", median(await times(3, loop)) / SCRIPT_CALLS);
}

if (process.send) {
  let latest: unknown;
  const explorer: Script = ({ body }) => {
    latest = body;
    return says("done");
  };
  const model = await scriptedServer({ ...SCRIPTS, explorer }, { record: false });
  process.on("message", () => process.send?.(JSON.stringify(latest)));
  process.once("disconnect", () => model.close()).send?.(model.url);
} else {
  const server = fork(process.argv[1] as string, { execArgv: [] });
  const [url] = await once(server, "message");
  const sentBody = async (): Promise<string> => server.send("body") && (await once(server, "message"))[0];
  const folder = scratchFolder();
  const cwd = join(folder, "workspace");
  execFileSync("git", ["init", "--quiet", cwd]);
  writeFileSync(join(cwd, "notes.txt"), "A line of a file, of the kind that a subagent reads.\n".repeat(80));
  const config = { model: "test/scripted", providers: { test: { base_url: url } } };
  const supervisor = createSupervisor({ cwd, home: join(folder, "home"), config });
  try {
    await delegation(supervisor, url, sentBody);
    if (isolatedVmPath()) await scripts(supervisor);
    else console.log("Scripts are left out, since isolated-vm is not built.");
    await service(supervisor);
  } finally {
    await supervisor.close();
    server.disconnect();
  }
}
