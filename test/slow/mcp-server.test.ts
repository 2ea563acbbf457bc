import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { says } from "../../src/testing/index.js";
import { asks, connected, textOf, WRITES } from "../frontends/mcp/rig.js";
import { claudeAgent } from "../mcp/support.js";
import { harness } from "../support/harness.js";

test("requests that are piped in are answered, and a line that never ends is refused", async () => {
  const { cli } = await harness();
  const piped = await cli(["mcp"], { input: '{"jsonrpc":"2.0","id":1,"method":"tools/list"}\r\n' });
  expect([piped.code, JSON.parse(piped.stdout).result.tools[0].name]).toEqual([0, "delegate_to_agent"]);
  const endless = await cli(["mcp"], { input: "x".repeat(17 * 2 ** 20) });
  expect(endless).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("more than 16 MB") });
});

test("the tool list stays small with hundreds of agents, and each can be found and used", async () => {
  const files = Object.assign(
    claudeAgent("boss", "mode: primary"),
    claudeAgent("zz-kafka-expert", ""),
    ...Array.from({ length: 400 }, (_, index) => claudeAgent(`agent-${index}`, "")),
  );
  const { client, supervisor } = await connected({ "zz-kafka-expert": [says("Found.")] }, { files });
  const listed = JSON.stringify(await client.listTools());
  expect(listed.length).toBeLessThan(8000);
  expect(listed).not.toMatch(/kafka|boss/);
  expect(textOf(await client.callTool({ name: "find_agents", arguments: { query: "kafka" } }))).toContain("zz-kafka");
  expect((await supervisor.project()).runs.list()).toEqual([]);
  expect(textOf(await client.callTool(asks("zz-kafka-expert")))).toContain("> Found.");
});

test("a client reads a worktree's diff, discards it, and lands it only past its check", async () => {
  const { client, root } = await connected({ worker: WRITES });
  const { id } = (await client.callTool(asks("worker", "Go.", { worktree: true }))).structuredContent;
  const apply = async (more) => {
    const result = await client.callTool({ name: "apply_agent_changes", arguments: { ids: [id], ...more } });
    return [Boolean(result.isError), textOf(result), existsSync(join(root, "a.txt"))];
  };
  expect(await apply({ action: "diff" })).toEqual([false, expect.stringContaining("+new"), false]);
  expect(await apply({ action: "discard" })).toEqual([false, expect.stringContaining("Discarded"), false]);
  for (const action of ["diff", "land"])
    expect(await apply({ ids: [], action })).toEqual([true, expect.any(String), false]);
  expect(await apply({ check: "false" })).toEqual([true, expect.stringContaining("not at fault"), false]);
  expect(await apply({ check: "test -f a.txt" })).toEqual([false, expect.stringContaining("passed"), true]);
});

test("a long session forgets its oldest reports, and warns of no leak", async () => {
  const warnings = [];
  const onWarning = (warning) => warnings.push(warning.message);
  process.on("warning", onWarning);
  onTestFinished(() => void process.off("warning", onWarning));
  const { client } = await connected({ explorer: says("Done.") });
  const tasks = Array.from({ length: 70 }, () => ({ agent_name: "explorer", task: "Go." }));
  for (let round = 0; round < 3; round++) {
    const call = { name: "delegate_to_agents", arguments: { tasks } };
    expect(await client.callTool(call, undefined, { onprogress() {} })).toMatchObject({ isError: false });
  }
  const read = async (id) => (await client.callTool({ name: "read_report", arguments: { id } })).isError;
  expect([await read("explorer-1"), await read("explorer-210"), warnings]).toEqual([true, undefined, []]);
});
