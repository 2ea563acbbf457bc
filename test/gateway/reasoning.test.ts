import { expect, test } from "vitest";
import { calls, fails, raw, says } from "../../src/testing/index.js";
import { agentOn, setUp, streams } from "./support.js";

const call = (id, fields?) => ({
  tool_calls: [{ index: 0, id, function: { name: "read", arguments: "{}" }, ...fields }],
});
const signed = (thought_signature) => ({ extra_content: { google: { thought_signature } } });
const assistants = (body) => body.messages.filter((message) => message.role === "assistant");

const inChat = (deltaOf) => streams(deltaOf("Let"), deltaOf(" me"), { content: "ok" });
const inResponses = (type) =>
  raw([
    { type, delta: "Let" },
    { type, delta: " me" },
    { type: "response.output_text.delta", delta: "ok" },
    { type: "response.completed", response: { output: [] } },
  ]);
const details = (text) => [{ type: "reasoning.text", index: 0, text }];

test.each([
  ["reasoning_content", "chat", inChat((text) => ({ reasoning_content: text }))],
  ["reasoning", "chat", inChat((text) => ({ reasoning: text }))],
  ["reasoning_details", "chat", inChat((text) => ({ reasoning_details: details(text) }))],
  [
    "all three",
    "chat",
    inChat((text) => ({ reasoning_content: text, reasoning: text, reasoning_details: details(text) })),
  ],
  ["reasoning text", "responses", inResponses("response.reasoning_text.delta")],
  ["a summary", "responses", inResponses("response.reasoning_summary_text.delta")],
])("reasoning sent as %s on %s is passed on once, apart from the text", async (_, api, reply) => {
  const { agent } = await setUp(reply, { api });
  const deltas = [];
  await agent.ask({ onReasoning: (delta) => deltas.push(delta) });
  expect([deltas, agent.shown]).toEqual([["Let", " me"], "ok"]);
});

test("reasoning_content and thought signatures go back unchanged, turn after turn", async () => {
  const thinks = ({ turn }) =>
    streams({ reasoning_content: "step " }, { reasoning_content: `${turn}\n` }, call(`c${turn}`, signed(`sig${turn}`)));
  const { agent, bodies } = await setUp(thinks);
  for (const _ of [0, 1, 2, 3]) await agent.turn();
  expect(assistants(bodies()[3])).toMatchObject(
    [0, 1, 2].map((turn) => ({ reasoning_content: `step ${turn}\n`, tool_calls: [signed(`sig${turn}`)] })),
  );
  expect(agent.shown).toBe("");
});

test("fragments of a signed block go back as one block", async () => {
  const block = { type: "reasoning.text", index: 0 };
  const sealed = { type: "reasoning.encrypted", index: 0, data: "abc" };
  const fragments = [{ ...block, text: "Let" }, { ...block, text: " me" }, { ...block, signature: "s" }, sealed];
  const deltas = fragments.map((fragment) => ({ reasoning: fragment.text, reasoning_details: [fragment] }));
  const { agent, bodies } = await setUp([streams(...deltas, call("c")), says("ok")]);
  await agent.turn();
  await agent.turn();
  expect(assistants(bodies()[1])[0].reasoning_details).toEqual([{ ...block, text: "Let me", signature: "s" }, sealed]);
});

test("reasoning items go back in place, and those that only a store could resolve do not", async () => {
  const thought = (id, encrypted_content?) => ({ type: "reasoning", id, summary: [], encrypted_content });
  const asks = (call_id) => ({ type: "function_call", call_id, name: "read", arguments: "{}" });
  const text = {
    type: "message",
    role: "assistant",
    phase: "commentary",
    content: [{ type: "output_text", text: "so" }],
  };
  const kept = [thought("r1", "e1"), text, asks("c1"), thought("r2", "e2"), asks("c2")];
  const output = [thought("r0"), ...kept, thought("r3", "leads nowhere")];
  const script = [raw([{ type: "response.completed", response: { output } }]), says("ok")];
  const { agent, bodies } = await setUp(script, { api: "responses" });
  await agent.turn();
  await agent.turn();
  expect(bodies()[1].include).toEqual(["reasoning.encrypted_content"]);
  expect(bodies()[1].input.slice(2, -2)).toEqual(kept);
});

test.each([
  ["chat", "chat", "m", true],
  ["responses", "responses", "m", true],
  ["chat", "chat", "other", false],
  ["chat", "responses", "m", false],
  ["responses", "chat", "m", false],
])("a conversation begun on %s resumes on %s with model %s; reasoning kept: %s", async (from, to, model, kept) => {
  const script = [calls("read", {}, { reasoning: "private" }), says("ok")];
  const { agent, gateway, target, bodies } = await setUp(script, { api: from });
  const { message } = await agent.turn();
  const resumed = agentOn(gateway, { ...target, model, provider: { ...target.provider, api: to } });
  resumed.messages.push(message, { role: "tool", callId: message.calls[0].id, text: "ok" });
  expect((await resumed.turn()).message.text).toBe("ok");
  expect(JSON.stringify(bodies()[1]).includes("private")).toBe(kept);
});

test.each([
  [
    "The `reasoning_content` in the thinking mode must be passed back to the API.",
    calls("read"),
    (message) => message.reasoning_content,
  ],
  [
    "Function call is missing a thought_signature in functionCall parts.",
    calls("read"),
    (message) => message.tool_calls[0].extra_content?.google.thought_signature,
  ],
  [
    "'messages.2' : for 'role:assistant' the following must be satisfied: property 'reasoning_content' is unsupported",
    calls("read", {}, { reasoning: "hmm" }),
    (message) => !message.reasoning_content,
  ],
])("the history is mended for a server that says: %s", async (refusal, first, accepts) => {
  const { agent, model } = await setUp([
    first,
    ({ body }) => (accepts(assistants(body)[0]) ? says("ok") : fails(400, refusal)),
  ]);
  await agent.turn();
  expect((await agent.turn()).message.text).toBe("ok");
  expect(model.requestCount()).toBe(3);
});
