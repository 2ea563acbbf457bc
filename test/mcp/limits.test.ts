import { expect, test } from "vitest";
import { calls, says } from "../../src/testing/index.js";
import { delegation, harness } from "../support/harness.js";
import { claudeAgent, codexRole, making, mcpToolsOf, stdioServer, tool } from "./support.js";

const [GET, PUT] = ["mcp__docs__get", "mcp__docs__put"];
const BOTH = making([GET], [PUT]);
const worked = (model, role) => model.toolResults(role).map((text) => !text.startsWith("Refused"));

async function withDocs(scripts, { config, tools, ...options } = {}) {
  const docs = stdioServer(tools && { tools });
  return {
    docs,
    ...(await harness(scripts, { ...options, config: { ...config, mcp_servers: { docs: docs.settings } } })),
  };
}

test("a tool that is not marked read-only asks, and is on record as not repeatable", async () => {
  const { run, model, docs, eventsOf } = await withDocs({ lead: making([GET], [PUT, { say: "x" }]) });
  await run();
  expect([worked(model, "lead"), docs.heard("tools/call").length]).toEqual([[true, false], 1]);
  const asked = [];
  await run("Go.", { onApproval: (request) => asked.push(request) && { decision: "once" } });
  expect(asked).toMatchObject([{ tool: PUT, subject: '{"say":"x"}' }]);
  expect(eventsOf("tool_started").slice(-2)).toMatchObject([{ repeatable: true }, { tool: PUT, repeatable: false }]);
});

test.each([
  ["nothing", {}, {}, false],
  ["a wildcard", { permission: { "mcp__docs__*": "allow" } }, {}, false],
  ["a rule by name", { permission: { [PUT]: "allow" } }, {}, true],
  ["a rule for other arguments", { permission: { [PUT]: { "*draft*": "allow" } } }, {}, false],
  ["its own tool list", {}, claudeAgent("a", `permissionMode: plan\ntools: ${GET}, ${PUT}`), true],
  ["its list, in a read-only run", { sandbox: "read-only" }, claudeAgent("a", `tools: ${GET}, ${PUT}`), false],
])("a read-only role with --yes, and a writing tool allowed by %s", async (_, config, files, expected) => {
  const { delegate, model } = await withDocs(
    { a: BOTH },
    { config, yes: true, files: Object.keys(files).length ? files : codexRole("a", 'sandbox_mode = "read-only"') },
  );
  await delegate({ agent: "a" });
  expect(worked(model, "a")).toEqual([true, expected]);
});

test('an answer of "always" to the lead does not open the tool to a read-only role', async () => {
  const { run, model } = await withDocs(
    { lead: [calls(PUT), ...making(delegation("explorer"))], explorer: BOTH },
    { onApproval: () => ({ decision: "always" }) },
  );
  await run();
  expect([mcpToolsOf(model, "explorer"), worked(model, "explorer")]).toEqual([[GET], [true, false]]);
});

test.each(["before the call", "while it asks"])("a mode that narrows %s takes the tool away", async (when) => {
  const narrow = (now) => now === when && opened.setSandbox("read-only");
  const { open, model, docs } = await withDocs(
    { lead: [() => narrow("before the call") || calls(PUT), says("Done.")] },
    { onApproval: () => narrow("while it asks") || { decision: "once" } },
  );
  const opened = await open();
  await opened.prompt("Go.");
  const why = when === "while it asks" ? /^Refused: This agent is read-only/ : /^Refused: .*which is read-only/;
  expect(model.toolResults("lead")[0]).toMatch(why);
  expect(docs.heard("tools/call")).toEqual([]);
});

test("an offline agent gets only local tools that are marked as closed to the world", async () => {
  const tools = [tool("get", { readOnlyHint: true }), tool("sum", { readOnlyHint: true, openWorldHint: false })];
  const { delegate, model } = await withDocs({ worker: making([GET], ["mcp__docs__sum"]) }, { tools });
  await delegate({ agent: "worker", offline: true });
  expect([mcpToolsOf(model, "worker"), worked(model, "worker")]).toEqual([["mcp__docs__sum"], [false, true]]);
});

test.each([
  [{ reads: ["src"] }, {}, [false, false]],
  [{ reads: ["src"] }, { [GET]: "allow" }, [true, false]],
  [{ owns: ["src"] }, {}, [true, false]],
  [{ worktree: true }, {}, [true, false]],
  [{ owns: ["src"] }, { [PUT]: "allow" }, [true, true]],
])("a local server is no way round %j, with the rules %j", async (limits, permission, expected) => {
  const { delegate, model } = await withDocs(
    { worker: BOTH },
    { yes: true, files: { "src/a.js": "" }, config: { permission } },
  );
  await delegate({ agent: "worker", ...limits });
  expect(worked(model, "worker")).toEqual(expected);
});

test("rules and lists hold for a renamed tool under either name", async () => {
  const tools = ["a.allowed", "b.allowed", "c.denied", "d.forbidden", "e.asks"].map((name) => tool(name));
  const names = ["a_allowed", "b_allowed", "c_denied", "d_forbidden", "e_asks"].map((name) => [`mcp__docs__${name}`]);
  const permission = { "mcp__docs__a.allowed": "allow", mcp__docs__b_allowed: "allow", "mcp__docs__c.denied": "deny" };
  const { delegate, model } = await withDocs(
    { a: making(...names) },
    { tools, config: { permission }, files: claudeAgent("a", "disallowedTools: mcp__docs__d.forbidden") },
  );
  await delegate({ agent: "a" });
  expect(mcpToolsOf(model, "a")).toEqual(["mcp__docs__a_allowed", "mcp__docs__b_allowed", "mcp__docs__e_asks"]);
  expect(worked(model, "a")).toEqual([true, true, false, false, false]);
  expect(model.toolResults("a")[0]).toBe("a.allowed: ");
});

test("a tool list with a name that providers do not take gets the one to write", async () => {
  const { delegate, eventsOf } = await withDocs(
    { a: [says("Done.")] },
    { tools: [tool("a.b")], files: claudeAgent("a", "tools: Read, mcp__docs__a.b") },
  );
  await delegate({ agent: "a" });
  expect(eventsOf("notice")).toMatchObject([{ message: expect.stringContaining("it is mcp__docs__a_b.") }]);
});

test("a resumed run does not repeat a writing call that was interrupted", async () => {
  const { run, supervisor, model, docs } = await withDocs({ lead: making([PUT, { after: "never" }]) }, { yes: true });
  const stop = new AbortController();
  const first = run("Go.", { signal: stop.signal });
  await docs.hears("tools/call");
  stop.abort();
  await first;
  await supervisor.resume().result;
  expect(docs.heard("tools/call")).toHaveLength(1);
  expect(model.toolResults("lead")[0]).toMatch(/may have taken effect|unknown/);
});
