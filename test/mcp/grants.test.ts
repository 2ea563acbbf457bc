import { expect, test } from "vitest";
import { callsAll, says } from "../../src/testing/index.js";
import { trustAll } from "../config/support.js";
import { delegation, harness } from "../support/harness.js";
import { claudeAgent, codexRole, making, mcpToolsOf, stdioServer } from "./support.js";

const GET = ["mcp__docs__get", { say: "hello" }];
const DOCS = ["mcp__docs__get", "mcp__docs__put"];

test("a server for one role is closed to the rest, and one that never answers costs one warning", async () => {
  const docs = stdioServer({}, { agents: ["researcher"] });
  const mute = stdioServer({ fault: "silence" }, { startup_timeout_seconds: 0.3 });
  const { run, model, eventsOf } = await harness(
    {
      lead: [callsAll(GET, delegation("researcher"), delegation("worker")), says("Done.")],
      researcher: making(GET),
      worker: making(GET),
    },
    { files: codexRole("researcher", ""), config: { mcp_servers: { docs: docs.settings, mute: mute.settings } } },
  );
  const { outcome, reports } = await run();
  expect([outcome, ...reports.map((report) => report.outcome)]).toEqual(["completed", "completed", "completed"]);
  expect(["lead", "worker", "researcher"].map((role) => mcpToolsOf(model, role))).toEqual([[], [], DOCS]);
  expect(model.toolResults("researcher")).toEqual(["get: hello"]);
  for (const role of ["lead", "worker"]) expect(model.toolResults(role)[0]).toMatch(/^Refused: mcp__docs__get/);
  expect(docs.heard("tools/call")).toHaveLength(1);
  expect(eventsOf("notice")).toMatchObject([{ message: expect.stringMatching(/"mute" did not answer its handshake/) }]);
  expect(mute.processes()).toEqual([]);
});

test.each([
  ["Codex names one", codexRole("a", "[mcp_servers.docs]\nenabled = true"), DOCS],
  ["Codex turns one off", codexRole("a", "[mcp_servers.db]\nenabled = false"), DOCS],
  ["Codex narrows one", codexRole("a", '[mcp_servers.docs]\nenabled_tools = ["get"]'), ["mcp__docs__get"]],
  ["Claude names one", claudeAgent("a", "mcpServers:\n  - docs"), DOCS],
  ["Claude lists a tool", claudeAgent("a", "tools: Read, mcp__docs__put"), ["mcp__docs__put"]],
  ["Claude forbids one", claudeAgent("a", "disallowedTools: mcp__db"), DOCS],
  ["a rule denies one", claudeAgent("a", 'permission:\n  "mcp__db__*": deny'), DOCS],
  ["Claude lists no MCP tool", claudeAgent("a", "tools: Read"), []],
])("a file gets its servers and starts no other: %s", async (_, files, expected) => {
  const [docs, db] = [stdioServer(), stdioServer()];
  const { delegate, model } = await harness(
    { a: making(["mcp__db__get"]) },
    { files, config: { mcp_servers: { docs: docs.settings, db: db.settings } } },
  );
  const { observed } = await delegate({ agent: "a" });
  expect(mcpToolsOf(model, "a")).toEqual(expected);
  expect(observed.refused).toMatchObject([{ tool: "mcp__db__get" }]);
  expect([docs.heard("start").length, db.heard("start").length]).toEqual([Math.sign(expected.length), 0]);
});

test.each([
  ["Codex", (command, args) => codexRole("a", `[mcp_servers.docs]\ncommand = ${command}\nargs = ${args}`)],
  [
    "Claude",
    (command, args) => claudeAgent("a", `mcpServers:\n  - docs:\n      command: ${command}\n      args: ${args}`),
  ],
])("a %s file's own server waits for trust, and is then that agent's alone", async (_, filesFor) => {
  const docs = stdioServer();
  const { run, supervisor, model } = await harness(
    { lead: making(delegation("a")), a: making(GET) },
    { files: filesFor(JSON.stringify(docs.settings.command), JSON.stringify(docs.settings.args)) },
  );
  await run();
  expect([mcpToolsOf(model, "a"), docs.heard("start")]).toEqual([[], []]);
  await trustAll(supervisor);
  await run();
  expect([mcpToolsOf(model, "lead"), model.toolResults("a")]).toEqual([[], ["get: hello"]]);
});

test("switches in the config choose servers and tools, and a misspelt name is reported", async () => {
  const [a, b, off] = [{ enabled_tools: ["put"] }, { disabled_tools: ["put"] }, { enabled: false }].map((more) =>
    stdioServer({}, more),
  );
  const { run, model, eventsOf } = await harness(
    { lead: making(delegation("typo")), typo: [says("Done.")] },
    {
      files: claudeAgent("typo", "mcpServers: [of]"),
      config: { mcp_servers: { a: a.settings, b: b.settings, off: off.settings } },
    },
  );
  await run();
  expect([mcpToolsOf(model, "lead"), off.heard("start")]).toEqual([["mcp__a__put", "mcp__b__get"], []]);
  expect(eventsOf("notice")).toMatchObject([{ message: 'No MCP server "of" is configured. Did you mean off?' }]);
});

test("Retinue's own server gives agents no way to delegate", async () => {
  const wrapped = stdioServer({ name: "retinue" });
  const { run, model, eventsOf } = await harness(
    { lead: [says("Done.")] },
    { config: { mcp_servers: { wrapped: wrapped.settings, plain: { command: "/opt/retinue", args: ["mcp"] } } } },
  );
  await run();
  expect([mcpToolsOf(model, "lead"), eventsOf("notice")]).toEqual([[], []]);
});
