import { expect, test } from "vitest";
import { knownModels, requireKey, resolveModel } from "../../src/config/models.js";
import { configOf } from "./support.js";

const TWO_SERVERS = `model = "a/big"
[providers.a]
base_url = "http://127.0.0.1:1/v1/"
context_window = 32000
[providers.b]
base_url = "http://127.0.0.1:2/v1"
api_key_env = "B_KEY"
models.small = { context_window = 8000, price = { input = 1, output = 2 } }
[models]
haiku = "b/small"
opus = "inherit"
fast = "tiny"
`;
const SERVER = { OPENAI_BASE_URL: "http://127.0.0.1:1/v1" };
const targetOf = (config, name) => resolveModel(config, name).target;

test("OpenAI's own address uses Responses and needs a key", async () => {
  const target = targetOf(await configOf("", { OPENAI_BASE_URL: "https://api.openai.com/v1/" }), "gpt-4.1");
  expect(target).toMatchObject({ label: "gpt-4.1", context_window: 1_047_576, provider: { api: "responses" } });
  expect(() => requireKey(target, { OPENAI_API_KEY: " " })).toThrow("Set OPENAI_API_KEY");
  expect(() => requireKey(target, { OPENAI_API_KEY: "k" })).not.toThrow();
});

test("OPENAI_BASE_URL means Chat Completions, with a key only if there is one", async () => {
  const open = targetOf(await configOf("", SERVER), "m");
  expect(open.provider).toEqual({ base_url: SERVER.OPENAI_BASE_URL, api: "chat", idle_timeout_seconds: 300 });
  const keyed = targetOf(await configOf("", { ...SERVER, OPENAI_API_KEY: "k" }), "m");
  expect(keyed.provider.api_key_env).toBe("OPENAI_API_KEY");
});

test.each([
  ["Qwen/Qwen3-8B", SERVER, "openai", "Qwen/Qwen3-8B"],
  ["openai/gpt-oss-20b", SERVER, "openai", "openai/gpt-oss-20b"],
  ["deepseek/deepseek-chat", SERVER, "openai", "deepseek/deepseek-chat"],
  ["deepseek/deepseek-chat", { ...SERVER, DEEPSEEK_API_KEY: "k" }, "deepseek", "deepseek-chat"],
  ["openrouter/qwen/qwen3-coder", {}, "openrouter", "qwen/qwen3-coder"],
  ["openai/gpt-5", {}, "openai", "gpt-5"],
  ["ollama/qwen3:8b", {}, "ollama", "qwen3:8b"],
])("%s with %j goes to %s as %s, and so does its label", async (name, env, providerName, model) => {
  const config = await configOf("", env);
  const target = targetOf(config, name);
  expect(target).toMatchObject({ providerName, model });
  expect(targetOf(config, target.label)).toEqual(target);
});

test.each([
  [undefined, "a/big"],
  ["inherit", "a/big"],
  ["opus", "a/big"],
  ["Haiku", "b/small"],
  ["fast", "a/tiny"],
  ["b/org/other", "b/org/other"],
  ["medium", "a/medium"],
])("an agent's model %s is %s", async (name, label) => {
  const config = await configOf(TWO_SERVERS);
  expect(resolveModel(config, name, targetOf(config))).toEqual({ target: expect.objectContaining({ label }) });
});

test.each([
  "sonnet",
  "sonnet[1m]",
  "nowhere/x",
  "anthropic/claude",
  "b/",
  "<model>",
  "your-model-id",
  "GPT-5 (copilot)",
  "constructor/x",
])("an agent's model %s falls back with a notice", async (name) => {
  const config = await configOf(TWO_SERVERS);
  const lead = targetOf(config);
  expect(resolveModel(config, name, lead)).toEqual({ target: lead, notice: expect.stringContaining(`"${name}"`) });
});

test("a model's own figures beat its provider's", async () => {
  const config = await configOf(TWO_SERVERS);
  expect(targetOf(config)).toMatchObject({ context_window: 32_000, provider: { base_url: "http://127.0.0.1:1/v1" } });
  expect(targetOf(config, "haiku")).toMatchObject({ context_window: 8000, price: { output: 2 } });
  expect(() => requireKey(targetOf(config, "haiku"), {})).toThrow("Set B_KEY.");
});

test.each([
  [{}, /OPENAI_API_KEY.*--model/],
  [SERVER, /^No model is set. Pass --model NAME/],
  [{ ...SERVER, ANTHROPIC_API_KEY: "k" }, /^No model is set/],
  [{ AZURE_OPENAI_API_KEY: "k", AZURE_OPENAI_ENDPOINT: "https://a.invalid" }, /--model azure\/NAME/],
])("with no model and %j, the message says what to set", async (env, message) => {
  const config = await configOf("", env);
  expect(() => targetOf(config)).toThrow(
    expect.objectContaining({ code: "no_model", message: expect.stringMatching(message) }),
  );
});

test("the user's own misspelt provider is an error", async () => {
  const config = await configOf("");
  expect(() => targetOf(config, "olama/x")).toThrow('Did you mean "ollama/x"?');
});

test("the list of models leaves out providers that have no key", async () => {
  expect(knownModels(await configOf(TWO_SERVERS))).toEqual(["a/big", "haiku", "b/small", "opus", "fast", "tiny"]);
});
