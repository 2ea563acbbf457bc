import { resolve } from "node:path";
import { createSupervisor } from "../src/index.js";
import { calls, says, scriptedServer } from "../src/testing/index.js";
import { figure, measure, median } from "./measure.js";
import { mcpClientOf } from "./rig.js";
import { scratchFolder } from "./scratch.js";

const CALLS_A_TASK = 100;
const TASKS = 10;
const OPTIONS = { time: 2000, warmupIterations: 200 };
const EVERYTHING = [resolve("node_modules/@modelcontextprotocol/server-everything/dist/index.js"), "stdio"];

const echoes = Array.from({ length: CALLS_A_TASK }, (_, index) => calls("mcp__all__echo", { message: `${index}` }));
const model = await scriptedServer({ explorer: says("Done."), worker: [...echoes, says("Done.")] }, { record: false });
const [cwd, home] = [scratchFolder(), scratchFolder()];
const env = {
  PATH: process.env.PATH ?? "",
  HOME: home,
  OPENAI_BASE_URL: model.url,
  OPENAI_API_KEY: "scripted-key",
  RETINUE_MODEL: "scripted",
};
const supervisor = createSupervisor({ cwd, env });

const clientOf = (args: string[]) => mcpClientOf(args, cwd, env);

async function delegations(): Promise<void> {
  const run = await supervisor.open();
  const startedAt = performance.now();
  const client = await clientOf([resolve("dist/cli.js"), "mcp"]);
  figure("retinue mcp, from launch to its handshake, ms", performance.now() - startedAt);
  const request = { name: "delegate_to_agent", arguments: { agent_name: "explorer", task: "Go." } };
  const ms = await measure(
    {
      "delegation, library": async () => {
        if ((await run.delegate({ agent: "explorer", task: "Go." })).failed) throw new Error("The delegation failed.");
      },
      "delegation, retinue mcp": async () => {
        if ((await client.callTool(request)).isError) throw new Error("The delegation failed.");
      },
    },
    OPTIONS,
  );
  figure("retinue mcp adds to a delegation, ms", ms["delegation, retinue mcp"] - ms["delegation, library"]);
  await Promise.all([run.close(), client.close()]);
}

/** The broker times each call itself, from its arrival to its redacted result. */
async function toolCalls(): Promise<void> {
  const times: number[] = [];
  const run = await supervisor.open({
    config: { mcp_servers: { all: { command: process.execPath, args: EVERYTHING } } },
    onEvent: (event) => event.type === "tool_ended" && !event.error && times.push(event.ms),
  });
  for (let task = 0; task < TASKS; task++) await run.delegate({ agent: "worker", task: "Go." });
  await run.close();
  if (times.length !== TASKS * CALLS_A_TASK) throw new Error("Some calls failed.");
  const brokered = median(times);

  const client = await clientOf(EVERYTHING);
  const echo = () => client.callTool({ name: "echo", arguments: { message: "0" } });
  // As many calls as above, so that both servers are equally warm.
  const ms = await measure({ "echo, bare SDK": echo }, { time: 0, iterations: times.length, warmup: false });
  await client.close();
  figure("echo through the broker, p50 µs", brokered * 1000);
  figure("the broker adds to an MCP call, µs", (brokered - ms["echo, bare SDK"]) * 1000);
}

try {
  await delegations();
  await toolCalls();
} finally {
  await supervisor.close();
  await model.close();
}
