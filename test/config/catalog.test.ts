import { expect, test } from "vitest";
import { currentModels } from "../../src/config/catalog.js";
import { nearestEffort } from "../../src/config/effort.js";
import { requireKey, resolveModel } from "../../src/config/models.js";
import { configOf } from "./support.js";

const keys = (...names) => Object.fromEntries(names.map((name) => [`${name}_API_KEY`, "k"]));
const SERVER = { OPENAI_BASE_URL: "http://127.0.0.1:1/v1" };
const targetOf = async (name, env, toml = "") => resolveModel(await configOf(toml, env), name).target;

test.each([
  ["claude-sonnet-4-5", keys("ANTHROPIC"), "anthropic"],
  ["claude-sonnet-4-5", keys("ANTHROPIC", "OPENAI"), "anthropic"],
  ["claude-next", keys("OPENAI"), "anthropic"],
  ["gemini-2.5-pro", keys("GEMINI", "OPENAI"), "google"],
  ["glm-5.4", keys("ZAI", "OPENAI"), "zai"],
  ["gpt-oss-120b", keys("CEREBRAS", "OPENAI"), "cerebras"],
  ["gpt-5.4", keys("ANTHROPIC"), "openai"],
  ["openai/claude-x", keys("OPENAI"), "openai"],
  ["something-new", keys("GROQ"), "groq"],
  ["anthropic/claude-sonnet-4.5", keys("OPENROUTER"), "openrouter"],
  ["claude-sonnet-4-5", { ...SERVER, ...keys("ANTHROPIC") }, "openai"],
  ["deepseek-r1", { ...SERVER, ...keys("DEEPSEEK") }, "openai"],
  ["claude-sonnet-4-5", { ...SERVER, ANTHROPIC_BASE_URL: "http://127.0.0.1:2" }, "anthropic"],
])("%s with %j goes to %s, and so does its label", async (name, env, providerName) => {
  const target = await targetOf(name, env);
  expect(target.providerName).toBe(providerName);
  expect(await targetOf(target.label, env)).toEqual(target);
});

test("a name whose provider has no key asks for that key", async () => {
  const target = await targetOf("claude-sonnet-4-5", keys("OPENAI"));
  expect(() => requireKey(target, keys("OPENAI"))).toThrow("Set ANTHROPIC_API_KEY.");
  const azure = await targetOf("azure/mine", keys("AZURE_OPENAI"));
  expect(() => requireKey(azure, keys("AZURE_OPENAI"))).toThrow("Set AZURE_OPENAI_ENDPOINT.");
});

test.each(
  "OPENAI ANTHROPIC GEMINI CEREBRAS DEEPSEEK FIREWORKS GROQ MINIMAX MISTRAL MOONSHOT OPENROUTER TOGETHER XAI ZAI".split(
    " ",
  ),
)("%s's key alone gives a model that is on offer and has a price", async (name) => {
  const { model, preset, price, provider } = await targetOf(undefined, keys(name));
  expect(provider.api_key_env).toBe(`${name}_API_KEY`);
  expect(currentModels(preset)).toContain(model);
  expect(price.output).toBeGreaterThan(0);
});

test.each([
  ["anthropic", { ANTHROPIC_BASE_URL: "http://127.0.0.1:2/" }, "http://127.0.0.1:2/v1", "anthropic"],
  ["anthropic", { ANTHROPIC_BASE_URL: "http://127.0.0.1:2/v1" }, "http://127.0.0.1:2/v1", "anthropic"],
  ["azure", { AZURE_OPENAI_ENDPOINT: "https://a.invalid/" }, "https://a.invalid/openai/v1", "responses"],
  ["minimax", {}, "https://api.minimax.io/anthropic/v1", "anthropic"],
  ["vllm", {}, "http://127.0.0.1:8000/v1", "chat"],
])("%s with %j is at %s", async (name, env, base_url, api) => {
  expect((await configOf("", env)).providers[name]).toMatchObject({ base_url, api });
});

test("the config beats the catalog, and a local copy of a model has none of its figures", async () => {
  const dated = await targetOf("claude-sonnet-4-6-20990101", keys("ANTHROPIC"));
  expect(dated).toMatchObject({ context_window: 1_000_000, price: { input: 3 } });
  const toml =
    '[providers.anthropic]\ncontext_window = 9000\nmodels."claude-sonnet-4-6".price = { input = 7, output = 8 }';
  expect(await targetOf("claude-sonnet-4-6", {}, toml)).toMatchObject({ context_window: 9000, price: { input: 7 } });
  expect((await targetOf("deepseek-v4-pro", SERVER)).price).toBeUndefined();
  expect((await targetOf("gpt-5.4", SERVER)).price).toBeDefined();
});

test.each([
  ["gpt-5.4-mini", keys("DEEPSEEK", "OPENAI"), "gpt-5.4-mini", undefined],
  ["gpt-5.4-mini", keys("DEEPSEEK"), "deepseek/deepseek-v4-pro", expect.stringContaining("needs OPENAI_API_KEY")],
  ["claude-haiku-4-5", keys("DEEPSEEK", "ANTHROPIC"), "anthropic/claude-haiku-4-5", undefined],
  ["deepseek-flash", keys("DEEPSEEK", "OPENAI"), "deepseek/deepseek-flash", undefined],
])("a role's %s under a lead on DeepSeek, with %j, is %s", async (name, env, label, notice) => {
  const config = await configOf("", env);
  const found = resolveModel(config, name, resolveModel(config, "deepseek-v4-pro").target);
  expect([found.target.label, found.notice]).toEqual([label, notice]);
});

test("a role's open model stays on the lead's local server", async () => {
  const config = await configOf("", keys("DEEPSEEK"));
  const lead = resolveModel(config, "ollama/qwen3").target;
  expect(resolveModel(config, "deepseek-r1", lead).target.label).toBe("ollama/deepseek-r1");
});

test("an effort that a model lacks becomes its nearest", () => {
  expect(["none", "medium", "max", "ultra"].map((level) => nearestEffort(level, ["low", "medium", "high"]))).toEqual([
    "low",
    "medium",
    "high",
    "ultra",
  ]);
});

test("DashScope's starting model has a price and its window", async () => {
  const target = await targetOf(undefined, keys("DASHSCOPE"));
  expect(target).toMatchObject({ providerName: "dashscope", context_window: 1_000_000 });
  expect(target.price.input).toBeGreaterThan(0);
});
