import { resolve } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { compileJsonSchema } from "../../src/base/json-schema.js";
import { argumentsOf } from "../../src/mcp/client/prompts.js";
import { parametersOf } from "../../src/mcp/client/schemas.js";
import { calls, says } from "../../src/testing/index.js";
import { harness } from "../support/harness.js";
import { remoteServer } from "./remote-server.js";
import { claudeAgent, making, mcpToolsOf, stdioServer, until } from "./support.js";

const withDocs = (scripts, docs, more) => harness(scripts, { config: { mcp_servers: { docs } }, ...more });
const sdkServer = (legacy = "serve") => ({
  command: process.execPath,
  args: [resolve("test/mcp/modern-server.mjs"), legacy],
  startup_timeout_seconds: 50,
});

test.each(["sse", undefined])("a server on HTTP+SSE works (transport: %s)", async (transport) => {
  const { url } = await remoteServer({ sse: true });
  const { run, model, eventsOf } = await withDocs({ lead: making(["mcp__docs__get"]) }, { url, transport });
  await run();
  expect([model.toolResults("lead"), eventsOf("notice")]).toEqual([["sent undefined"], []]);
});

test("an event stream that ends is opened again by the next call", async () => {
  const { url, state } = await remoteServer({ sse: true });
  const afterEnd = async () => {
    state.stream.end();
    await until(() => eventsOf("notice").length > 0);
    return calls("mcp__docs__get");
  };
  const { run, model, eventsOf } = await withDocs({ lead: [afterEnd, says("Done.")] }, { url });
  await run();
  expect(model.toolResults("lead")).toEqual(["sent undefined"]);
});

test.each([
  ["serve", "legacy"],
  ["reject", "modern"],
])("a tool that a server adds can be called, and its resources read (%s)", async (mode, era) => {
  const lead = [
    calls("mcp__docs__unlock"),
    calls("mcp__docs__read_resource"),
    calls("mcp__docs__read_resource", { uri: "docs://guide" }),
    ...making(["mcp__docs__later"]),
  ];
  const { run, model } = await withDocs({ lead }, sdkServer(mode));
  await run();
  expect(model.requests("lead")[0].tools).not.toContain("mcp__docs__later");
  expect(model.toolResults("lead")).toEqual([
    era,
    "docs://guide guide: How to start",
    "[Resource docs://guide]\nBegin here.",
    "it works",
  ]);
});

// One test, since a server on the SDK is slow to start.
test("a server's forms, resources and prompts reach the person and the agents that may have them", async () => {
  const answers = ["many", "3", ""];
  const files = {
    ...claudeAgent("a", "tools: ReadMcpResourceTool"),
    ...claudeAgent("b", "disallowedTools: ReadMcpResourceTool"),
  };
  const { open, model } = await withDocs(
    { lead: says("Done."), worker: making(["mcp__docs__form"]), a: [says("Done.")], b: [says("Done.")] },
    sdkServer(),
    { files, onQuestion: () => answers.shift() },
  );
  const run = await open();
  for (const agent of ["worker", "a", "b"]) await run.delegate({ agent, task: "Go." });
  expect(JSON.parse(model.toolResults("worker")[0])).toEqual({
    action: "accept",
    content: { count: 3, colour: "red" },
  });
  expect([mcpToolsOf(model, "a"), mcpToolsOf(model, "b")]).toEqual([
    ["mcp__docs__read_resource"],
    ["mcp__docs__unlock", "mcp__docs__form"],
  ]);

  expect(await run.commands()).toContainEqual(
    expect.objectContaining({ name: "mcp__docs__review", argumentHint: "<file> [focus]" }),
  );
  await expect(run.prompt("/mcp__docs__review focus=races")).rejects.toThrow("file is missing");
  await run.prompt('/mcp__docs__review "a b.ts" races and leaks');
  expect(JSON.stringify(model.requests("lead")[0].body)).toContain("Review a b.ts for races and leaks.");
  expect(argumentsOf(["a", "b"], "b='x y' it's")).toEqual({ a: "it's", b: "x y" });

  await run.prompt("See @docs:docs://guide.");
  expect(model.requests("lead").at(-1).userTexts.join()).toContain("Begin here.");
});

test("a choice at a schema's top reaches the model whole", async () => {
  const branch = (action, field) => ({
    properties: { action: { const: action }, [field]: { type: "string" } },
    required: ["action", field],
  });
  const inputSchema = {
    oneOf: [branch("create", "title"), { $ref: "#/$defs/delete" }],
    $defs: { delete: branch("delete", "id") },
  };
  const { settings } = stdioServer({ tools: [{ name: "manage", inputSchema }] });
  const { run, model } = await withDocs({ lead: [says("Done.")] }, settings);
  await run();
  expect(mcpToolsOf(model, "lead")).toEqual(["mcp__docs__manage"]);
  expect(parametersOf(inputSchema)).toMatchObject({
    description: 'Give one of: {action: "create", title} or {action: "delete", id}',
    properties: { action: { enum: ["create", "delete"] }, title: { type: "string" }, id: { type: "string" } },
    required: ["action"],
  });
});

test("a flattened schema takes whatever one of its branches took", () => {
  const value = fc.oneof(fc.string(), fc.integer());
  const example = fc.dictionary(fc.constantFrom("a", "b", "c"), fc.tuple(value, fc.boolean()));
  const schemaOf = ([given, isFixed]) => (isFixed ? { const: given } : { type: typeof given });
  const mapped = (fields, map) => Object.fromEntries(Object.entries(fields).map(([name, it]) => [name, map(it)]));
  const property = fc.property(fc.array(example, { minLength: 1, maxLength: 4 }), (examples) => {
    const oneOf = examples.map((fields) => ({ properties: mapped(fields, schemaOf), required: Object.keys(fields) }));
    const check = compileJsonSchema(parametersOf({ type: "object", oneOf }));
    for (const fields of examples) expect(check(mapped(fields, ([given]) => given))).toHaveProperty("value");
  });
  fc.assert(property, { seed: 1, numRuns: 8 });
});

test("a run's status says which servers are connected, and which need a login", async () => {
  const mcp_servers = { docs: stdioServer().settings, tickets: { url: (await remoteServer({ oauth: true })).url } };
  const { open } = await harness({ lead: [says("Done.")] }, { config: { mcp_servers } });
  const run = await open();
  await run.prompt("Go.");
  const { entries } = await run.project.status(run);
  expect(entries.filter(({ kind }) => kind === "mcp")).toMatchObject([
    { name: "docs", detail: "connected, 2 tools" },
    { name: "tickets", notLoaded: expect.stringContaining("mcp login tickets") },
  ]);
});
