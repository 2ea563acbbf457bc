// Anthropic's own SDK against the scripted server.
import Anthropic from "@anthropic-ai/sdk";
import { expect, test } from "vitest";
import { calls, says } from "../../src/testing/index.js";
import { serve } from "../gateway/support.js";

const MARK = { cache_control: { type: "ephemeral" } };
const TOOLS = [{ name: "read", input_schema: { type: "object" } }];
const text = (text, more?) => ({ type: "text", text, ...more });
const user = (...content) => ({ role: "user", content });
const assistant = (...content) => ({ role: "assistant", content });
const use = (id) => ({ type: "tool_use", id, name: "read", input: {} });
const result = (tool_use_id) => ({ type: "tool_result", tool_use_id, content: "ok" });
const BASE = { model: "claude-x", max_tokens: 4096, tools: TOOLS, messages: [user(text("Go."))] };

async function start(script, options?) {
  const model = await serve(script, { apiKey: "key", ...options });
  const client = new Anthropic({
    baseURL: model.url.replace("/v1", ""),
    apiKey: "key",
    authToken: null,
    maxRetries: 0,
  });
  return { model, client, ask: (more) => client.messages.create({ ...BASE, ...more }) };
}

test("the SDK streams a reply, sends it back, and gets the next one whole", async () => {
  const first = calls("read", { path: "a" }, { text: "I will look.", reasoning: "Let me see.", tokenDelayMs: 0 });
  const { model, client, ask } = await start([first, says("Done.")]);
  const { content, stop_reason } = await client.messages.stream(BASE).finalMessage();
  expect([stop_reason, content]).toMatchObject([
    "tool_use",
    [{ thinking: "Let me see." }, { text: "I will look." }, { input: { path: "a" } }],
  ]);
  const messages = [...BASE.messages, assistant(...content), user(result(content[2].id))];
  expect(await ask({ messages })).toMatchObject({ content: [{ text: "Done." }], stop_reason: "end_turn" });
  expect(model.toolResults("*")).toEqual(["ok"]);

  const edits = [{ system: "New." }, { tools: [] }, { messages: messages.with(0, user(text("Other."))) }];
  for (const edit of edits)
    await expect(ask({ messages, ...edit })).rejects.toThrow("bound to a different conversation");
  const forged = messages.with(1, assistant({ ...content[0], thinking: "Other." }, ...content.slice(1)));
  await expect(ask({ messages: forged })).rejects.toThrow("Invalid `signature`");
});

const go = user(text("Go."));
test.each([
  ["max_tokens", { max_tokens: undefined }],
  ["first message", { messages: [assistant(text("Hi"))] }],
  ["without `tool_result`", { messages: [go, assistant(use("a"), use("b")), user(result("a"))] }],
  ["without `tool_result`", { messages: [go, assistant(use("a")), user(text("Hm"), result("a"))] }],
  ["unexpected `tool_use_id`", { messages: [user(result("a"))] }],
  [
    "must be unique",
    { messages: [go, assistant(use("a")), user(result("a")), assistant(use("a")), user(result("a"))] },
  ],
  ["non-whitespace", { messages: [user(text(" "))] }],
  ["maximum of 4", { messages: [user(...Array(5).fill(text("a", MARK)))] }],
  ["may only be set to 1", { thinking: { type: "adaptive" }, temperature: 0 }],
  [
    "Expected `thinking`",
    { thinking: { type: "enabled", budget_tokens: 1024 }, messages: [go, assistant(use("a")), user(result("a"))] },
  ],
])("a request is refused with: %s", async (words, fields) => {
  const { ask } = await start(says("ok"));
  await expect(ask(fields)).rejects.toMatchObject({ status: 400, message: expect.stringContaining(words) });
});

test("the cache is written at marks, read within twenty blocks of one, and billed", async () => {
  const { ask, model } = await start(says("ok"));
  const long = "word ".repeat(1000);
  const counts = async (...content) => {
    const { usage } = await ask({ messages: [user(...content)] });
    return [usage.cache_read_input_tokens, usage.cache_creation_input_tokens];
  };
  expect(await counts(text("Too short.", MARK))).toEqual([0, 0]);
  expect(await counts(text(long))).toEqual([0, 0]);
  const before = model.bill();
  const [, size] = await counts(text(long, MARK));
  expect(await counts(text(long, MARK))).toEqual([size, 0]);
  expect(model.bill().charged - before.charged).toBeCloseTo(size * 1.35 + 10);
  expect(model.bill().uncached - before.uncached).toBeCloseTo(size * 2 + 10);
  const after = (blocks, word) => [text(long), ...Array(blocks - 1).fill(text(word)), text(word, MARK)];
  expect((await counts(...after(19, "a")))[0]).toBe(size);
  expect((await counts(...after(20, "b")))[0]).toBe(0);
});
