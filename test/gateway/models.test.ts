import { expect, test } from "vitest";
import { lookUp } from "../../src/config/catalog.js";
import { fails, raw, says } from "../../src/testing/index.js";
import { delegatesTo, harness } from "../support/harness.js";
import { delta, httpServer, serve, setUp } from "./support.js";

const price = { input: 10, output: 50, cached_input: 1, tiers: [{ above: 5000, input: 20, output: 50 }] };
const FROM_CATALOG = { price, known: { price } };

test.each([
  [{ cached_tokens: 900 }, FROM_CATALOG, { cachedTokens: 900, cost: 0.0024 }],
  [{ prompt_tokens_details: { cache_write_tokens: 800 } }, FROM_CATALOG, { cacheWriteTokens: 800, cost: 0.0125 }],
  [{ prompt_tokens: 10_000 }, FROM_CATALOG, { cost: 0.2005 }],
  [{ cost: 0.5 }, FROM_CATALOG, { cost: 0.5 }],
  [{ cost: 0.5, is_byok: true, cost_details: { upstream_inference_cost: 2 } }, {}, { cost: 2.5 }],
  [{ cost: 0.5 }, { price }, { cost: 0.0105 }],
])("usage with %j is counted and priced (%#)", async (fields, model, expected) => {
  const usage = { prompt_tokens: 1000, completion_tokens: 10, ...fields };
  const { agent } = await setUp(raw([{ ...delta({ content: "ok" }, "stop"), usage }]), { model });
  expect((await agent.turn()).usage).toMatchObject(expected);
});

test("OpenAI gets one cache key for a conversation, and is asked for summaries until it refuses them", async () => {
  const unverified = fails(400, {
    param: "reasoning.summary",
    message: "Your organization must be verified to generate reasoning summaries.",
  });
  const { agent, another, bodies } = await setUp(({ body }) => (body.reasoning.summary ? unverified : says("ok")), {
    api: "responses",
    model: { model: "gpt-5.1", known: lookUp("openai", "gpt-5.1") },
    session: { effort: "max" },
  });
  for (const each of [agent, agent, another("other")]) await each.turn();
  expect(bodies().map(({ reasoning }) => reasoning)).toEqual([
    { effort: "high", summary: "auto" },
    ...Array(3).fill({ effort: "high" }),
  ]);
  const keys = bodies().map((body) => body.prompt_cache_key);
  expect(keys.map((key) => keys.indexOf(key))).toEqual([0, 0, 0, 3]);
});

test("Responses items go back with their ids and statuses, in their order", async () => {
  const status = "completed";
  const message = (id, text) => ({
    type: "message",
    id,
    status,
    role: "assistant",
    content: [{ type: "output_text", text, annotations: [] }],
  });
  const call = (id) => ({ type: "function_call", id, status, call_id: `c-${id}`, name: "read", arguments: "{}" });
  const thought = { type: "reasoning", id: "r", status, summary: [], encrypted_content: "e" };
  const output = [thought, call("f1"), message("m1", "one"), call("f2"), message("m2", "two")];
  const { agent, bodies } = await setUp([raw([{ type: "response.completed", response: { output } }]), says("ok")], {
    api: "responses",
  });
  await agent.turn();
  await agent.turn();
  expect(bodies()[1].input.slice(2, -2)).toEqual(output);
});

test("an effort reaches the lead and subagents, can be changed, and outlasts a resume", async () => {
  const lead = [...delegatesTo("explorer"), says("Again.")];
  const { open, model } = await harness({ lead, explorer: says("seen") });
  const run = await open({ config: { effort: "low" } });
  await run.prompt("Go.");
  expect(() => run.setEffort("loud")).toThrow("must be one of");
  run.setEffort("high");
  await run.close();
  await (await open({ resume: true })).prompt("More.");
  expect(model.requests().map(({ body }) => body.reasoning_effort)).toEqual(["low", "low", "low", "high"]);
});

test("retinue models lists what each server offers, and names one that fails", async () => {
  const claude = await serve([], { models: [{ id: "claude-sonnet-4-6" }], apiKey: "key" });
  const down = await httpServer((_, response) => response.writeHead(500).end("broken"));
  const { cli } = await harness(
    {},
    {
      server: { models: [{ id: "Qwen/Qwen3\u001b[2J", max_model_len: 40_000 }], apiKey: "scripted-key" },
      env: { ANTHROPIC_BASE_URL: claude.url, ANTHROPIC_API_KEY: "key" },
      homeFiles: { ".retinue/config.toml": `providers.down.base_url = "${down}"` },
    },
  );
  const [json, text, one, none] = await Promise.all(
    [["--json"], [], ["down"], ["nope"]].map((args) => cli(["models", ...args])),
  );
  expect(JSON.parse(json.stdout)).toMatchObject({
    models: [
      { contextWindow: 40_000 },
      { name: "anthropic/claude-sonnet-4-6", price: { input: 3 }, maxOutputTokens: 128_000 },
    ],
    failures: [{ provider: "down", message: expect.stringContaining("500 broken") }],
  });
  expect(text.stdout).toMatch(/^Qwen\/Qwen3 +40k window\nanthropic\/claude-sonnet-4-6 +1000k window · 3 in, 15 out/);
  expect([json.code, one.code, none.code]).toEqual([0, 1, 2]);
});
