import fc from "fast-check";
import { expect, test } from "vitest";
import { CallAssembler } from "../../src/gateway/providers/chat/calls.js";
import { raw, says } from "../../src/testing/index.js";
import { APIS, agentOn, DONE, delta, httpServer, newGateway, setUp, streams, targetAt } from "./support.js";

const A = '{"path":"a"}';
const B = '{"path":"b"}';
const piece = (index, id, name, args) => ({ tool_calls: [{ index, id, function: { name, arguments: args } }] });
const none = undefined;
const JSON_BODY = { headers: { "content-type": "application/json" } };

test.each([
  ["one index and different ids", [piece(0, "x", "read", A), piece(0, "y", "read", B)]],
  ["no index", [piece(none, "x", "read", A), piece(none, "y", "read", B)]],
  ["no id", [piece(0, none, "read", A), piece(1, none, "read", B)]],
  ["neither", [piece(none, none, "read", A), piece(none, none, "read", ""), piece(none, none, none, B)]],
  ["one id for both", [piece(0, "x", "read", A), piece(1, "x", "read", B)]],
  ["one id and one index", [piece(0, "x", "read", A), piece(0, "x", "read", B)]],
  [
    "interleaved pieces with blank ids",
    [
      piece(0, "x", "read", '{"path"'),
      piece(1, "y", "read", '{"path"'),
      piece(0, "", null, ':"a"}'),
      piece(1, null, "", ':"b"}'),
    ],
  ],
  [
    "a new id on every piece",
    [piece(0, "p", "read", '{"path"'), piece(0, "q", none, ':"a"}'), piece(1, "r", "read", B)],
  ],
  ["the name after the id", [piece(0, "x", "read", A), piece(0, "y"), piece(0, none, "read", B)]],
  ["a placeholder first", [piece(0, "x", "read", "{}"), piece(0, none, none, A), piece(1, "y", "read", B)]],
  ["a repeat in full", [piece(0, "x", "read", A), piece(0, "x", "read", A), piece(1, "y", "read", B)]],
  ["arguments as objects", [piece(0, "x", "read", { path: "a" }), piece(1, "y", "read", { path: "b" })]],
])("two calls streamed with %s stay two calls", async (_, pieces) => {
  const { agent, model } = await setUp([streams(...pieces), says("done")]);
  await agent.turn();
  await agent.turn();
  expect(model.requests()[1].results).toEqual([A, B].map((args) => ({ name: "read", arguments: args, text: "ok" })));
});

test("calls survive any cutting of their arguments, under every way of labelling the pieces", () => {
  const call = fc.record({
    name: fc.constantFrom("a", "b"),
    value: fc.jsonValue(),
    size: fc.integer({ min: 1, max: 9 }),
  });
  const labels = fc.record({
    index: fc.constantFrom("own", "zero", "none"),
    id: fc.constantFrom("first", "every", "none"),
    repeatsName: fc.boolean(),
  });
  const property = fc.property(
    fc.array(call, { minLength: 1, maxLength: 4 }),
    labels,
    (calls, { index, id, repeatsName }) => {
      const sent = calls.map(({ name, value }) => ({ name, arguments: JSON.stringify({ value }) }));
      const assembler = new CallAssembler();
      for (const [position, { name, arguments: text }] of sent.entries()) {
        const { size } = calls[position];
        for (let at = 0; at < text.length; at += size) {
          assembler.add({
            index: { own: position, zero: 0 }[index],
            id: id === "every" || (id === "first" && at === 0) ? `id${position}` : null,
            function: { name: at === 0 || repeatsName ? name : null, arguments: text.slice(at, at + size) },
          });
        }
      }
      expect(assembler.calls).toMatchObject(sent);
    },
  );
  fc.assert(property, { numRuns: 1000 });
});

const hello = JSON.stringify(delta({ content: "hello" }, "stop"));

test.each([
  ["comments", raw([": keep-alive\n\n", ": keep-alive\n", `data: ${hello}\n\n`, DONE])],
  ["pings", raw(["event: ping\ndata: ping\n\n", {}, `data: ${hello}\n\n`, DONE])],
  ["CRLF and no space", raw([`data:${hello}\r\n\r\n`, "data:[DONE]\r\n\r\n"])],
  ["no [DONE] and no last newline", raw([`data: ${hello}`])],
  ["no finish reason", raw([delta({ content: "hello" }), DONE])],
  ["a connection that drops after the finish", raw([`data: ${hello}\n\n`], { ending: "cut" })],
  ["a connection left open after [DONE]", raw([`data: ${hello}\n\n`, DONE], { ending: "hang" })],
  ["content in parts", streams({ content: [{ type: "thinking" }, { type: "text", text: "hello" }] })],
  ["a refusal", streams({ refusal: "hello" })],
  ["one JSON body", raw([JSON.stringify({ choices: [{ message: { content: "hello" } }] })], JSON_BODY)],
])("a reply with %s is read at the first attempt", async (_, reply) => {
  const { agent } = await setUp(reply);
  expect(await agent.turn()).toMatchObject({ finish: "stop", message: { text: "hello" } });
  expect(agent).toMatchObject({ shown: "hello", waits: [] });
});

const item = { type: "message", role: "assistant", content: [{ type: "output_text", text: "hello" }] };

test.each([
  [
    "only in its items",
    raw([
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { output: [] } },
    ]),
  ],
  ["only at its end", raw([{ type: "response.completed", response: { output: [item] } }])],
  ["as one JSON body", raw([JSON.stringify({ status: "completed", error: null, output: [item] })], JSON_BODY)],
])("a response that gives its text %s is read and shown", async (_, reply) => {
  const { agent } = await setUp(reply, { api: "responses" });
  expect([(await agent.turn()).message.text, agent.shown]).toEqual(["hello", "hello"]);
});

test("a character split between packets stays whole", async () => {
  const bytes = Buffer.from(`data: ${JSON.stringify(delta({ content: "😀" }, "stop"))}\n\n`);
  const middle = bytes.indexOf("😀") + 2;
  const url = await httpServer((_, response) => {
    response.write(bytes.subarray(0, middle));
    response.end(bytes.subarray(middle));
  });
  expect((await agentOn(newGateway(), targetAt(url)).turn()).message.text).toBe("😀");
});

test("reasoning that only the total includes counts as output", async () => {
  const usage = { prompt_tokens: 10, completion_tokens: 5, total_tokens: 115, prompt_cache_hit_tokens: 4 };
  const { agent } = await setUp(raw([`data: ${hello}\n\n`, { choices: [], usage }, DONE]));
  expect((await agent.turn()).usage).toEqual({ inputTokens: 10, outputTokens: 105, cachedTokens: 4, estimated: false });
});

test.each(APIS)("on %s, a reply may approach 2 MB but not pass it", async (api) => {
  const { agent, model } = await setUp([says("x".repeat(2_000_000)), says("x".repeat(2_200_000))], { api });
  expect((await agent.turn()).message.text).toHaveLength(2_000_000);
  expect((await agent.ask()).failure).toMatchObject({ kind: "rejected", message: expect.stringContaining("2 MB") });
  expect(model.requestCount()).toBe(2);
});

test("an event that never ends is cut off", async () => {
  const { agent } = await setUp(raw([{}, "data: ", "x".repeat(9_000_000)], { ending: "hang" }));
  expect((await agent.ask()).failure.message).toContain("2 MB");
});

test("nonsense in a stream ends in a failure or in a reply that can be sent back", async () => {
  let events = [];
  const script = [() => raw([...events, DONE]), says("ok")];
  const { another } = await setUp(script, { provider: { max_retries: 0 } });
  const odd = fc.jsonValue({ maxDepth: 1 });
  const some = (shape) => fc.record(shape, { requiredKeys: [] });
  const call = some({ index: odd, id: odd, function: some({ name: odd, arguments: odd }) });
  const choice = some({ delta: some({ content: odd, tool_calls: fc.array(call) }), finish_reason: odd });
  const event = some({ choices: fc.array(choice), usage: some({ prompt_tokens: odd, completion_tokens: odd }) });
  const property = fc.asyncProperty(fc.array(event), async (sent) => {
    events = sent;
    const agent = another();
    const reply = await agent.turn().catch((error) => error);
    if (reply instanceof Error) return void expect(reply.message).toMatch(/^The model local\/m failed/);
    expect(reply.usage.inputTokens + reply.usage.outputTokens).toBeGreaterThan(0);
    expect((await agent.turn()).message.text).toBe("ok");
  });
  await fc.assert(property, { numRuns: 100 });
});
