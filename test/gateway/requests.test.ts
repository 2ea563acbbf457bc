import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { calls, callsAll, fails, inTurn, says } from "../../src/testing/index.js";
import { setUp, TOOLS } from "./support.js";

const IMAGE = { kind: "image", mediaType: "image/png", base64: "aW1hZ2U=" };

describe.each(["chat", "responses"])("on %s", (api) => {
  test("a conversation streams text, makes calls and returns their results", async () => {
    const script = [
      callsAll(["read", { path: "a" }], ["read", { path: "b" }]),
      says("all is well", { tokenDelayMs: 0 }),
    ];
    const { agent, model } = await setUp(script, { api });
    const first = await agent.turn();
    expect(first.finish).toBe("tool_calls");
    expect(first.message.calls.map((call) => call.arguments)).toEqual(['{"path":"a"}', '{"path":"b"}']);
    expect(await agent.turn()).toMatchObject({ finish: "stop", message: { text: "all is well", calls: [] } });
    expect(agent.shown).toBe("all is well");
    expect(model.requests()[1]).toMatchObject({
      api,
      role: "lead",
      tools: ["read"],
      body: { model: "m", stream: true },
    });
    expect(model.toolResults("lead")).toEqual(["ok", "ok"]);
  });

  test("any text reaches the model as it was, but for half characters", async () => {
    const { agent, model } = await setUp(says("ok"), { api });
    const text = fc.oneof(fc.string({ unit: "binary" }), fc.constantFrom('"]}\\', "a\ud83d", "é".repeat(5000)));
    const property = fc.asyncProperty(fc.array(text, { minLength: 1 }), async (texts) => {
      agent.messages = [];
      for (const text of texts) {
        agent.messages.push({ role: "user", text });
        await agent.ask();
      }
      expect(model.requests().at(-1).userTexts).toEqual(texts.map((text) => text.toWellFormed()));
    });
    await fc.assert(property, { numRuns: 15 });
  });

  test("a session that has made requests sends what a new one would, whatever changed between them", async () => {
    const { gateway, target, bodies } = await setUp(says("ok"), { api });
    const toolSets = [[], TOOLS, [{ ...TOOLS[0], name: "write" }]];
    const step = fc.record({
      system: fc.constantFrom("one", "two"),
      tools: fc.constantFrom(...toolSets),
      withoutTools: fc.boolean(),
      added: fc.array(fc.string(), { minLength: 1, maxLength: 3 }),
      shortened: fc.integer({ min: 0, max: 29 }).map((n) => n === 0),
    });
    const { signal } = new AbortController();
    const property = fc.asyncProperty(fc.array(step, { minLength: 25, maxLength: 40 }), async (steps) => {
      const session = gateway.open({ target });
      let messages = [];
      for (const { added, shortened, ...prompt } of steps) {
        if (shortened) messages = messages.slice(1);
        messages.push(...added.map((text) => ({ role: "user", text })));
        for (const each of [session, gateway.open({ target })]) {
          expect(await each.complete({ ...prompt, messages, signal })).toHaveProperty("reply");
        }
        const [kept, fresh] = bodies().slice(-2);
        expect(kept).toEqual(fresh);
        expect(kept.messages ?? kept.input).toHaveLength(1 + messages.length);
      }
    });
    await fc.assert(property, { numRuns: 3, seed: 1 });
  });

  test("a message added during a request waits for the next one, even across a retry", async () => {
    const { agent, model } = await setUp(inTurn(fails(500, "oops"), says("ok")), { api });
    const asked = agent.ask();
    agent.messages.push({ role: "user", text: "later" });
    await asked;
    await agent.ask();
    expect(model.requests().map(({ userTexts }) => userTexts)).toEqual([["task"], ["task"], ["task", "later"]]);
  });

  test("a request without tools keeps the calls in its history", async () => {
    const { agent, model } = await setUp([calls("read"), says("summary")], { api });
    await agent.turn();
    expect((await agent.ask({ withoutTools: true })).reply.message.text).toBe("summary");
    expect(model.requests()[1].body).not.toHaveProperty("tools");
    await agent.ask();
    expect(model.requests()[2].tools).toEqual(["read"]);
  });

  test("a server that needs the tool list gets it, with calls turned off", async () => {
    const refusal = fails(
      400,
      "The toolConfig field must be defined when using toolUse and toolResult content blocks.",
    );
    const { agent, bodies } = await setUp([calls("read"), ({ body }) => (body.tools ? says("ok") : refusal)], { api });
    await agent.turn();
    expect(await agent.ask({ withoutTools: true })).toHaveProperty("reply");
    expect(bodies().at(-1).tool_choice).toBe("none");
  });

  test("a tool's image follows the last result of its turn", async () => {
    const { agent, bodies } = await setUp([callsAll(["read"], ["read"]), says("a cat")], { api });
    const { message } = (await agent.ask()).reply;
    const [first, second] = message.calls.map((call) => ({ role: "tool", callId: call.id, text: "ok" }));
    agent.messages.push(message, { ...first, attachments: [IMAGE] });
    agent.messages.push(second);
    expect(await agent.ask()).toHaveProperty("reply");
    const last = (bodies()[1].messages ?? bodies()[1].input).at(-1);
    expect(last.role).toBe("user");
    expect(JSON.stringify(last)).toContain("data:image/png;base64,aW1hZ2U=");
  });

  test("broken arguments reach the agent as written, and go back as valid JSON", async () => {
    const { agent, model } = await setUp([calls("re ad<|x|>", '{"path": "a'), says("sorry")], { api });
    expect((await agent.turn()).message.calls[0]).toMatchObject({ name: "re ad<|x|>", arguments: '{"path": "a' });
    await agent.turn();
    expect(model.requests()[1].results).toMatchObject([{ name: "re_ad__x__", arguments: "{}" }]);
  });

  test("empty arguments are an empty object, both ways", async () => {
    const { agent, model } = await setUp([calls("read", "", { finish: "stop" }), says("ok")], { api });
    expect(await agent.turn()).toMatchObject({ finish: "tool_calls", message: { calls: [{ arguments: "{}" }] } });
    await agent.turn();
    expect(model.requests()[1].results[0].arguments).toBe("{}");
  });

  test.each(["length", "content_filter"])("a reply that ends by %s says so", async (finish) => {
    const { agent } = await setUp(says("half", { finish }), { api });
    expect(await agent.turn()).toMatchObject({ finish, message: { text: "half" } });
  });

  test("usage is counted and priced", async () => {
    const usage = { input: 1000, output: 100, cached: 400 };
    const price = { input: 2, output: 10, cached_input: 0.5 };
    const { agent } = await setUp(says("ok", { usage }), { api, model: { price } });
    const expected = { inputTokens: 1000, outputTokens: 100, cachedTokens: 400, cost: 0.0024, estimated: false };
    expect((await agent.turn()).usage).toEqual(expected);
  });

  test.each([false, { input: 0, output: 0 }])("usage of %j is estimated, an image by count", async (usage) => {
    const { agent } = await setUp(says("word ".repeat(400), { usage }), { api });
    const attachments = [{ ...IMAGE, base64: "A".repeat(400_000) }];
    agent.messages.push({ role: "user", text: "x".repeat(8000), attachments });
    const counted = (await agent.turn()).usage;
    expect(counted.estimated).toBe(true);
    expect(counted.inputTokens / 3000).toBeCloseTo(1, 0);
    expect(counted.outputTokens / 500).toBeCloseTo(1, 1);
  });
});

test.each([
  ["chat", { reasoning_effort: "low", temperature: 0, top_p: 0.9, max_tokens: 500 }],
  ["responses", { reasoning: { effort: "low" }, temperature: 0, top_p: 0.9, max_output_tokens: 500, store: false }],
])("%s gets the agent's settings under its own names", async (api, expected) => {
  const session = { effort: "low", temperature: 0, topP: 0.9 };
  const { agent, bodies } = await setUp(says("ok"), { api, session, model: { max_output_tokens: 500 } });
  await agent.turn();
  expect(bodies()[0]).toMatchObject(expected);
});

test("audio goes as input_audio", async () => {
  const { agent, bodies } = await setUp(says("ok"));
  const attachments = [{ kind: "audio", mediaType: "audio/mpeg", base64: "AAAA" }];
  agent.messages.push({ role: "user", text: "listen", attachments });
  await agent.turn();
  expect(bodies()[0].messages[2].content[1].input_audio).toEqual({ data: "AAAA", format: "mp3" });
});
