import { expect, test } from "vitest";
import { lookUp } from "../../src/config/catalog.js";
import { calls, callsAll, fails, inTurn, raw, says } from "../../src/testing/index.js";
import { delegation, harness } from "../support/harness.js";
import { agentOn, KEY, setUp, streams, TOOLS } from "./support.js";

const claude = (script, { name = "claude-sonnet-5-6", ...more } = {}) =>
  setUp(script, { api: "anthropic", model: { model: name, known: lookUp("anthropic", name) }, ...more });
const thinks = ({ turn }) => calls("read", { turn }, { reasoning: `thought-${turn}` });
const thoughtsIn = (body) => JSON.stringify(body).match(/thought-\d/g) ?? [];

async function onClaude(scripts, { env, ...options } = {}) {
  const server = { apiKey: KEY, ...options.server };
  const { model } = await harness(scripts, { server });
  const unset = { OPENAI_BASE_URL: undefined, OPENAI_API_KEY: undefined, RETINUE_MODEL: undefined };
  const own = { ...unset, ANTHROPIC_BASE_URL: model.url.replace("/v1", ""), ANTHROPIC_API_KEY: KEY, ...env };
  return { ...(await harness({}, { ...options, env: own })), model };
}

test("a key alone is enough, with a cost, a cached share and a limit on the cost", async () => {
  const lead = ({ turn }) => (turn < 3 ? calls("glob", { pattern: `*${turn}` }) : says("Done."));
  const { cli, model, run } = await onClaude({ lead });
  const { code, stdout, stderr } = await cli(["run", "Hi", "--max-cost", "1", "--effort", "max"]);
  expect([code, stdout]).toEqual([0, "Done.\n"]);
  expect(stderr).toMatch(/anthropic\/claude-sonnet.* is used.*\d\d% of input cached\), cost 0\.0/s);
  expect(model.requests()[0]).toMatchObject({
    headers: { "x-api-key": KEY },
    body: { output_config: { effort: "max" } },
  });
  expect(model.requests()[0].headers.authorization).toBeUndefined();
  const { usage } = await run("Again", { config: { model: "claude-sonnet-4-5", max_cost: 0.001 } });
  expect(usage.cacheWriteTokens).toBeGreaterThan(1000);
  expect(model.requestCount()).toBe(5);
});

test("siblings, many calls in a turn and a resume all cost what perfect caching would, as Retinue counts too", async () => {
  const many = ({ turn }) => callsAll(...Array.from({ length: 25 }, (_, n) => ["glob", { pattern: `*${turn}-${n}` }]));
  const { run, open, model } = await onClaude(
    {
      lead: [
        callsAll(...["a", "b", "c"].map((task) => delegation("explorer", task))),
        says("Done.", { reasoning: "so" }),
        says("Yes."),
      ],
      explorer: [many, many, says("seen")],
    },
    { env: { RETINUE_MODEL: "claude-sonnet-4-5" }, server: { latencyMs: 50 } },
  );
  await run();
  const resumed = await open({ resume: true });
  await resumed.prompt("Sure?");
  model.assertScriptFinished();
  const { charged, perfect } = model.bill();
  expect(charged / perfect).toBeLessThan(1.03);
  expect(resumed.usage.cost).toBeCloseTo((charged * 3) / 1e6, 6);
});

test.each([
  ["claude-sonnet-5-6", {}, { thinking: { type: "adaptive", display: "summarized" }, max_tokens: 64_000 }],
  ["claude-sonnet-4-6", { effort: "xhigh" }, { output_config: { effort: "high" } }],
  ["claude-sonnet-4-6", { temperature: 0.2 }, { thinking: undefined, temperature: 0.2 }],
  ["claude-haiku-4-5", {}, { thinking: undefined }],
  [
    "claude-haiku-4-5",
    { effort: "medium" },
    { thinking: { type: "enabled", budget_tokens: 8192 }, output_config: undefined },
  ],
  ["other", {}, { thinking: undefined, max_tokens: 32_000 }],
])("%s with %j asks for %j", async (name, session, fields) => {
  const { agent, bodies } = await claude(says("ok"), { name, session });
  await agent.turn();
  expect(Object.keys(fields).map((field) => bodies()[0][field])).toEqual(Object.values(fields));
});

test.each([
  ["claude-sonnet-5-6", "tools"],
  ["claude-sonnet-5-6", "history"],
  ["claude-haiku-4-5", "tools"],
])("on %s, thinking from before a change of %s is left out, and later thinking is kept", async (name, change) => {
  const { agent, bodies, model, gateway, target } = await claude(thinks, { name, session: { effort: "low" } });
  await agent.turn();
  await agent.turn();
  const tools = change === "tools" ? [...TOOLS, { ...TOOLS[0], name: "more" }] : TOOLS;
  if (change === "history") agent.messages = agent.messages.with(2, { ...agent.messages[2], text: "cut" });
  await agent.turn({ tools });
  const resumed = agentOn(gateway, target, { effort: "low" });
  resumed.messages = JSON.parse(JSON.stringify(agent.messages));
  await resumed.turn({ tools, withoutTools: true });
  const kept = change === "history" ? ["thought-0"] : [];
  expect(bodies().map(thoughtsIn)).toEqual([[], ["thought-0"], kept, [...kept, "thought-2"]]);
  expect(bodies()[3]).toMatchObject({ tools: tools.map(({ name }) => ({ name })), tool_choice: { type: "none" } });
  model.assertScriptFinished();
});

test("Claude's reasoning through a router is bound in the same way, and its requests carry cache marks", async () => {
  const signed = ({ turn }) =>
    streams(
      {
        reasoning_details: [
          { type: "reasoning.text", format: "anthropic-claude-v1", text: `thought-${turn}`, signature: "s" },
        ],
      },
      { tool_calls: [{ id: "c", function: { name: "read", arguments: "{}" } }] },
    );
  const { agent, bodies } = await setUp(signed, { model: { model: "anthropic/claude-x" } });
  await agent.turn();
  await agent.turn({ withoutTools: true });
  await agent.turn({ system: "Changed." });
  expect(bodies().map(thoughtsIn)).toEqual([[], ["thought-0"], []]);
  expect(bodies()[1]).toMatchObject({ tool_choice: "none", tools: [{}] });
  const marked = bodies()[2].messages.map(({ content }) => Boolean(content?.at(-1).cache_control));
  expect(marked).toEqual([true, false, false, true, false, true]);
});

test("thinking that the server refuses all the same is dropped from that conversation alone", async () => {
  const refusal = fails(400, "messages.1.content.0: Invalid `signature` in `thinking` block");
  const { agent, another, bodies } = await claude((request) =>
    request.task === "task" && thoughtsIn(request.body).includes("thought-0") ? refusal : thinks,
  );
  const other = another("other");
  for (const each of [agent, agent, agent, other, other]) await each.turn();
  expect(bodies().map(thoughtsIn)).toEqual([[], ["thought-0"], [], ["thought-1"], [], ["thought-0"]]);
});

test("blocks go back in their order, without thinking that has no signature", async () => {
  const content = [
    { type: "redacted_thinking", data: "one" },
    { type: "text", text: "First" },
    { type: "tool_use", id: "a", name: "read", input: { n: 1 } },
    { type: "redacted_thinking", data: "two" },
    { type: "text", text: "Second" },
  ];
  const whole = {
    type: "message",
    content: [...content, { type: "thinking", thinking: "cu" }],
    stop_reason: "tool_use",
  };
  const { agent, bodies } = await claude([raw([JSON.stringify(whole)]), says("ok")]);
  await agent.turn();
  await agent.turn();
  expect(bodies()[1].messages[1].content).toEqual(content);
});

test("another provider's history, with repeated ids, blanks and attachments, is accepted", async () => {
  const { agent, bodies } = await claude(says("ok"));
  const image = (mediaType) => ({ kind: "image", mediaType, base64: "AAAA" });
  const round = (attachments) => [
    { role: "assistant", text: "\n", calls: [{ id: "functions.read:0", name: "read", arguments: '{"a":"\\ud800"}' }] },
    { role: "tool", callId: "functions.read:0", text: "", attachments },
  ];
  agent.messages.push(...round([image("image/png")]), ...round([image("image/bmp")]), { role: "user", text: " " });
  await agent.turn();
  const { messages } = bodies()[0];
  expect(messages.map(({ role }) => role)).toEqual(["user", "assistant", "user", "assistant", "user"]);
  expect(messages[2].content.at(-1).source).toEqual({ type: "base64", media_type: "image/png", data: "AAAA" });
  expect(JSON.stringify(messages[4])).toContain("only JPEG, PNG");
});

test("an image that the server cannot read does not end the conversation", async () => {
  const { agent, bodies } = await claude(inTurn(fails(400, "Could not process image"), says("ok")));
  agent.messages.push({
    role: "user",
    text: "See",
    attachments: [{ kind: "image", mediaType: "image/png", base64: "AA" }],
  });
  await agent.turn();
  expect(JSON.stringify(bodies()[1])).toContain("the server refused it");
});

test("an overload inside a stream is waited out", async () => {
  const overloaded = raw([
    'event: error\ndata: {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}\n\n',
  ]);
  const { agent } = await claude(inTurn(overloaded, says("ok")));
  await agent.turn();
  expect(agent.waits).toMatchObject([{ reason: expect.stringContaining("529 Overloaded") }]);
});

test("a run that thinks goes through a change of mode, a fork, compaction and a last turn with no refusal", async () => {
  const fork = calls(...delegation("explorer", "Part.", { fork: true }), { reasoning: "fork" });
  let step = 0;
  const lead = ({ tools, userTexts }) => {
    if (tools.length === 0 || userTexts.at(-1).endsWith("Part.")) return says("Done.", { reasoning: "end" });
    return ++step === 2 ? fork : calls("read_file", { path: "a.txt", offset: step }, { reasoning: `step ${step}` });
  };
  const { open, model, eventsOf } = await onClaude(
    { lead, "*": says("Summary.") },
    { files: { "a.txt": "some words on a line\n".repeat(400) }, config: { agents: { lead_max_turns: 4 } } },
  );
  const run = await open();
  await run.prompt("Go.");
  run.setSandbox("read-only");
  await run.prompt("More.");
  await run.compact();
  await run.prompt("Again.");
  model.assertScriptFinished();
  expect(eventsOf("compacted")).toHaveLength(1);
  expect(eventsOf("model_waiting")).toEqual([]);
  const { usage } = eventsOf("reply", "explorer-1")[0];
  expect(usage.cachedTokens / usage.inputTokens).toBeGreaterThan(0.9);
});

test("forks pay for the lead's conversation at the cached price", async () => {
  const forks = callsAll(...["One.", "Two.", "Three."].map((task) => delegation("explorer", task, { fork: true })));
  const ofLead = [calls("read_file", { path: "a.txt" }, { reasoning: "read" }), forks, says("Done.")];
  const ofFork = (turn) => (turn < 4 ? calls("glob", { pattern: `*${turn}` }, { reasoning: "look" }) : says("Seen."));
  const lead = ({ turn, userTexts }) =>
    userTexts.some((text) => text.includes("its fork")) ? ofFork(turn) : ofLead[turn];
  const { run, model, eventsOf } = await onClaude(
    { lead },
    { files: { "a.txt": "some words on a line\n".repeat(1000) }, server: { latencyMs: 50 } },
  );
  expect((await run()).reports).toMatchObject(Array(3).fill({ text: "Seen." }));
  const forkedAt = eventsOf("reply", "lead")[1].usage.inputTokens;
  for (const id of ["explorer-1", "explorer-2", "explorer-3"])
    expect(eventsOf("reply", id)[0].usage.cachedTokens).toBeGreaterThanOrEqual(forkedAt * 0.99);
  const { charged, perfect } = model.bill();
  expect(charged / perfect).toBeLessThan(1.1);
});
