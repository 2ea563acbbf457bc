import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { expect, onTestFinished, test } from "vitest";
import { calls, fails, hangs, says } from "../../../src/testing/index.js";
import { making, until } from "../../mcp/support.js";
import { processesWith } from "../../sandbox/rig.js";
import { CLI, gate, harness } from "../../support/harness.js";
import { asks, connected, textOf, WRITES } from "./rig.js";

const accepts = (answer) => ({ action: "accept", content: { answer } });

test("retinue mcp runs a delegation for the SDK's client, with progress and what was observed", async () => {
  const answered = gate();
  const { root, env } = await harness({ worker: [WRITES[0], () => answered.opened.then(() => says("Done."))] });
  const client = new Client({ name: "test", version: "1" });
  const errors = [];
  await client.connect(
    new StdioClientTransport({
      command: process.execPath,
      args: [CLI, "mcp", "--debug"],
      cwd: root,
      env,
      stderr: "ignore",
    }),
  );
  client.onerror = (error) => !/progress/.test(error.message) && errors.push(error);
  onTestFinished(() => client.close());
  const steps = [];
  const onprogress = (step) => steps.push(step) && step.message.includes("write_file") && answered.open();
  const result = await client.callTool(asks("worker"), undefined, { onprogress });
  expect(result).toMatchObject({
    isError: false,
    structuredContent: { id: "worker-1", outcome: "completed", text: "Done.", observed: { filesChanged: ["a.txt"] } },
  });
  expect(textOf(result)).toMatch(/files changed: "a.txt".*It claims:\n> Done\./s);
  expect(readFileSync(join(root, "a.txt"), "utf8")).toBe("new");
  expect(steps.map(({ message }) => message)).toContain("worker-1 write_file a.txt");
  expect(steps.map(({ progress }) => progress)).toEqual(steps.map((_, index) => index + 1));
  expect(errors).toEqual([]);
});

test.each(["closes its end", "sends SIGTERM"])(
  "when the client %s, commands end and the exit is clean",
  async (how) => {
    const word = randomUUID();
    const { root, env, supervisor } = await harness({
      worker: making(["run_shell_command", { command: `touch ready; sh -c 'sleep 600; :' ${word}` }]),
    });
    const child = spawn(process.execPath, [CLI, "mcp"], { cwd: root, env });
    onTestFinished(() => void child.kill("SIGKILL"));
    let stdout = "";
    child.stdout.on("data", (text) => (stdout += text));
    const request = { jsonrpc: "2.0", id: 1, method: "tools/call", params: asks("worker") };
    child.stdin.write(`not a message\n${JSON.stringify(request)}\n`);
    await until(() => existsSync(join(root, "ready")));
    child.stderr.destroy();
    if (how === "sends SIGTERM") child.kill();
    else child.stdin.end();
    expect(await once(child, "close")).toEqual([0, null]);
    expect(processesWith(word)).toEqual([]);
    for (const line of stdout.split("\n").slice(0, -1)) expect(JSON.parse(line)).toMatchObject({ jsonrpc: "2.0" });
    expect((await supervisor.project()).runs.list()).toHaveLength(1);
  },
);

test("a broken config is reported on standard error alone", async () => {
  const { cli } = await harness({}, { homeFiles: { ".retinue/config.toml": "[agents" } });
  expect(await cli(["mcp"])).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("config.toml") });
});

test("parallel calls share one max_threads, and each gets its own report", async () => {
  const paired = gate();
  let arrived = 0;
  const worker = async ({ task }) => {
    if (++arrived === 2) paired.open();
    await paired.opened;
    return says(task, { delayMs: 30 });
  };
  const { client, model } = await connected({ worker }, { config: { agents: { max_threads: 2 } } });
  const tasks = ["d", "e", "f"].map((task) => ({ agent_name: task === "e" ? "nobody" : "worker", task }));
  const [many, ...singles] = await Promise.all([
    client.callTool({ name: "delegate_to_agents", arguments: { tasks } }),
    ...["a", "b", "c"].map((task) => client.callTool(asks("worker", task))),
  ]);
  expect(singles.map((result) => result.structuredContent.text)).toEqual(["a", "b", "c"]);
  expect(many).toMatchObject({
    isError: true,
    structuredContent: { reports: [{ text: "d" }, { failed: true }, { text: "f" }] },
  });
  expect(textOf(many)).toMatch(/^\[Retinue\] Task 2 did not start/);
  expect(model.peakConcurrent()).toBe(2);
});

test("cancelling a call stops its subagent and no other", async () => {
  const stopped = gate();
  const { client, model, eventsOf } = await connected({
    worker: hangs(),
    explorer: () => stopped.opened.then(() => says("Still here.")),
  });
  const cancel = new AbortController();
  const cancelled = client.callTool(asks("worker"), undefined, { signal: cancel.signal });
  const other = client.callTool(asks("explorer"));
  await until(() => model.requestCount() === 2);
  cancel.abort();
  await expect(cancelled).rejects.toThrow();
  await until(() => eventsOf("agent_ended").length > 0);
  expect(eventsOf("agent_ended")).toMatchObject([{ report: { agent: "worker", outcome: "stopped" } }]);
  stopped.open();
  expect(textOf(await other)).toContain("Still here.");
});

test("failures and wrong arguments are errors that say why", async () => {
  const { client } = await connected({
    worker: fails(401, "Bad key"),
    explorer: [calls("submit_report", { status: "failed", conclusion: "Could not." })],
  });
  const cases = [
    [asks("worker"), /FAILED, model_error/],
    [asks("explorer"), /FAILED, completed, status failed/],
    [asks("wroker"), /Did you mean worker/],
    [asks("worker", "Go.", { readonly: true }), /Invalid arguments.*readonly/],
    [asks("worker", "Go.", { owns: ["../other"] }), /outside the workspace/],
    [{ name: "read_report", arguments: { id: "none" } }, /has the id "none"/],
  ];
  for (const [call, expected] of cases) {
    const result = await client.callTool(call);
    expect([result.isError, textOf(result)]).toEqual([true, expect.stringMatching(expected)]);
  }
  await expect(client.callTool({ name: "other" })).rejects.toThrow(/no tool named/);
});

test("limits are enforced, and a worktree's work comes in only when it is applied", async () => {
  const { client, root } = await connected({ worker: WRITES });
  const refused = await client.callTool(asks("worker", "Go.", { read_only: true, owns: null }));
  expect(refused.structuredContent.observed.refused).toMatchObject([{ tool: "write_file" }]);
  const apart = await client.callTool(asks("worker", "Go.", { worktree: true }));
  expect([textOf(apart).includes("apply_agent_changes"), existsSync(join(root, "a.txt"))]).toEqual([true, false]);
  const applied = await client.callTool({ name: "apply_agent_changes", arguments: { id: apart.structuredContent.id } });
  expect([applied.isError, readFileSync(join(root, "a.txt"), "utf8")]).toEqual([false, "new"]);
});

test("a long report is cut, and read_report gives the rest", async () => {
  const { client } = await connected({ worker: [says(`${"word ".repeat(10_000)}THE END`)] });
  const cut = textOf(await client.callTool(asks("worker")));
  const offset = Number(/offset (\d+)/.exec(cut)[1]);
  expect(cut).not.toContain("THE END");
  expect(textOf(await client.callTool({ name: "read_report", arguments: { id: "worker-1", offset } }))).toContain(
    "THE END",
  );
});

test.each([
  ["cannot ask", undefined, false],
  ["allows it", accepts("once"), true],
  ["says no", accepts("no"), false],
  ["declines", { action: "decline" }, false],
  ["accepts an empty form", { action: "accept", content: {} }, false],
])("a call that needs approval, where the client %s", async (_, answer, expected) => {
  const messages = [];
  const { client, root } = await connected(
    { worker: WRITES },
    { elicit: answer && (({ message }) => messages.push(message) && answer), config: { permission: { edit: "ask" } } },
  );
  const { structuredContent } = await client.callTool(asks("worker"));
  expect([existsSync(join(root, "a.txt")), structuredContent.observed.refused.length]).toEqual([expected, +!expected]);
  expect(messages).toEqual(answer ? [expect.stringMatching(/^worker-1 asks to use write_file:\n> .*\+new/s)] : []);
});

test('"always" settles the requests that wait behind it, and a question gets its answer', async () => {
  const messages = [];
  const { client, model } = await connected(
    {
      worker: [
        calls("ask_user", { question: "Which file?" }),
        ...making(["todo_write", { todos: [] }], ["todo_write", { todos: [] }]),
      ],
    },
    {
      elicit: ({ message }) => accepts(messages.push(message) === 1 ? "b.txt" : "always"),
      config: { permission: { todo_write: "ask" } },
    },
  );
  const { structuredContent } = await client.callTool(asks("worker"));
  expect([messages.length, structuredContent.observed.refused]).toEqual([2, []]);
  expect(model.toolResults("worker")[0]).toContain("b.txt");
});

test("rules on delegating hold for the client", async () => {
  const config = { permission: { task: { worker: "ask", explorer: "deny" } } };
  const { client, model } = await connected({}, { config });
  expect(JSON.stringify(await client.listTools())).not.toContain("explorer");
  for (const agent of ["worker", "explorer"])
    expect(await client.callTool(asks(agent))).toMatchObject({ isError: true });
  expect(model.requestCount()).toBe(0);
  const asking = await connected({ worker: [says("Done.")] }, { config, elicit: () => accepts("once") });
  expect(await asking.client.callTool(asks("worker"))).toMatchObject({ isError: false });
});
