import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test, vi } from "vitest";
import { calls, callsAll, hangs, says } from "../../../src/testing/index.js";
import { reviewing } from "../../commands/support.js";
import { stdioServer } from "../../mcp/support.js";
import { processesWith } from "../../sandbox/rig.js";
import { folder } from "../../support/files.js";
import { CLI, delegatesTo, harness } from "../../support/harness.js";

const ASK_FIRST = { ".retinue/config.toml": '[permission]\nedit = "ask"\n' };
const until = (check) => vi.waitFor(check, 30_000);

/** An editor at the level of the wire, so that it can also misbehave. `choose` picks an option, or nothing to stay silent. */
async function editor({ root, env }, { capabilities = {}, choose = () => "once" } = {}) {
  const child = spawn(process.execPath, [CLI, "acp"], { cwd: root, env, stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  const heard = [];
  const write = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  createInterface(child.stdout).on("line", (line) => {
    const message = JSON.parse(line);
    heard.push(message);
    const optionId = message.method === "session/request_permission" && choose(message.params);
    if (optionId) write({ id: message.id, result: { outcome: { outcome: "selected", optionId } } });
  });
  let requests = 0;
  const request = async (method, params) => {
    const id = `r${++requests}`;
    write({ id, method, params });
    await until(() => expect(heard.some((message) => message.id === id)).toBe(true));
    const { result, error } = heard.find((message) => message.id === id);
    return result ?? { error };
  };
  await request("initialize", { protocolVersion: 1, clientCapabilities: capabilities });
  const updates = (kind) =>
    heard.flatMap(({ params }) =>
      params?.update?.sessionUpdate === kind ? { in: params.sessionId, ...params.update } : [],
    );
  const open = async (more) => (await request("session/new", { cwd: root, mcpServers: [], ...more })).sessionId;
  const prompt = (sessionId, text, ...more) =>
    request("session/prompt", { sessionId, prompt: [{ type: "text", text }, ...more] });
  const said = (kind = "agent_message_chunk") =>
    updates(kind)
      .map(({ content }) => content.text)
      .join("");
  return { child, heard, write, request, updates, open, prompt, said };
}

test("a prompt streams its answer, its task list, and its edit with an approval and a diff", async () => {
  const todos = [{ content: "Edit", status: "in_progress" }];
  const edit = ["edit_file", { path: "a.txt", old_string: "old", new_string: "new" }];
  const rig = await harness(
    { lead: [callsAll(["todo_write", { todos }], edit), says("Edited.")] },
    { files: { "a.txt": "old\n", "b.txt": "linked text" }, homeFiles: ASK_FIRST },
  );
  const { open, prompt, updates, heard, said } = await editor(rig);
  const link = { type: "resource_link", name: "b.txt", uri: pathToFileURL(join(rig.root, "b.txt")).href };
  const selection = { type: "resource", resource: { uri: "file:///c.txt", text: "selected text" } };
  expect(await prompt(await open(), "Edit it", link, selection)).toEqual({ stopReason: "end_turn" });
  expect(rig.model.requests()[0].userTexts.join()).toMatch(/linked text.*selected text/s);
  const { toolCall } = heard.find(({ method }) => method === "session/request_permission").params;
  const path = join(rig.root, "a.txt");
  expect(toolCall).toMatchObject({
    kind: "edit",
    content: [{ type: "diff", path, oldText: "old\n", newText: "new\n" }, {}],
  });
  expect(updates("tool_call_update").findLast(({ toolCallId }) => toolCallId === toolCall.toolCallId)).toMatchObject({
    status: "completed",
    content: [{ type: "diff", path, oldText: "old", newText: "new" }],
  });
  expect(updates("available_commands_update")[0].availableCommands.map(({ name }) => name)).toContain("review");
  expect(updates("plan")).toMatchObject([{ entries: todos }]);
  expect(updates("usage_update").at(-1)).toMatchObject({ used: expect.any(Number), size: expect.any(Number) });
  expect([said(), readFileSync(path, "utf8")]).toEqual([expect.stringMatching(/Edited\.$/), "new\n"]);
});

test("a subagent is a session of its own where the editor supports that, and can be cancelled alone", async () => {
  const rig = await harness({ lead: delegatesTo("worker", "Look."), worker: [hangs("So far")] });
  const { open, prompt, updates, write } = await editor(rig, { capabilities: { subagents: {} } });
  const sessionId = await open();
  const prompted = prompt(sessionId, "Go.");
  const child = `${sessionId}/worker-1`;
  await until(() => expect(updates("agent_message_chunk").some((update) => update.in === child)).toBe(true));
  write({ method: "session/cancel", params: { sessionId: child } });
  expect(await prompted).toEqual({ stopReason: "end_turn" });
  expect(updates("subagent_update")).toMatchObject([
    { in: sessionId, sessionId: child, title: "worker-1" },
    { state: { state: "running" } },
    { state: { state: "idle", stopReason: "cancelled" } },
  ]);
  expect(updates("session_message")).toMatchObject([{ in: child, content: [{ text: "Look." }] }]);
});

test("in plan mode, only approving the plan has it carried out", async () => {
  const rig = await harness({
    lead: [says("Plan A."), says("Plan B."), calls("write_file", { path: "n.txt", content: "x" }), says("Done.")],
  });
  const choices = ["no", "once"];
  const { open, prompt, request, updates } = await editor(rig, { choose: () => choices.shift() });
  const sessionId = await open();
  await request("session/set_mode", { sessionId, modeId: "plan" });
  await prompt(sessionId, "Plan it.");
  expect(rig.model.requestCount()).toBe(1);
  await prompt(sessionId, "Another way.");
  expect(existsSync(join(rig.root, "n.txt"))).toBe(true);
  expect(updates("current_mode_update").map(({ currentModeId }) => currentModeId)).toEqual(["plan", "workspace-write"]);
});

test("a session is listed, loads with its history, and goes on with the editor's MCP servers", async () => {
  const rig = await harness({ lead: [says("First."), says("Second.")] });
  const { run } = await rig.run("Hello.");
  const { request, prompt, said } = await editor(rig);
  expect((await request("session/list", { cwd: rig.root })).sessions).toMatchObject([
    { sessionId: run, title: "Hello." },
  ]);
  const server = { name: "docs", ...stdioServer().settings, env: [] };
  await request("session/load", { sessionId: run, cwd: rig.root, mcpServers: [server] });
  expect([said("user_message_chunk"), said()]).toEqual(["Hello.", expect.stringContaining("First.")]);
  await prompt(run, "More.");
  expect(rig.model.requests().at(-1)).toMatchObject({
    turn: 1,
    tools: expect.arrayContaining([expect.stringMatching(/^mcp__docs__/)]),
  });
});

test("an additional directory can be written, and a failed check reaches the person", async () => {
  const added = folder();
  const write = calls("write_file", { path: join(added, "n.txt"), content: "x" });
  const rig = await harness(
    { lead: ({ turn }) => [write, calls("write_file", { path: "n.txt", content: "x" })][turn] ?? says("Done.") },
    { homeFiles: { ".retinue/config.toml": 'check = "false"\n' } },
  );
  const { open, prompt, said } = await editor(rig, { choose: () => "no" });
  await prompt(await open({ additionalDirectories: [added] }), "Go.");
  expect(readFileSync(join(added, "n.txt"), "utf8")).toBe("x");
  expect(said()).toMatch(/Retinue: .*check.*false/is);
});

test("the answer of /review reaches the editor, also when the session is loaded again", async () => {
  const rig = await harness({ explorer: reviewing() }, { files: { "a.js": "old\n" } });
  const { open, prompt, request, said } = await editor(rig);
  const sessionId = await open();
  await prompt(sessionId, "/review HEAD");
  await request("session/load", { sessionId, cwd: rig.root, mcpServers: [] });
  expect(said().match(/1 of 2 findings confirmed/g)).toHaveLength(2);
});

test("a malformed message gets an error, and ends nothing", async () => {
  const rig = await harness({ lead: [says("Fine.")] });
  const { child, open, prompt, request, heard } = await editor(rig);
  const sessionId = await open();
  child.stdin.write("{not json\n[]\n");
  const errors = [
    await request("session/prompt", { sessionId }),
    await request("no/such", {}),
    await prompt("gone", "Hi"),
    await prompt(sessionId, " "),
    await request("session/set_mode", { sessionId, modeId: "wild" }),
    await request("session/new", { cwd: "relative", mcpServers: [] }),
  ];
  expect(errors.map(({ error }) => typeof error?.code)).toEqual(Array(6).fill("number"));
  expect(errors[3].error.message).toContain("empty");
  expect(heard.filter(({ id }) => id === null).map(({ error }) => error.code)).toEqual([-32700, -32600]);
  expect(await prompt(sessionId, "Hi")).toEqual({ stopReason: "end_turn" });
});

test("an editor that vanishes leaves nothing running, and its session can be resumed", async () => {
  const word = randomUUID();
  const rig = await harness({
    lead: delegatesTo("worker"),
    worker: [calls("run_shell_command", { command: `sh -c 'sleep 600; :' ${word}` })],
  });
  const { child, open, write } = await editor(rig);
  write({
    id: "p",
    method: "session/prompt",
    params: { sessionId: await open(), prompt: [{ type: "text", text: "Go." }] },
  });
  await until(() => expect(processesWith(word)).not.toEqual([]));
  child.stdout.destroy();
  child.stdin.destroy();
  await once(child, "exit");
  expect(processesWith(word)).toEqual([]);
  expect((await rig.supervisor.project()).runs.list()).toMatchObject([{ state: "unfinished" }]);
});
